package datapath

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/values"
	"synapsekernel/internal/python/syntax"
)

// Access is what a call does with a path. The greatest access of a location decides its role.
type Access int

// The kinds of access.
const (
	Mentions Access = iota // tests or deletes the path
	Reads
	Writes
)

// sink is an expression that a call uses as a path.
type sink struct {
	node          *syntax.Node
	access        Access
	isBySpark     bool // so the path is on Spark's file system, and a write makes a directory
	isDirectory   bool
	isListed      bool // the call returns paths that begin with this one
	isSQL         bool // the expression is a statement that contains paths
	isInWarehouse bool // it is a table's, so a relative path does not start beside the notebook
}

// The calls that take a path. One that is missing here gets the notebook's path, whatever the job's arguments are.
var (
	// A function's sinks are in the order of its arguments; nil is not a path.
	functionSinks = program.NewIndex(map[string][]*sink{
		"numpy.load numpy.loadtxt numpy.genfromtxt joblib.load pyarrow.parquet.read_table": {{access: Reads}},

		"numpy.save numpy.savez numpy.savetxt pandas.ExcelWriter":            {{access: Writes}},
		"joblib.dump urllib.request.urlretrieve pyarrow.parquet.write_table": {nil, {access: Writes}},
		"shutil.copy shutil.copy2 shutil.copyfile shutil.copytree":           {{access: Reads}, {access: Writes}},
		"shutil.move os.rename os.replace":                                   {{access: Reads}, {access: Writes}},
		"os.path.exists os.path.isfile os.path.isdir os.remove os.unlink":    {{access: Mentions}},

		"os.path.getsize os.path.getmtime os.stat": {{access: Reads}},
		"os.listdir": {{access: Reads, isDirectory: true}},
		"os.walk os.scandir glob.glob glob.iglob": {{access: Reads, isDirectory: true, isListed: true}},
		"os.makedirs os.mkdir shutil.rmtree":      {{access: Writes, isDirectory: true}},

		"fs.cp fs.mv fs.fastcp":            {{access: Reads, isBySpark: true}, {access: Writes, isBySpark: true}},
		"fs.rm fs.mkdirs fs.put fs.append": {{access: Writes, isBySpark: true}},
		"fs.ls fs.exists fs.head":          {{isBySpark: true, isListed: true}},
	})
	methodSinks = program.NewIndex(map[string]*sink{
		"textFile wholeTextFiles binaryFiles sequenceFile pickleFile": {access: Reads, isBySpark: true},
		"addFile addPyFile": {access: Reads, isBySpark: true},
		"saveAsTextFile saveAsPickleFile saveAsSequenceFile":          {access: Writes, isBySpark: true},
		"setCheckpointDir to_delta":                                   {access: Writes, isBySpark: true},
		"to_csv to_parquet to_json to_excel to_pickle to_feather":     {access: Writes},
		"to_orc to_html to_hdf to_xml savefig write_html write_image": {access: Writes},

		"extractall": {access: Writes, isDirectory: true}, "sql": {isSQL: true, isBySpark: true},
	})
	// For a method of pathlib.Path, the receiver is the sink.
	pathMethodSinks = program.NewIndex(map[string]*sink{
		"read_text read_bytes open stat": {access: Reads}, "write_text write_bytes touch": {access: Writes},
		"mkdir": {access: Writes, isDirectory: true}, "exists is_file is_dir unlink rmdir": {access: Mentions},
		"glob rglob iterdir": {access: Reads, isDirectory: true, isListed: true},
	})
	sparkFormats = program.NewSet("csv json parquet orc text xml load save start")
	fileOpeners  = program.NewSet("open io.open gzip.open bz2.open codecs.open tarfile.open zipfile.ZipFile")
	pandasRead   = regexp.MustCompile(`pandas\.read_(csv|parquet|json|excel|pickle|feather|orc|hdf|xml|fwf|delta)$`)
	fileFormat   = regexp.MustCompile(`(?i)csv|json|parquet|orc|text|xml|avro|delta|hudi|binary|image|svm|excel|\x00`)
	modelName    = regexp.MustCompile(`(?i)model|pipeline|fitted`)
	pathKeywords = strings.Fields(`path paths path_or_buf filepath_or_buffer file fname name io excel_writer sqlQuery
		src`)
	directions = map[string]Access{"read": Reads, "readStream": Reads, "write": Writes, "writeStream": Writes}
)

