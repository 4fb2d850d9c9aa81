package syntax

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Node is a node of Python's `ast`. Its methods accept nil, so that lookups can be chained.
type Node struct {
	// Kind is the class's name, except that a constant is Str, Int, Float, Bool, None or Bytes.
	Kind string
	// Field is the parent's field that holds this node.
	Field string
	// Text is an identifier, a module's name or a constant's value.
	Text string
	// Detail is Load, Store or Del; operators such as Add; an import's `as` name; or an f-string's conversion.
	Detail string
	// Start and End are byte offsets in the source, or -1 in an f-string's field that must not be edited.
	Start, End int

	Parent   *Node
	Children []*Node
}

// Is reports whether the node has one of these kinds.
func (n *Node) Is(kinds ...string) bool { return n != nil && slices.Contains(kinds, n.Kind) }

// HasSpan reports whether Start and End are known.
func (n *Node) HasSpan() bool { return n.Start >= 0 }

// Get returns the first child in a field.
func (n *Node) Get(field string) *Node {
	if n != nil {
		for _, child := range n.Children {
			if child.Field == field {
				return child
			}
		}
	}
	return nil
}

// List returns every child in a field.
func (n *Node) List(field string) []*Node {
	var list []*Node
	if n != nil {
		for _, child := range n.Children {
			if child.Field == field {
				list = append(list, child)
			}
		}
	}
	return list
}

// Walk visits the node and all below it, parents first.
func (n *Node) Walk() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { _ = n == nil || n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.Children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// Inside returns the nearest ancestor of one of these kinds.
func (n *Node) Inside(kinds ...string) *Node {
	for up := n.Parent; up != nil; up = up.Parent {
		if up.Is(kinds...) {
			return up
		}
	}
	return nil
}

// Tree returns the module that holds the node.
func (n *Node) Tree() *Node { return cmp.Or(n.TopStatement().Parent, n) }

// TopStatement returns the module's statement that holds the node.
func (n *Node) TopStatement() *Node {
	for n.Parent != nil && n.Parent.Parent != nil {
		n = n.Parent
	}
	return n
}

// Callee is the last name of what a call calls: "csv" for spark.read.csv(...).
func (n *Node) Callee() string {
	if function := n.Get("func"); n.Is("Call") && function.Is("Name", "Attribute") {
		return function.Text
	}
	return ""
}

// Receiver is the object whose method a call calls.
func (n *Node) Receiver() *Node {
	if function := n.Get("func"); function.Is("Attribute") {
		return function.Get("value")
	}
	return nil
}

// Argument returns a call's argument by its position, or else by one of its keywords.
func (n *Node) Argument(position int, keywords ...string) *Node {
	if args := n.List("args"); position >= 0 && position < len(args) {
		return args[position]
	}
	for _, keyword := range n.List("keywords") {
		if slices.Contains(keywords, keyword.Text) {
			return keyword.Get("value")
		}
	}
	return nil
}

// Chain lists the links of a.b(x).c[0] from the whole expression down to its root, a.
func (n *Node) Chain() []*Node {
	var links []*Node
	for n != nil {
		links = append(links, n)
		switch n.Kind {
		case "Call":
			n = n.Get("func")
		case "Attribute", "Subscript", "Starred":
			n = n.Get("value")
		default:
			n = nil
		}
	}
	return links
}

// Dotted joins a chain's names: "spark.read.option.csv".
func (n *Node) Dotted() string {
	var names []string
	for _, link := range slices.Backward(n.Chain()) {
		if link.Is("Name", "Attribute") {
			names = append(names, link.Text)
		}
	}
	return strings.Join(names, ".")
}

// Outermost returns the longest chain of attributes and calls that starts with the node.
func (n *Node) Outermost() *Node {
	for n.Parent.Is("Attribute") || n.Field == "func" {
		n = n.Parent
	}
	return n
}

// IsDeferred reports whether the node is in the body of a function or lambda.
func (n *Node) IsDeferred() bool {
	for ; n.Parent != nil; n = n.Parent {
		if n.Field == "body" && n.Parent.Is(functions...) {
			return true
		}
	}
	return false
}

// ImportedModule returns the module that an import's alias node loads.
func (n *Node) ImportedModule() string {
	if n.Parent.Is("ImportFrom") {
		return n.Parent.Text
	}
	return n.Text
}

// StringContent concatenates the string constants at and below the node.
func (n *Node) StringContent() string {
	var content strings.Builder
	for child := range n.Walk() {
		if child.Is("Str") {
			content.WriteString(child.Text)
		}
	}
	return content.String()
}

// Root is the variable that a chain starts from, or "".
func (n *Node) Root() string {
	if links := n.Chain(); len(links) > 0 && links[len(links)-1].Is("Name") {
		return links[len(links)-1].Text
	}
	return ""
}

// Assignment is a variable and the expression that is assigned to it.
type Assignment struct{ Target, Value *Node }

// Assignments reads `a = 1`, `a: int = 1` and `a, b = 1, 2`. It returns nil for any other statement.
func (n *Node) Assignments() []Assignment {
	if !n.Is("Assign", "AnnAssign") || n.Get("value") == nil || len(n.List("targets")) > 1 {
		return nil
	}
	targets, values := []*Node{n.Children[0]}, []*Node{n.Get("value")}
	if targets[0].Is("Tuple") && values[0].Is("Tuple") {
		targets, values = targets[0].Children, values[0].Children
	}
	var assignments []Assignment
	for i, target := range targets {
		if !target.Is("Name") || len(targets) != len(values) || values[i].Is("Starred") {
			return nil
		}
		assignments = append(assignments, Assignment{target, values[i]})
	}
	return assignments
}

// AssignedValue returns the expression that one of the Assignments gives to this Name node, or nil.
func (n *Node) AssignedValue() *Node {
	for _, assignment := range n.Inside("Assign", "AnnAssign").Assignments() {
		if assignment.Target == n {
			return assignment.Value
		}
	}
	return nil
}
