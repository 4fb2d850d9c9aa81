package syntax

import "slices"

// Use is one mention of a variable.
type Use struct {
	*Node // a Name; "*" for a star import
	// Scope is the function, class or comprehension that owns the variable; nil for a global.
	Scope *Node
	// Reads and Binds are both set by `x += 1`, and neither by `global x`.
	Reads, Binds bool
	// Deferred marks a use in a function's body, which happens whenever that is called.
	Deferred bool
	// Covered marks a read of a global that this same code has always bound by then.
	Covered bool
}

// Names is what a module does with variables.
type Names struct {
	Uses []Use // in the order in which they happen
	// AlwaysBound holds the globals that are bound on every path through the module.
	AlwaysBound map[string]bool
}

// ResolveNames applies Python's scope rules to a module.
func ResolveNames(module *Node) Names {
	r := resolver{alwaysBound: map[string]bool{}}
	r.visit(module.Children...)
	return Names{r.uses, r.alwaysBound}
}

type scope struct {
	node   *Node
	own    map[string]bool // false for a name declared global
	parent *scope
}

type resolver struct {
	uses        []Use
	scope       *scope
	deferred    bool
	alwaysBound map[string]bool
	added       []string // what alwaysBound gained, in order, so that a branch can be undone
}

var (
	functions      = []string{"FunctionDef", "AsyncFunctionDef", "Lambda"}
	comprehensions = []string{"ListComp", "SetComp", "DictComp", "GeneratorExp"}
)

func (r *resolver) visit(nodes ...*Node) {
	for _, n := range nodes {
		switch {
		case n == nil:
		case n.Kind == "Name":
			r.addUse(n, n.Detail == "Load" || n.Detail == "Del", n.Detail == "Store" || n.Detail == "Del")
		case n.Is(functions...):
			r.visit(append(n.List("decorator_list"), n.List("type_params")...)...)
			r.visit(n.Get("args"), n.Get("returns"))
			deferred := r.deferred
			r.deferred = true
			r.enterScope(n, func() { r.visit(n.List("body")...) })
			r.deferred = deferred
			r.visit(n.Get("name"))
		case n.Kind == "ClassDef":
			r.visit(append(n.List("decorator_list"), n.List("type_params")...)...)
			r.visit(append(n.List("bases"), n.List("keywords")...)...)
			r.enterScope(n, func() { r.visit(n.List("body")...) })
			r.visit(n.Get("name"))
		case n.Is(comprehensions...):
			r.visitComprehension(n)
		default:
			r.visitOrdered(n)
		}
	}
}

// visitOrdered visits the nodes whose children do not run once each, from first to last.
func (r *resolver) visitOrdered(n *Node) {
	switch n.Kind {
	case "Assign", "NamedExpr":
		r.visit(n.Get("value"))
		if n.Kind == "NamedExpr" { // it may sit in a part of an expression that never runs
			r.visitBranch(n.Get("target"))
		}
		r.visit(n.List("targets")...)
	case "AnnAssign":
		r.visit(n.Get("value"), n.Get("annotation"))
		if n.Get("value") != nil {
			r.visit(n.Get("target"))
		}
	case "AugAssign":
		r.visit(n.Get("value"))
		if target := n.Get("target"); target.Is("Name") {
			r.addUse(target, true, true)
		} else {
			r.visit(target)
		}
	case "If":
		r.visit(n.Get("test"))
		r.bindCommon(r.visitBranch(n.List("body")...), r.visitBranch(n.List("orelse")...))
	case "For", "AsyncFor", "While":
		r.visit(n.Get("iter"), n.Get("test"))
		r.visitBranch(append(n.List("target"), n.List("body")...)...)
		r.visitBranch(n.List("orelse")...)
	case "Try", "TryStar":
		paths := [][]string{r.visitBranch(append(n.List("body"), n.List("orelse")...)...)}
		for _, handler := range n.List("handlers") {
			header := []*Node{handler.Get("type"), handler.Get("name")}
			paths = append(paths, r.visitBranch(append(header, handler.List("body")...)...))
		}
		r.bindCommon(paths...)
		r.visit(n.List("finalbody")...)
	case "match_case":
		r.visitBranch(n.Children...)
	default:
		r.visit(n.Children...)
	}
}

func (r *resolver) visitComprehension(n *Node) {
	generators := n.List("generators")
	r.visit(generators[0].Get("iter"))
	r.enterScope(n, func() {
		for i, generator := range generators {
			if i > 0 {
				r.visit(generator.Get("iter"))
			}
			r.visit(append(generator.List("target"), generator.List("ifs")...)...)
		}
		r.visit(n.Get("elt"), n.Get("key"), n.Get("value"))
	})
}

// visitBranch visits code that may not run, and returns what it always binds if it does run.
func (r *resolver) visitBranch(nodes ...*Node) []string {
	mark := len(r.added)
	r.visit(nodes...)
	gained := slices.Clone(r.added[mark:])
	for _, name := range gained {
		delete(r.alwaysBound, name)
	}
	r.added = r.added[:mark]
	return gained
}

func (r *resolver) bindCommon(paths ...[]string) {
	count := map[string]int{}
	for _, name := range slices.Concat(paths...) {
		count[name]++
		if count[name] == len(paths) {
			r.bind(name)
		}
	}
}

func (r *resolver) bind(name string) {
	if !r.alwaysBound[name] {
		r.alwaysBound[name] = true
		r.added = append(r.added, name)
	}
}

func (r *resolver) addUse(n *Node, reads, binds bool) {
	use := Use{Node: n, Reads: reads, Binds: binds, Deferred: r.deferred}
	for s := r.scope; s != nil; s = s.parent {
		own, known := s.own[n.Text]
		if s.node.Kind == "ClassDef" {
			// A class's names are hidden from its methods, and a read before the class binds one is of the global.
			if s != r.scope || reads && !binds && !own {
				continue
			}
			s.own[n.Text], own, known = true, true, true
		}
		if known {
			if own {
				use.Scope = s.node
			}
			break
		}
	}
	if use.Scope == nil && !r.deferred {
		use.Covered = reads && r.alwaysBound[n.Text]
		if binds {
			r.bind(n.Text)
		}
	}
	r.uses = append(r.uses, use)
}

func (r *resolver) enterScope(n *Node, visit func()) {
	s := &scope{node: n, own: map[string]bool{}, parent: r.scope}
	for parameter := range n.Get("args").Walk() {
		if parameter.Kind == "arg" && parameter.Parent.Parent == n {
			s.own[parameter.Text] = true
		}
	}
	for _, generator := range n.List("generators") {
		s.collect(generator.Get("target"))
	}
	if n.Is(functions...) {
		s.collect(n.List("body")...)
	}
	r.scope = s
	visit()
	r.scope = s.parent
}

// collect finds the names that a scope binds, without entering the scopes inside it.
func (s *scope) collect(nodes ...*Node) {
	for _, n := range nodes {
		switch {
		case n == nil:
		case n.Kind == "Name":
			if _, known := s.own[n.Text]; !known && n.Detail != "Load" {
				s.own[n.Text] = true
			}
		case n.Is("Global", "Nonlocal"):
			for _, name := range n.Children {
				s.own[name.Text] = n.Kind == "Nonlocal"
			}
		case n.Is(functions...) || n.Kind == "ClassDef":
			s.collect(n.Get("name"))
		case n.Kind == "comprehension":
			s.collect(append(n.List("iter"), n.List("ifs")...)...)
		default:
			s.collect(n.Children...)
		}
	}
}