// findSinks returns the paths among the arguments of call. The node of a sink is nil if that argument is absent.
func (f *finder) findSinks(call *syntax.Node) (sinks []sink) {
	name, qualifiedName := call.Callee(), f.Code.QualifiedName(call)
	first, second := call.Argument(0, pathKeywords...), call.Argument(1, "dst", "filename", "path")
	function := cmp.Or(qualifiedName, call.Dotted())
	if _, utility, isUtility := strings.CutLast(function, "utils."); isUtility {
		function = utility
	}
	add := func(template sink, node *syntax.Node) {
		template.node = node
		sinks = append(sinks, template)
	}
	getOpenAccess := func(mode *syntax.Node) Access {
		return map[bool]Access{false: Reads, true: Writes}[strings.ContainsAny(f.constants.Evaluate(mode), "wax+")]
	}
	switch {
	case functionSinks[function] != nil:
		for i, template := range functionSinks[function] {
			if template != nil {
				add(*template, []*syntax.Node{first, second}[i])
			}
		}
	case fileOpeners[function]:
		add(sink{access: getOpenAccess(call.Argument(1, "mode"))}, first)
	case pandasRead.MatchString(function):
		add(sink{access: Reads, isBySpark: strings.HasPrefix(function, "pyspark")}, first)
	case name == program.Symbol("run_sql"):
		add(*methodSinks["sql"], second)
	case call.Receiver() == nil || strings.HasPrefix(qualifiedName, "pyspark.sql.functions"):
	case methodSinks[name] != nil:
		add(*methodSinks[name], first)
		sinks[0].isBySpark = sinks[0].isBySpark || f.isPandasOnSpark(call)
	case pathMethodSinks[name] != nil && slices.ContainsFunc(f.listLinks(call), isPathObject):
		add(*pathMethodSinks[name], call.Receiver())
		if name == "open" {
			sinks[0].access = getOpenAccess(call.Argument(0, "mode"))
		}
	case (sparkFormats[name] || name == "option" || name == "options") && f.getDirection(call) != Mentions:
		return f.findBuilderSinks(call, first)
	case (name == "load" || name == "save") && modelName.MatchString(call.Dotted()):
		// MLlib's older models take the context first.
		access := map[string]Access{"load": Reads, "save": Writes}[name]
		add(sink{access: access, isBySpark: true}, cmp.Or(second, first))
	case name == "forPath" || name == "isDeltaTable":
		add(sink{access: map[string]Access{"forPath": Writes}[name], isBySpark: true}, second)
	}
	return sinks
}

func isPathObject(link *syntax.Node) bool {
	return link.Detail == "Div" || strings.TrimPrefix(link.Text, program.SymbolPrefix) == "Path"
}

// findBuilderSinks is findSinks for a method of a DataFrameReader or DataFrameWriter.
func (f *finder) findBuilderSinks(call, first *syntax.Node) (sinks []sink) {
	getOption := func(key string) *syntax.Node {
		if call.Callee() == "option" && strings.EqualFold(call.Argument(0, "key").StringContent(), key) {
			return call.Argument(1, "value")
		}
		return call.Argument(-1, key)
	}
	access, paths := f.getDirection(call), []*syntax.Node{getOption("path")}
	if call.Callee() == "parquet" && access == Reads {
		paths = call.List("args")
	} else if sparkFormats[call.Callee()] {
		paths[0] = first
	}
	last := call
	if !sparkFormats[call.Callee()] {
		last = call.Outermost()
	}
	// For a connector, such as Iceberg's or BigQuery's, the path is the name of a table.
	if !fileFormat.MatchString(f.constants.Evaluate(f.findSetting(last, "format"))) {
		paths = nil
	}
	for _, path := range append(paths, getOption("checkpointLocation")) {
		if path.Is("Starred") {
			path = path.Get("value")
		}
		isTable := last.Callee() == "saveAsTable"
		sinks = append(sinks, sink{node: path, access: access, isBySpark: true, isInWarehouse: isTable})
	}
	return sinks
}

