package spec

import (
	"cmp"

	"synapsekernel/internal/sparkconf"
)

// CheckForAzure applies the rules that Azure ML adds to Load's: a placement, all resource settings, and
// direct mode. Call it after the pool's placement and conf are merged into the file.
func (f *File) CheckForAzure() error {
	var v validator
	f = f.Runnable()
	switch {
	case f.Job != nil:
		v.validateAzurePlacement(f.Job.Placement, f.Job.location)
		v.validateAzureResources(f.Job.Program, f.Job.location)
		v.validateAzureModes(f.Job.Inputs, f.Job.Outputs, new(Component), f.Job.location)
	case f.Component != nil:
		if f.Component.Name == "" {
			v.addError(f.Component.location, "a component needs a name")
		}
	case f.Pipeline != nil:
		for _, name := range sortedKeys(f.Pipeline.Jobs) {
			node := f.Pipeline.Jobs[name]
			v.validateAzurePlacement(f.Pipeline.PlacementOf(name), node.location)
			if node.Component == nil || node.spec() != nil {
				v.validateAzureResources(node.EffectiveProgram(), node.location)
				v.validateAzureModes(node.Inputs, node.Outputs, cmp.Or(node.spec(), new(Component)), node.location)
			}
		}
	}
	return v.joinErrors()
}

func (v *validator) validateAzurePlacement(placement Placement, location sourceLocation) {
	if placement.Resources == nil {
		if placement.Compute == "" {
			v.addError(location, "Azure ML needs compute (an attached pool) or resources (serverless)")
		}
		return
	}
	location = location.key("resources")
	instanceType, version := placement.Resources.InstanceType, placement.Resources.RuntimeVersion
	if instanceType == "" {
		v.addError(location, "resources needs an instance_type, such as %s", sparkconf.DefaultInstanceType)
	} else if !bindingPattern.MatchString(instanceType) {
		v.normalizeEnum(&instanceType, location.key("instance_type"), sparkconf.InstanceTypes...)
	}
	if !sparkconf.IsRuntimeVersion(version) && !bindingPattern.MatchString(version) {
		v.addError(location.key("runtime_version"),
			"resources needs a runtime_version, such as %q", sparkconf.DefaultRuntimeVersion)
	}
}

func (v *validator) validateAzureResources(program Program, location sourceLocation) {
	for _, err := range sparkconf.CheckAzureResources(program.ConfText(), bindingPattern.MatchString) {
		v.addError(location.key("conf").key(err.Key), "%w", err)
	}
}

func (v *validator) validateAzureModes(
	inputs map[string]Input, outputs map[string]Output, component *Component, location sourceLocation,
) {
	const message = "Azure ML's Spark jobs need `mode: direct` on %s"
	for _, name := range sortedKeys(inputs) {
		if input := inputs[name]; input.Path != "" && cmp.Or(input.Mode, component.Inputs[name].Mode) != "direct" {
			v.addError(location.key("inputs").key(name).key("mode"), message, name)
		}
	}
	for _, name := range sortedKeys(outputs) {
		output := outputs[name]
		if output.Binding == "" && name != "default" && cmp.Or(output.Mode, component.Outputs[name].Mode) != "direct" {
			v.addError(location.key("outputs").key(name).key("mode"), message, name)
		}
	}
}
