package metastore

// These are the structs of hive_metastore.thrift in Hive 2.3, without the fields that Spark does not use.
// The thrift tag is the field ID. The json tag is the catalog's file format.

type database struct {
	Name        string            `thrift:"1" json:"name"`
	Description string            `thrift:"2" json:"description,omitempty"`
	Location    string            `thrift:"3" json:"location"`
	Parameters  map[string]string `thrift:"4" json:"parameters,omitempty"`
	OwnerName   string            `thrift:"6" json:"ownerName,omitempty"`
}

type table struct {
	Name             string            `thrift:"1" json:"name"`
	Database         string            `thrift:"2" json:"database"`
	Owner            string            `thrift:"3" json:"owner,omitempty"`
	CreateTime       int32             `thrift:"4" json:"createTime"`
	LastAccessTime   int32             `thrift:"5" json:"lastAccessTime,omitzero"`
	Storage          storage           `thrift:"7" json:"storage"`
	PartitionKeys    []column          `thrift:"8" json:"partitionKeys,omitempty"`
	Parameters       map[string]string `thrift:"9" json:"parameters,omitempty"`
	ViewOriginalText string            `thrift:"10" json:"viewOriginalText,omitempty"`
	ViewExpandedText string            `thrift:"11" json:"viewExpandedText,omitempty"`
	Type             string            `thrift:"12" json:"type"`
	// IsDiscovered means that the table's directory had no record, or was given by SET LOCATION. Only PURGE deletes it.
	IsDiscovered bool `json:"isDiscovered,omitzero"`
}

// Values of table.Type.
const (
	managedTable = "MANAGED_TABLE"
	virtualView  = "VIRTUAL_VIEW"
)

type storage struct {
	Columns       []column          `thrift:"1" json:"columns,omitempty"`
	Location      string            `thrift:"2" json:"location,omitempty"`
	InputFormat   string            `thrift:"3" json:"inputFormat,omitempty"`
	OutputFormat  string            `thrift:"4" json:"outputFormat,omitempty"`
	IsCompressed  bool              `thrift:"5" json:"isCompressed,omitzero"`
	BucketCount   int32             `thrift:"6" json:"bucketCount,omitzero"`
	Serde         serde             `thrift:"7" json:"serde"`
	BucketColumns []string          `thrift:"8" json:"bucketColumns,omitempty"`
	SortColumns   []sortColumn      `thrift:"9" json:"sortColumns,omitempty"`
	Parameters    map[string]string `thrift:"10" json:"parameters,omitempty"`
}

type serde struct {
	Name       string            `thrift:"1" json:"name,omitempty"`
	Library    string            `thrift:"2" json:"library,omitempty"`
	Parameters map[string]string `thrift:"3" json:"parameters,omitempty"`
}

type column struct {
	Name    string `thrift:"1" json:"name"`
	Type    string `thrift:"2" json:"type"`
	Comment string `thrift:"3" json:"comment,omitempty"`
}

type sortColumn struct {
	Name  string `thrift:"1" json:"name"`
	Order int32  `thrift:"2" json:"order"`
}

type partition struct {
	Values         []string          `thrift:"1" json:"values"`
	Database       string            `thrift:"2" json:"-"`
	Table          string            `thrift:"3" json:"-"`
	CreateTime     int32             `thrift:"4" json:"createTime"`
	LastAccessTime int32             `thrift:"5" json:"lastAccessTime,omitzero"`
	Storage        storage           `thrift:"6" json:"storage"`
	Parameters     map[string]string `thrift:"7" json:"parameters,omitempty"`
}

type addPartitionsRequest struct {
	Partitions  []partition `thrift:"3"`
	IfNotExists bool        `thrift:"4"`
}

type addPartitionsResult struct {
	Partitions []partition `thrift:"1"`
}

type function struct {
	Name       string     `thrift:"1" json:"name"`
	Database   string     `thrift:"2" json:"database"`
	ClassName  string     `thrift:"3" json:"className"`
	OwnerName  string     `thrift:"4" json:"ownerName,omitempty"`
	OwnerType  int32      `thrift:"5" json:"ownerType"`
	CreateTime int32      `thrift:"6" json:"createTime"`
	Type       int32      `thrift:"7" json:"type"`
	Resources  []resource `thrift:"8" json:"resources,omitempty"`
}

type resource struct {
	Type int32  `thrift:"1" json:"type"`
	URI  string `thrift:"2" json:"uri"`
}

type allFunctionsResult struct {
	Functions []function `thrift:"1"`
}

// callOptions is Hive's EnvironmentContext.
type callOptions struct {
	Properties map[string]string `thrift:"1"`
}

// exception is the layout of all the service's exceptions.
type exception struct {
	Message string `thrift:"1"`
}