// listLinks lists the links of a chain, and those of the chain that its first variable holds.
func (f *finder) listLinks(chain *syntax.Node) []*syntax.Node {
	const maxDepth = 4
	links := chain.Chain()
	for depth := 0; depth < maxDepth && links[len(links)-1].Is("Name"); depth++ {
		if definitions := values.FindDefinitions(f.Code, links[len(links)-1]); definitions != nil {
			links = append(links, definitions[0].Chain()...)
		}
	}
	return links
}

// listBuilderLinks lists the links of a DataFrameReader or DataFrameWriter, down to its .read or .write.
// For any other chain it is empty.
func (f *finder) listBuilderLinks(call *syntax.Node) []*syntax.Node {
	links := f.listLinks(call)
	isBuilder := func(link *syntax.Node) bool { return link.Is("Attribute") && directions[link.Text] != Mentions }
	return links[:1+slices.IndexFunc(links, isBuilder)]
}

func (f *finder) getDirection(call *syntax.Node) Access {
	if links := f.listBuilderLinks(call); len(links) > 0 {
		return directions[links[len(links)-1].Text]
	}
	return Mentions
}

// findSetting returns the value that a builder was last given as the method, the option or the keyword name, or nil.
func (f *finder) findSetting(call *syntax.Node, name string) (value *syntax.Node) {
	for _, link := range f.listBuilderLinks(call) {
		if link.Callee() == name {
			value = cmp.Or(value, link.Argument(0), link)
		} else if link.Callee() == "option" && strings.EqualFold(link.Argument(0).StringContent(), name) {
			value = cmp.Or(value, link.Argument(1))
		}
		value = cmp.Or(value, link.Argument(-1, name))
	}
	return value
}

func (f *finder) isPandasOnSpark(call *syntax.Node) bool {
	for _, link := range f.listLinks(call) {
		switch {
		case link.Text == "toPandas" || link.Text == "to_pandas":
			return false
		case link.Text == "pandas_api", strings.HasPrefix(f.Code.QualifiedName(link), "pyspark.pandas"):
			return true
		}
	}
	return call.Argument(-1, "num_files", "index_col") != nil
}

// SQLPathPattern captures a path in a SQL statement, with its quotes. Its last alternatives skip comments and strings.
// The job's resolve_sql has the same pattern.
const SQLPathPattern = `(?is)(?:\b(?:from|join|into|overwrite|table|update|using|optimize|vacuum|history|delta)\s+` +
	`(?:parquet|csv|json|orc|text|avro|delta|binaryFile)\.|\b(?:location|directory)\s*` +
	`|\boptions\s*\((?:[^()'"]|'[^']*'|"[^"]*")*?(?:\bpath|'path'|"path")\s*=?\s*)` +
	`(\x60[^\x60]*\x60|'[^']*'|"[^"]*")` +
	`|--[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\x22`

var (
	sqlPath       = regexp.MustCompile(SQLPathPattern)
	sqlWrite      = regexp.MustCompile(`(?i)\b(directory|into|overwrite|table|update|vacuum|delete\s+from)\s*\S*$`)
	sqlDefinition = regexp.MustCompile(`(?i)\b(create|replace|alter)\s+(external\s+)?(table|database|schema)\b`)
)

// listSQLUses returns the paths in a partial value of a SQL statement.
func listSQLUses(statement sink, text string) (uses []*use) {
	for _, match := range sqlPath.FindAllStringSubmatchIndex(text, -1) {
		if match[2] < 0 {
			continue
		}
		found := &use{sink: statement, text: text[match[2]+1 : match[3]-1]}
		found.access, found.isInWarehouse = Reads, text[match[2]] != '`' && sqlDefinition.MatchString(text)
		if found.isInWarehouse || sqlWrite.MatchString(text[max(0, match[0]-16):match[2]]) {
			found.access = Writes
		}
		uses = append(uses, found)
	}
	return uses
}
