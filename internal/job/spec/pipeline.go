package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	nodeNamePattern = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	// The groups are: a pipeline input; a pipeline output; a job and its output.
	bindingPattern = regexp.MustCompile(
		`\$\{\{\s*parent\.(?:inputs\.(\w+)|outputs\.(\w+)|jobs\.(\w+)\.outputs\.(\w+))\s*\}\}`)
	fullBindingPattern = regexp.MustCompile(`^\$\{\{\s*parent\.[^{}]*\}\}$`)
)

func (v *validator) validatePipeline(pipeline *Pipeline, location sourceLocation) {
	pipeline.location = location
	v.normalizeEnum(&pipeline.Type, location.key("type"), "pipeline")
	v.validateName(pipeline.Name, location)
	v.validateIdentity(pipeline.Identity, location.key("identity"))
	pipeline.Compute = trimAzureMLPrefix(pipeline.Compute)
	pipeline.Settings.DefaultCompute = trimAzureMLPrefix(pipeline.Settings.DefaultCompute)
	pipeline.Settings.DefaultDatastore = trimAzureMLPrefix(pipeline.Settings.DefaultDatastore)
	v.validateInputs(pipeline.Inputs, location.key("inputs"))
	v.validateOutputs(pipeline.Outputs, location.key("outputs"))
	v.rejectBindings(pipeline.Inputs, pipeline.Outputs, location)
	if len(pipeline.Jobs) == 0 {
		v.addError(location.key("jobs"), "a pipeline needs at least one entry under jobs")
	}
	errorCount := len(v.errors)
	for _, name := range sortedKeys(pipeline.Jobs) {
		if !nodeNamePattern.MatchString(name) {
			v.addError(location.key("jobs").key(name),
				"%q cannot name a job of a pipeline: use lower-case letters, digits and _", name)
		}
		pipeline.Jobs[name] = cmp.Or(pipeline.Jobs[name], new(Node))
		v.validateNode(pipeline.Jobs[name], location.key("jobs").key(name))
	}
	if len(v.errors) > errorCount {
		return
	}
	for _, name := range sortedKeys(pipeline.Jobs) {
		v.validateBindings(pipeline, pipeline.Jobs[name])
	}
	if _, cycle := pipeline.sortJobs(); cycle != nil {
		v.addError(pipeline.Jobs[cycle[0]].location, "these jobs wait for each other: %s", strings.Join(cycle, " -> "))
	}
}

func (v *validator) validateNode(node *Node, location sourceLocation) {
	node.location = location
	v.normalizeEnum(&node.Type, location.key("type"), "spark")
	v.validatePlacement(&node.Placement, location)
	v.validateInputs(node.Inputs, location.key("inputs"))
	v.validateOutputs(node.Outputs, location.key("outputs"))
	reference := node.Component
	if reference == nil {
		v.validateProgram(&node.Program, location, nil)
		v.validateArgs(node.Args, location.key("args"), sortedKeys(node.Inputs), sortedKeys(node.Outputs))
		return
	}
	v.validateConf(node.Conf, location.key("conf"))
	if node.Code != "" || node.Environment != nil {
		v.addError(location.key("component"), "a job with a component takes its code and environment from it")
	}
	if reference.Spec != nil {
		v.validateComponent(reference.Spec, location.key("component"))
	} else if !IsAzureML(reference.Ref) {
		reference.Ref = location.resolve(reference.Ref)
		if file := v.loadIncludedFile(reference.Ref, location.key("component"), kindComponent); file != nil {
			reference.Spec = file.Component
		}
	}
	if reference.Spec == nil {
		return
	}
	inputs, outputs := sortedKeys(reference.Spec.Inputs), sortedKeys(reference.Spec.Outputs)
	for _, name := range sortedKeys(node.Inputs) {
		v.requireMember(name, inputs, location.key("inputs").key(name), "the component has no input")
	}
	for _, name := range sortedKeys(node.Outputs) {
		v.requireMember(name, outputs, location.key("outputs").key(name), "the component has no output")
	}
	for _, name := range inputs {
		_, isSet := node.Inputs[name]
		if port := reference.Spec.Inputs[name]; !isSet && !port.Optional && port.Default == nil {
			v.addError(location.key("inputs"), "the component's input %s is required, and has no default", name)
		}
	}
	v.validateArgs(node.Args, location.key("args"), inputs, outputs)
}

