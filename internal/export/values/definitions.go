package values

import (
	"cmp"
	"slices"
	"sort"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/python/syntax"
)

// maxAlternatives bounds the values that are followed for one expression, which keeps the analysis linear.
const maxAlternatives = 32

// FindDefinitions returns the expressions that a variable may hold where the node name reads it. For a loop
// variable that is the iterable. It returns nil if the variable may also hold any other value.
func FindDefinitions(code *program.Program, name *syntax.Node) []*syntax.Node {
	step, variable := code.StepOf(name), code.VariableOf(name)
	switch {
	case variable.Scope != nil && len(code.Bindings[variable]) == 0:
		return findArguments(code, variable)
	case variable.Scope != nil || name.IsDeferred():
		return ListBoundValues(code, code.Bindings[variable])
	}
	return ListBoundValues(code, FindReachingBindings(code, variable, step.Index, name))
}

// FindReachingBindings returns the bindings of a global from the last unconditional one up to the node read.
// If read is nil, they end before the step at stepIndex.
func FindReachingBindings(
	code *program.Program, variable program.Variable, stepIndex int, read *syntax.Node,
) []program.Reference {
	bindings := code.Bindings[variable]
	end := sort.Search(len(bindings), func(i int) bool {
		if bindings[i].Step.Index != stepIndex || read == nil {
			return bindings[i].Step.Index >= stepIndex
		}
		binder, reader := bindings[i].TopStatement(), read.TopStatement()
		return binder.Start > reader.Start || binder == reader && reader.Is("Assign", "AnnAssign")
	})
	if end == 0 || code.IsRebound[variable] {
		return nil
	}
	start := end - 1
	for start > 0 && end-start <= maxAlternatives && bindings[start].Node != nil &&
		bindings[start].TopStatement().Assignments() == nil {
		start--
	}
	return bindings[start:end]
}

// ListBoundValues returns the expressions that bindings assign, or nil if one assigns any other value.
func ListBoundValues(code *program.Program, bindings []program.Reference) []*syntax.Node {
	var values []*syntax.Node
	for _, binding := range bindings {
		var bound []*syntax.Node
		switch {
		case binding.Step.Kind == program.Push:
			origin := program.Local.Global(binding.Step.From)
			bound = ListBoundValues(code, FindReachingBindings(code, origin, binding.Step.Index, nil))
		case binding.Node == nil:
		case binding.Parent.Is("For", "comprehension", "withitem"):
			bound = append(binding.Parent.List("iter"), binding.Parent.List("context_expr")...)
		case binding.AssignedValue() != nil:
			bound = []*syntax.Node{binding.AssignedValue()}
		}
		values = append(values, bound...)
		if bound == nil || len(values) > maxAlternatives {
			return nil
		}
	}
	return values
}

// findArguments returns what each call passes for a parameter of a top-level function.
func findArguments(code *program.Program, parameter program.Variable) []*syntax.Node {
	signature, function := parameter.Scope.Get("args"), parameter.Side.Global(parameter.Scope.Text)
	if signature == nil || parameter.Scope.TopStatement() != parameter.Scope || len(code.Bindings[function]) != 1 ||
		len(code.Reads[function]) > maxAlternatives {
		return nil
	}
	positional, defaults := append(signature.List("posonlyargs"), signature.List("args")...), signature.List("defaults")
	position := slices.IndexFunc(positional, func(arg *syntax.Node) bool { return arg.Text == parameter.Name })
	var defaultValue *syntax.Node
	if i := position - len(positional) + len(defaults); position >= 0 && i >= 0 {
		defaultValue = defaults[i]
	}
	var values []*syntax.Node
	for _, read := range code.Reads[function] {
		if read.Node == nil || read.Field != "func" || slices.ContainsFunc(read.Parent.Children, isUnpacked) {
			return nil
		}
		values = append(values, cmp.Or(read.Parent.Argument(position, parameter.Name), defaultValue))
	}
	return values
}

func isUnpacked(node *syntax.Node) bool {
	return node.Is("Starred") || node.Is("keyword") && node.Text == ""
}
