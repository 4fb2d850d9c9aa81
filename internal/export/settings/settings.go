// Package settings is the pass that decides where and how the job runs.
package settings

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/export/credentials"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/reader"
	"synapsekernel/internal/export/values"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/notebook"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/sparkconf"
)

const (
	timeZoneKey      = "spark.sql.session.timeZone"
	defaultFormatKey = "spark.sql.sources.default"
	ansiModeKey      = "spark.sql.ansi.enabled"
)

// Azure ML requires every size, even in a job that is meant for another pool.
var minimalResources = sparkconf.Resources{
	DriverCores: 1, DriverMemory: "2g", ExecutorCores: 2, ExecutorMemory: "2g", NumExecutors: 2,
}

// Options are the settings from the command line and the config file.
type Options struct {
	Pools       pool.Config
	Flags       cell.Settings // these override the notebook's
	GivenFlags  []string      // the long names, with dashes, of the flags on the command line
	Identity    string        // user_identity or managed
	UseIdentity bool          // omit storage credentials
}

// Settings are the parts of the job files that do not depend on the code.
type Settings struct {
	spec.Placement
	Tags, Conf  map[string]string
	Environment *spec.Environment
	CondaFile   string // the path of the file whose text is Environment.Conda
	IsRemote    bool   // the notebook's own Spark ran on another machine
}

type resolver struct {
	Settings
	options Options
	session reader.Session
	pool    *pool.Pool
	report  *program.Report
}

// Resolve applies the flags of options over the settings of the notebook's session.
func Resolve(source *reader.Notebook, options Options, report *program.Report) Settings {
	r := resolver{options: options, session: source.Session, report: report}
	r.Tags, r.Conf = map[string]string{}, map[string]string{}
	r.requireDynamicFlags()
	requested, flags, recorded := r.session.Settings, options.Flags, r.session.Recorded
	if recorded != nil && recorded.PoolType == pool.LocalName { // The built-in local pool is named after its type.
		requested.Pool = cmp.Or(requested.Pool, pool.LocalName)
	}
	r.pool = r.findPool(requested.Pool)
	r.IsRemote = !r.pool.Capabilities.Local || requested.Pool == "" && recorded != nil && recorded.PoolType != ""
	if flags.Pool != "" && flags.Pool != r.pool.Name {
		r.pool, requested.InstanceType, requested.RuntimeVersion = r.findPool(flags.Pool), "", ""
	}
	for _, layer := range []cell.Settings{requested, flags} {
		maps.Copy(r.Conf, layer.Conf)
		maps.Copy(r.Conf, layer.Resources.Conf())
	}
	hasLakehouse := requested.Lakehouse != (pool.Lakehouse{}) || source.Lakehouse != ""
	if hasLakehouse && r.pool.Capabilities.Local { // As in a session.
		r.Conf[defaultFormatKey] = cmp.Or(r.Conf[defaultFormatKey], r.pool.Conf[defaultFormatKey], "delta")
	}
	r.setPlacement(cmp.Or(flags.InstanceType, requested.InstanceType),
		cmp.Or(flags.RuntimeVersion, requested.RuntimeVersion))
	r.completeResources()
	r.pinRecordedSession()
	if flags.Environment != "" {
		r.setEnvironment(flags.Environment, flags.EnvironmentVersion, ".")
	} else if requested.Environment != "" {
		version := cmp.Or(flags.EnvironmentVersion, requested.EnvironmentVersion)
		r.setEnvironment(requested.Environment, version, source.Directory)
	}
	if requested.Workspace != (cell.Settings{}).Workspace {
		report.Note("A job file cannot name its workspace: give `job run` the -s, -r and -w, or the -f, that %s has.",
			r.session.StartedAt)
	}
	if requested.ProxyUser != "" {
		report.Warn(r.session.StartedAt, "a job file cannot name its user: "+
			"set proxy_user = %q in the pool's entry, so that the job runs as the notebook did", requested.ProxyUser)
	}
	if lakehouse := cmp.Or(requested.Lakehouse.Name, requested.Lakehouse.ID); lakehouse != "" {
		report.Warn(r.session.StartedAt, "a job's default lakehouse is its pool's, and on local the notebook's "+
			"directory: run it on the pool of %s", lakehouse)
	}
	if options.UseIdentity {
		credentials.RemoveFromConf(r.Conf, report)
	}
	return r.Settings
}

// requireDynamicFlags rejects the notebook until the command line gives each unknown value that describes a job.
func (r *resolver) requireDynamicFlags() {
	for _, dynamic := range r.session.DynamicFlags {
		flag, describesJob := cell.FindJobFlag(dynamic.Flag)
		usage, isGiven := cmp.Or(flag.Short, flag.Long), slices.Contains(r.options.GivenFlags, flag.Long)
		if flag.Long == "--conf" {
			key, _, _ := strings.Cut(dynamic.Value, "=")
			_, isGiven = r.options.Flags.Conf[key]
			isGiven = isGiven || r.options.UseIdentity && credentials.IsStorageKey(key)
			usage += " " + strings.ReplaceAll(key, values.Unknown, "...") + "=VALUE"
		}
		if describesJob && !isGiven {
			r.report.Reject(dynamic.At,
				"the value of %s is only known when the notebook runs: give it to export with %s", dynamic.Flag, usage)
		}
	}
}

// findPool treats an unknown name as the alias of an attached pool, since export has no workspace to query.
func (r *resolver) findPool(name string) *pool.Pool {
	name = cmp.Or(name, r.options.Pools.DefaultPool, pool.LocalName)
	found, err := r.options.Pools.Find(pool.Selection{Name: name})
	if err == nil {
		return found
	}
	if strings.ContainsAny(name, ":/.") {
		r.report.Reject(r.session.StartedAt, "-c: %v", err)
	}
	return &pool.Pool{Name: name, Compute: name, Capabilities: pool.Capabilities{WorkspaceJobs: true}}
}

