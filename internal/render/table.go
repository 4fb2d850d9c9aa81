package render

import (
	"encoding/json"
	"fmt"
	"strings"

	"synapsekernel/internal/explore"
	"synapsekernel/internal/protocol"
)

const (
	// staticRowCount is the number of rows that are visible without scripts, and in a console.
	staticRowCount       = 20
	maxConsoleCellLength = 60
)

// savedTable is the data of an output's script.
type savedTable struct {
	explore.Table
	Channel string `json:"channel,omitempty"`
}

func drawTable(t explore.Table) protocol.Bundle {
	for _, row := range t.Rows {
		if len(row) != len(t.Columns) {
			return DrawText("The session sent a table whose rows do not match its columns.")
		}
	}
	if len(t.Columns) == 0 {
		return DrawText("The DataFrame has no columns.")
	}
	visibleRows := t.Rows[:min(len(t.Rows), staticRowCount)]
	p := newPage("grid.css", "table.css")
	p.add(`<div class="sk-box"><div class="sk-scroll"><table><thead><tr>`)
	for _, c := range t.Columns {
		p.add(`<th%s>%s<br><small>%s</small></th>`, getAlignmentClass(c.Kind == "number"), c.Name, c.Type)
	}
	p.add(`</tr></thead><tbody>`)
	for _, row := range visibleRows {
		p.add(`<tr>`)
		for i, cell := range row {
			p.add(`<td%s>%s</td>`, getAlignmentClass(t.Columns[i].Kind == "number"), drawValue(cell))
		}
		p.add(`</tr>`)
	}
	p.add(`</tbody></table></div><div class="sk-foot">%s</div></div>`, formatRowRange(t, len(visibleRows)))
	text := formatTableText(t, visibleRows)
	if hint := formatSeparatorHint(t.Columns); hint != "" {
		p.add(`<div class="sk-notice" role="note">%s</div>`, hint) // The scripts replace the content of sk-box.
		text += "\n" + hint
	}
	if len(t.Rows) > 0 {
		saved := savedTable{Table: t}
		if t.Handle != "" {
			saved.Channel = explore.GetChannelID()
		}
		// Marshal escapes "<", so no value can end the script.
		data, _ := json.Marshal(saved)
		p.add(`<script type="application/json" data-sk-table="2">%s</script>`, markup(data))
		scripts := loadAssets()
		p.add(`<script>(()=>{%s})()</script>`,
			scripts["dom.js"]+scripts["grid.js"]+scripts["saved_filter.js"]+scripts["saved_table.js"])
	}
	return p.toBundle(text)
}

// formatSeparatorHint returns "" unless columns is the header of a CSV file that was read with the wrong separator.
func formatSeparatorHint(columns []explore.Column) string {
	for _, separator := range []string{";", "\t"} {
		if len(columns) == 1 && strings.Count(columns[0].Name, separator) >= 2 {
			return fmt.Sprintf("The table has one column. If it is from a CSV file, read that with sep=%q.", separator)
		}
	}
	return ""
}

func drawValue(cell *string) markup {
	if cell == nil {
		return `<i class="sk-null">null</i>`
	}
	return htmlf("%s", *cell)
}

// formatValue formats a cell for a console. It quotes the string "NULL", and never truncates a number.
func formatValue(c explore.Column, cell *string) string {
	switch {
	case cell == nil:
		return "NULL"
	case *cell == "NULL":
		return `"NULL"`
	case c.Kind == "number":
		return *cell
	}
	return truncate(*cell, maxConsoleCellLength)
}

func formatRowRange(t explore.Table, visibleCount int) string {
	switch {
	case t.More && t.Total == 0:
		return fmt.Sprintf("First %s of more than %s", formatInteger(visibleCount), formatCount(len(t.Rows), "row"))
	case t.More || visibleCount < len(t.Rows):
		return fmt.Sprintf("First %s of %s", formatInteger(visibleCount), formatCount(max(t.Total, len(t.Rows)), "row"))
	}
	return formatCount(visibleCount, "row")
}

func formatTableText(t explore.Table, visibleRows [][]*string) string {
	lines, isRightAligned := make([][]string, 2+len(visibleRows)), map[int]bool{}
	for i, c := range t.Columns {
		isRightAligned[i] = c.Kind == "number"
		lines[0] = append(lines[0], c.Name)
		lines[1] = append(lines[1], truncate(c.Type, maxConsoleCellLength))
		for n, row := range visibleRows {
			lines[2+n] = append(lines[2+n], formatValue(c, row[i]))
		}
	}
	return alignColumns(lines, 2, isRightAligned) + "\n" + formatRowRange(t, len(visibleRows))
}
