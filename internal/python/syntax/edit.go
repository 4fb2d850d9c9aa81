package syntax

import (
	"cmp"
	"slices"
	"strings"
)

// Edit replaces the bytes from Start to End of a source. Comments and layout elsewhere stay as written.
type Edit struct {
	Start, End int
	Text       string
}

// Edits holds the edits of several sources, by the tree of each.
type Edits map[*Node][]Edit

// Replace replaces node with text.
func (e Edits) Replace(node *Node, text string) {
	e[node.Tree()] = append(e[node.Tree()], Edit{node.Start, node.End, text})
}

// Wrap inserts the opening of a call before node, and the closing parentheses after it. Wrap outer nodes first.
func (e Edits) Wrap(node *Node, opening string) {
	closing := strings.Repeat(")", strings.Count(opening, "("))
	e[node.Tree()] = append(e[node.Tree()], Edit{node.Start, node.Start, opening}, Edit{node.End, node.End, closing})
}

// DeleteNodes returns the edits that delete statements, with the comments above them, and the method calls of chains.
func DeleteNodes(source string, isDeleted map[*Node]bool) []Edit {
	var edits []Edit
	for node := range isDeleted {
		start, end := FindLineStart(source, node.Start), FindLineEnd(source, node.End)
		before, after := strings.TrimSpace(source[start:node.Start]), strings.TrimSpace(source[node.End:end])
		isKept := func(sibling *Node) bool { return !isDeleted[sibling] }
		switch {
		case node.Is("Call"): // The receiver may end in parentheses or a comment, which are not part of its node.
			dot := strings.LastIndexByte(source[:node.Get("func").End], '.')
			if !strings.Contains(source[node.Receiver().End:dot], "#") {
				dot = len(strings.TrimRight(source[:dot], " \t\n\\"))
			}
			edits = append(edits, Edit{dot, node.End, ""})
		case before == "" && (after == "" || after[0] == '#') &&
			(node.Parent.Is("Module") || slices.ContainsFunc(node.Parent.List(node.Field), isKept)):
			edits = append(edits, Edit{FindCommentsAbove(source, start), min(end+1, len(source)), ""})
		default:
			edits = append(edits, Edit{node.Start, node.End, "pass"})
		}
	}
	return edits
}

// FindCommentsAbove returns the offset of the comment lines that end at the line start offset.
func FindCommentsAbove(source string, offset int) int {
	for offset > 0 {
		above := FindLineStart(source, offset-1)
		line := strings.TrimSpace(source[above:offset])
		if !strings.HasPrefix(line, "#") || strings.Contains(line, `"""`) || strings.Contains(line, "'''") {
			break // It is not a comment, or may be the end of a multi-line string.
		}
		offset = above
	}
	return offset
}

// FindLineStart returns the offset of the line that contains offset.
func FindLineStart(source string, offset int) int {
	return strings.LastIndexByte(source[:offset], '\n') + 1
}

// FindLineEnd returns the offset of the next line break, or the length of source.
func FindLineEnd(source string, offset int) int {
	rest, _, _ := strings.Cut(source[offset:], "\n")
	return offset + len(rest)
}

// ApplyEdits returns the edited source. It ignores an edit that lies inside another.
func ApplyEdits(source string, edits ...[]Edit) string {
	sorted := slices.Concat(edits...)
	slices.SortStableFunc(sorted, func(a, b Edit) int {
		if a.Start == b.Start && (a.Start == a.End) != (b.Start == b.End) {
			return a.End - b.End // An insertion precedes the text that it wraps.
		}
		return cmp.Or(a.Start-b.Start, b.End-a.End)
	})
	var result strings.Builder
	offset := 0
	for _, edit := range sorted {
		if edit.Start >= offset {
			result.WriteString(source[offset:edit.Start] + edit.Text)
			offset = edit.End
		}
	}
	return result.String() + source[offset:]
}