func (r *resolver) setPlacement(instanceType, runtimeVersion string) {
	if r.options.Pools.Has(r.pool.Name) || !r.pool.Capabilities.WorkspaceJobs {
		r.Tags[spec.PoolTag] = r.pool.Name
	}
	if r.options.Identity != "" || r.options.UseIdentity {
		r.Identity = &spec.Identity{Type: cmp.Or(r.options.Identity, "user_identity")}
	}
	r.Compute = r.pool.Compute
	if r.Compute != "" {
		if instanceType+runtimeVersion != "" {
			r.report.Reject(program.Location{}, "%v", r.pool.NewInstanceTypeError())
		}
		return
	}
	r.Resources = &spec.Resources{
		InstanceType:   cmp.Or(instanceType, r.pool.InstanceType, sparkconf.DefaultInstanceType),
		RuntimeVersion: cmp.Or(runtimeVersion, r.pool.RuntimeVersion, sparkconf.DefaultRuntimeVersion),
	}
	if !sparkconf.IsInstanceType(r.Resources.InstanceType) {
		r.report.Reject(program.Location{}, "a job file's instance type is one of %s; "+
			"SageMaker's goes in its pool's entry", strings.Join(sparkconf.InstanceTypes, ", "))
	}
	if !sparkconf.IsRuntimeVersion(r.Resources.RuntimeVersion) {
		r.report.Reject(program.Location{}, "the runtime version must be a Spark version, such as %s",
			sparkconf.DefaultRuntimeVersion)
	}
}

// completeResources meets Azure ML's rules for conf, and tags the sizes that nobody chose.
func (r *resolver) completeResources() {
	for _, key := range []string{sparkconf.DynamicAllocation, sparkconf.MinExecutors, sparkconf.MaxExecutors} {
		if value := cmp.Or(r.Conf[key], r.pool.Conf[key]); value != "" {
			r.Conf[key] = strings.ToLower(value)
		}
	}
	defaults := minimalResources.Conf()
	if r.pool.Capabilities.WorkspaceJobs {
		defaults = sparkconf.InstanceResources(cmp.Or(r.Resources, &spec.Resources{}).InstanceType).Conf()
	}
	if sparkconf.IsDynamic(r.Conf) {
		delete(defaults, sparkconf.ExecutorInstances)
	}
	var defaulted []string
	for _, key := range slices.Sorted(maps.Keys(defaults)) {
		if r.Conf[key] == "" && r.pool.Conf[key] == "" {
			defaulted = append(defaulted, key+"="+defaults[key])
		}
		r.Conf[key] = cmp.Or(r.Conf[key], r.pool.Conf[key], defaults[key])
	}
	if len(defaulted) > 0 {
		r.Tags[spec.DefaultResourcesTag] = strings.Join(defaulted, " ")
	}
	if note := sparkconf.FitAzureExecutors(r.Conf); note != "" {
		r.report.Note("%s", note)
	}
	for _, err := range sparkconf.CheckAzureResources(r.Conf, nil) {
		r.report.Reject(r.session.StartedAt, "%v", err)
	}
}

// pinRecordedSession sets the conf whose defaults differ between pools and versions of Spark.
func (r *resolver) pinRecordedSession() {
	conf, recorded := r.Conf, r.session.Recorded
	if recorded == nil {
		if conf[timeZoneKey] == "" || conf[ansiModeKey] == "" {
			r.report.Note("The notebook has no saved output of a session's start, so the job takes its pool's "+
				"time zone and ANSI mode. To pin them, run and save the notebook, "+
				"or give --conf %s=ZONE --conf %s=false.", timeZoneKey, ansiModeKey)
		}
		return
	}
	if recorded.TimeZone != "" {
		conf[timeZoneKey] = cmp.Or(conf[timeZoneKey], recorded.TimeZone)
	}
	if recorded.ANSI != nil {
		conf[ansiModeKey] = cmp.Or(conf[ansiModeKey], strconv.FormatBool(*recorded.ANSI))
	}
	if recorded.SparkVersion == "" {
		return
	}
	r.Tags[spec.TagPrefix+"spark_version"] = recorded.SparkVersion
	r.report.Note("The notebook ran on Spark %s. Its time zone (%s) and ANSI mode (%s) are pinned in conf.",
		recorded.SparkVersion, conf[timeZoneKey], conf[ansiModeKey])
	isServerless := r.Resources != nil && r.pool.Capabilities.WorkspaceJobs
	if isServerless && !strings.HasPrefix(recorded.SparkVersion+".", r.Resources.RuntimeVersion+".") {
		r.report.Warn(program.Location{}, "the notebook ran on Spark %s, but on serverless Spark the job gets %s: "+
			"choose another with --runtime-version", recorded.SparkVersion, r.Resources.RuntimeVersion)
	}
}

func (r *resolver) setEnvironment(name, version string, directory notebook.Directory) {
	environment, err := sparkconf.ParseEnvironment(name, version)
	switch {
	case err != nil:
	case environment.CondaFile != "":
		r.CondaFile, r.Environment = directory.Resolve(environment.CondaFile), &spec.Environment{}
		r.Environment.Conda, err = sparkconf.ReadCondaFile(r.CondaFile)
	case environment.FabricID != "":
		r.Conf[sparkconf.FabricEnvironment] = sparkconf.FabricEnvironmentValue(environment.FabricID)
	default:
		r.Environment = &spec.Environment{Ref: environment.Reference}
	}
	if err != nil {
		r.report.Reject(r.session.StartedAt, "%v", err)
	}
}
