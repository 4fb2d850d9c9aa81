package program

import (
	"iter"
	"slices"
	"strings"

	"synapsekernel/internal/python/syntax"
)

// Variable identifies a variable of one side. Scope is nil for a global.
type Variable struct {
	Side  Side
	Name  string
	Scope *syntax.Node
}

// Global returns the side's global variable name.
func (s Side) Global(name string) Variable { return Variable{Side: s, Name: name} }

// Reference is a read or a binding of a variable. Its Node is nil for a transfer.
type Reference struct {
	Step *Step
	syntax.Use
}

// Program is a sequence of steps, with the references to each variable in order.
type Program struct {
	Steps           []*Step
	Bindings, Reads map[Variable][]Reference
	IsRebound       map[Variable]bool // some function assigns the global
	SessionEnd      int               // the number of steps up to the last one on Spark
	// ReadsAnyName reports, for each side, that its code can read variables that its source does not name.
	ReadsAnyName [2]bool
	// DynamicEnd is, for each side, the number of steps up to the last one that can bind such variables.
	DynamicEnd [2]int

	stepOf map[*syntax.Node]*Step // by its tree
}

// New returns an empty program.
func New() *Program {
	return &Program{
		Bindings: map[Variable][]Reference{}, Reads: map[Variable][]Reference{}, IsRebound: map[Variable]bool{},
		stepOf: map[*syntax.Node]*Step{},
	}
}

// Append adds a copy of original to the program.
func (p *Program) Append(original *Step) {
	step := new(*original)
	step.Index, p.Steps, p.stepOf[step.Tree] = len(p.Steps), append(p.Steps, step), step
	if step.Side == Spark {
		p.SessionEnd = len(p.Steps)
	}
	add := func(index map[Variable][]Reference, variable Variable, use syntax.Use) {
		if variable.Name != "" {
			index[variable] = append(index[variable], Reference{step, use})
		}
	}
	add(p.Reads, (1 - step.Side).Global(step.From), syntax.Use{})
	add(p.Reads, Local.Global(step.LimitVariable), syntax.Use{})
	add(p.Bindings, step.Side.Global(step.To), syntax.Use{})
	for _, use := range step.Uses {
		variable := Variable{step.Side, use.Text, use.Scope}
		isIntrospection := Introspection[use.Text] && use.Scope == nil
		if use.Reads {
			add(p.Reads, variable, use)
		}
		if use.Binds {
			add(p.Bindings, variable, use)
			p.IsRebound[variable] = p.IsRebound[variable] || use.Deferred
		}
		p.ReadsAnyName[step.Side] = p.ReadsAnyName[step.Side] || isIntrospection
		if use.Text == "*" || isIntrospection && use.Text != "dir" && use.Text != "eval" {
			p.DynamicEnd[step.Side] = len(p.Steps)
		}
	}
}

// StepOf returns the step that contains node.
func (p *Program) StepOf(node *syntax.Node) *Step { return p.stepOf[node.Tree()] }

// VariableOf returns the variable that a Name node refers to.
func (p *Program) VariableOf(name *syntax.Node) Variable {
	step := p.StepOf(name)
	return Variable{step.Side, name.Text, step.scopeOf[name]}
}

// Nodes visits every node of these kinds, in order.
func (p *Program) Nodes(kinds ...string) iter.Seq2[*Step, *syntax.Node] {
	return func(yield func(*Step, *syntax.Node) bool) {
		for _, step := range p.Steps {
			for node := range step.Walk() {
				if node.Is(kinds...) && !yield(step, node) {
					return
				}
			}
		}
	}
}

// ListAssignments returns the assignments outside any block, in order.
func (p *Program) ListAssignments() (assignments []syntax.Assignment) {
	for _, step := range p.Steps {
		for _, statement := range step.Statements() {
			assignments = append(assignments, statement.Assignments()...)
		}
	}
	return assignments
}

// QualifiedName returns a chain's dotted name with its import resolved: "numpy.load" for np.load(...).
// It is empty unless the chain starts at an imported name or a symbol.
func (p *Program) QualifiedName(chain *syntax.Node) string {
	links := chain.Chain()
	root := links[len(links)-1]
	bindings, name := p.Bindings[p.VariableOf(root)], root.Text
	switch symbol, isSymbol := strings.CutPrefix(name, SymbolPrefix); {
	case isSymbol:
		name = GetSymbolModule(symbol) + "." + symbol
	case !root.Is("Name") || len(bindings) == 0 || bindings[0].Node == nil || !bindings[0].Parent.Is("alias"):
		return ""
	case bindings[0].Parent.Parent.Is("ImportFrom") || bindings[0].Parent.Detail != "":
		name = strings.TrimPrefix(bindings[0].Parent.Parent.Text+"."+bindings[0].Parent.Text, ".")
	}
	return name + strings.TrimPrefix(chain.Dotted(), root.Text)
}

// ReadsInitialValue reports whether a global may be read before any step has bound it.
func (p *Program) ReadsInitialValue(variable Variable) bool {
	boundAt := len(p.Steps)
	for _, binding := range slices.Backward(p.Bindings[variable]) {
		if binding.Node == nil || binding.Step.AlwaysBound[variable.Name] {
			boundAt = binding.Step.Index
		}
	}
	isEarly := func(read Reference) bool { return read.Step.Index <= boundAt && !read.Covered }
	return slices.ContainsFunc(p.Reads[variable], isEarly)
}