func (v *validator) requireMember(name string, names []string, location sourceLocation, message string) bool {
	if !slices.Contains(names, name) {
		v.addError(location, "%s %q%s", message, name, formatHint(name, names))
		return false
	}
	return true
}

func (v *validator) validateBindings(pipeline *Pipeline, node *Node) {
	for _, name := range sortedKeys(node.Inputs) {
		input, location := node.Inputs[name], node.location.key("inputs").key(name)
		if input.Binding != "" && !bindingPattern.MatchString(input.Binding) {
			v.addError(location,
				"%s is neither ${{parent.inputs.NAME}} nor ${{parent.jobs.JOB.outputs.NAME}}", input.Binding)
		}
		v.validateReferences(pipeline, input.Binding+input.Text(), location)
	}
	for _, name := range sortedKeys(node.Outputs) {
		output, location := node.Outputs[name], node.location.key("outputs").key(name)
		match := bindingPattern.FindStringSubmatch(output.Binding)
		if output.Binding != "" && (match == nil || match[2] == "") {
			v.addError(location, "output %s must be ${{parent.outputs.NAME}}, or hold `type:` and `path:` lines", name)
		}
		v.validateReferences(pipeline, output.Binding, location)
	}
	for _, key := range sortedKeys(node.Conf) {
		v.validateReferences(pipeline, node.Conf[key].Text, node.location.key("conf").key(key))
	}
}

func (v *validator) validateReferences(pipeline *Pipeline, text string, location sourceLocation) {
	for _, match := range bindingPattern.FindAllStringSubmatch(text, -1) {
		switch producer := pipeline.Jobs[match[3]]; {
		case match[1] != "":
			v.requireMember(match[1], sortedKeys(pipeline.Inputs), location, "the pipeline has no input")
		case match[2] != "":
			v.requireMember(match[2], sortedKeys(pipeline.Outputs), location, "the pipeline has no output")
		case producer == nil:
			v.requireMember(match[3], sortedKeys(pipeline.Jobs), location, "the pipeline has no job")
		case producer.Component == nil:
			v.requireMember(match[4], sortedKeys(producer.Outputs), location, match[3]+" has no output")
		case producer.Component.Spec != nil:
			v.requireMember(match[4], sortedKeys(producer.Component.Spec.Outputs), location, match[3]+" has no output")
		}
	}
}

// listDependencies returns the jobs whose outputs the named job reads.
func (p *Pipeline) listDependencies(name string) []string {
	dependencies := map[string]bool{}
	for _, input := range p.Jobs[name].Inputs {
		for _, match := range bindingPattern.FindAllStringSubmatch(input.Binding+input.Text(), -1) {
			if p.Jobs[match[3]] != nil {
				dependencies[match[3]] = true
			}
		}
	}
	return sortedKeys(dependencies)
}

// sortJobs sorts the jobs topologically, and otherwise in file order.
func (p *Pipeline) sortJobs() (order, cycle []string) {
	isDone, isVisiting := map[string]bool{}, map[string]bool{}
	var visit func(path []string, name string)
	visit = func(path []string, name string) {
		if isDone[name] || cycle != nil {
			return
		}
		if isVisiting[name] {
			cycle = append(slices.Clone(path[slices.Index(path, name):]), name)
			return
		}
		isVisiting[name] = true
		for _, dependency := range p.listDependencies(name) {
			visit(append(path, name), dependency)
		}
		isDone[name], order = true, append(order, name)
	}
	names := sortedKeys(p.Jobs)
	slices.SortStableFunc(names, func(a, b string) int { return p.Jobs[a].location.line - p.Jobs[b].location.line })
	for _, name := range names {
		visit(nil, name)
	}
	return order, cycle
}
