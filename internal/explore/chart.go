package explore

// ChartSpec selects a chart. Columns are identified by their index in Table.Columns.
type ChartSpec struct {
	// Kind is bar, line, scatter or histogram. If it is empty, it is chosen from the columns' types.
	Kind string `json:"kind"`
	// If X is nil, X and Y are chosen. Otherwise a nil Y counts rows.
	X      *int `json:"x"`
	Y      *int `json:"y"`
	Series *int `json:"series"`
	// Aggregate is sum (the default), mean, min, max, count or count_distinct. Only bar and line use it.
	Aggregate string `json:"agg"`
}

// Chart holds the marks of a chart over all rows. Every coordinate is finite.
type Chart struct {
	// Spec has the choices that were made.
	Spec        ChartSpec `json:"spec"`
	XTitle      string    `json:"x_title"`
	YTitle      string    `json:"y_title"`
	SeriesTitle string    `json:"series_title"`
	// XScale is category, number or time. A category's coordinate is its index in Categories. A time's is its wall
	// clock time in seconds since 1970, to be formatted as UTC. A bar chart always has categories.
	XScale     string  `json:"x_scale"`
	Categories []Group `json:"categories"`
	// Series has at most 8 elements, and one if Spec.Series is nil. It is empty if there is nothing to draw.
	Series []Series `json:"series"`
	// RowCount counts the rows that the marks represent.
	RowCount int `json:"row_count"`
	// Notes are sentences that state how rows were omitted, grouped, binned or sampled.
	Notes []string `json:"notes"`
	// Code is the call of display that saves this chart in the notebook. Only a request's result has it.
	Code string `json:"code,omitempty"`
}

// Group is one value of a column, or nil for null. If IsRest, it is all smaller groups, and Label describes them.
type Group struct {
	Label  *string `json:"label"`
	IsRest bool    `json:"is_rest"`
}

type Series struct {
	Group
	// Points are in order of X.
	Points []Point `json:"points"`
}

// Point is a bar, a vertex of a line, a dot, or a histogram's bin from X to XEnd.
type Point struct {
	X    float64 `json:"x"`
	XEnd float64 `json:"x_end,omitzero"`
	Y    float64 `json:"y"`
	// XText and YText are the values, for a tooltip. They are exact, except for a floating-point sum or mean.
	XText string `json:"x_text"`
	YText string `json:"y_text"`
	// RowCount exceeds 1 for a dot if the scatter plot is binned.
	RowCount int `json:"row_count"`
	// HasOmittedRows reports that the point's group has further rows, whose y is not aggregated.
	HasOmittedRows bool `json:"has_omitted_rows,omitzero"`
	// Bounds are those of a histogram's Bin.
	Bounds []string `json:"bounds,omitempty"`
	// Condition is the filter that selects the rows of a bar or bin, in a request's result.
	Condition string `json:"condition,omitempty"`
}
