package render

import (
	"cmp"

	"synapsekernel/internal/protocol"
)

// Field is one line of a card. With a Link, its value is a hyperlink.
type Field struct{ Label, Value, Link string }

// DrawCard lists fields under a title. Empty fields are omitted.
func DrawCard(title string, fields []Field) protocol.Bundle {
	p := newPage("grid.css")
	p.add(`<div class="sk-box sk-card"><div class="sk-head"><b>%s</b></div><table>`, title)
	var lines [][]string
	for _, field := range fields {
		field.Value = cmp.Or(field.Value, field.Link)
		if field.Value == "" {
			continue
		}
		p.add(`<tr><td class="sk-dim">%s</td><td>%s</td></tr>`, field.Label, drawLink(field.Value, field.Link))
		if field.Link != "" && field.Link != field.Value {
			field.Value += " (" + field.Link + ")"
		}
		lines = append(lines, []string{"", field.Label, field.Value})
	}
	p.add(`</table></div>`)
	return p.toBundle(title + "\n" + alignColumns(lines, 0, nil))
}

// DrawRows draws a short list without paging. The first row is the header.
func DrawRows(rows [][]string) protocol.Bundle {
	p := newPage("grid.css")
	p.add(`<div class="sk-box sk-card"><table><thead><tr>%s</tr></thead><tbody>`, drawCells("th", rows[0], nil))
	for _, row := range rows[1:] {
		p.add(`<tr>%s</tr>`, drawCells("td", row, nil))
	}
	p.add(`</tbody></table></div>`)
	return p.toBundle(alignColumns(rows, 1, nil))
}

// DrawCollapsed puts a long text in a <details> element. A console displays both summary and text.
func DrawCollapsed(summary, text string) protocol.Bundle {
	p := newPage()
	p.add(`<details><summary class="sk-dim">%s</summary><pre>%s</pre></details>`, summary, text)
	return p.toBundle(summary + "\n" + text)
}
