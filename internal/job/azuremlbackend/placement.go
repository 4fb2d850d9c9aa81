package azuremlbackend

import (
	"cmp"
	"maps"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/sparkconf"
)

// applyPool returns a copy of a job or pipeline that runs on pool, with poolConf merged under its own conf.
func applyPool(file *spec.File, pool *pool.Pool, poolConf map[string]string) *spec.File {
	mergeConf := func(stepName string, program spec.Program) map[string]spec.Scalar {
		// The pool's conf overrides the resources that export added only because Azure ML requires them.
		explicit := spec.Step{Program: program}.WithoutDefaultResources(job.GetStepTags(file, stepName)).Conf
		merged := map[string]spec.Scalar{}
		for _, layer := range []map[string]spec.Scalar{program.Conf, toScalars(poolConf), explicit} {
			maps.Copy(merged, layer)
		}
		return merged
	}
	result := *file
	if file.Job != nil {
		result.Job = new(*file.Job)
		result.Job.Placement = resolvePlacement(file.Job.Placement, pool)
		result.Job.Conf = mergeConf("", file.Job.Program)
	}
	if file.Pipeline != nil {
		result.Pipeline = new(*file.Pipeline)
		if !pool.Implied {
			result.Pipeline.Compute, result.Pipeline.Settings.DefaultCompute = "", ""
		}
		result.Pipeline.Jobs = map[string]*spec.Node{}
		for name, node := range file.Pipeline.Jobs {
			node = new(*node)
			node.Placement = resolvePlacement(file.Pipeline.PlacementOf(name), pool)
			if !isRegistered(node) {
				node.Conf = mergeConf(name, node.EffectiveProgram())
			}
			result.Pipeline.Jobs[name] = node
		}
	}
	return &result
}

func resolvePlacement(placement spec.Placement, pool *pool.Pool) spec.Placement {
	switch {
	case pool.Implied && (placement.Compute != "" || placement.Resources != nil):
	case pool.Compute != "":
		placement.Compute, placement.Resources = pool.Compute, nil
	default:
		requested := cmp.Or(placement.Resources, new(spec.Resources))
		placement.Compute, placement.Resources = "", &spec.Resources{
			InstanceType:   cmp.Or(pool.InstanceType, requested.InstanceType, sparkconf.DefaultInstanceType),
			RuntimeVersion: cmp.Or(pool.RuntimeVersion, requested.RuntimeVersion, sparkconf.DefaultRuntimeVersion),
		}
	}
	// These are the defaults of Azure's own tools.
	if placement.Identity == nil && placement.Compute != "" {
		placement.Identity = &spec.Identity{Type: "managed"}
	} else if placement.Identity == nil {
		placement.Identity = &spec.Identity{Type: "user_identity"}
	}
	return placement
}

func toScalars(conf map[string]string) map[string]spec.Scalar {
	scalars := map[string]spec.Scalar{}
	for key, value := range conf {
		scalars[key] = spec.String(value)
	}
	return scalars
}

func isRegistered(node *spec.Node) bool { return node.Component != nil && node.Component.Spec == nil }
