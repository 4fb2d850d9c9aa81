package spec

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Schedule starts a job or pipeline at set times, on Azure ML.
type Schedule struct {
	Metadata  `yaml:",inline"`
	Trigger   Trigger      `yaml:"trigger,omitempty"`
	CreateJob ScheduledJob `yaml:"create_job,omitempty"`
}

// Trigger is of type cron, with Expression, or recurrence, with Frequency, Interval and Schedule.
type Trigger struct {
	Type       string      `yaml:"type,omitempty"`
	Expression string      `yaml:"expression,omitempty"`
	Frequency  string      `yaml:"frequency,omitempty"`
	Interval   int         `yaml:"interval,omitempty"`
	Schedule   *Recurrence `yaml:"schedule,omitempty"`
	StartTime  string      `yaml:"start_time,omitempty"`
	EndTime    string      `yaml:"end_time,omitempty"`
	TimeZone   string      `yaml:"time_zone,omitempty"`
}

// Recurrence selects the times within each interval.
type Recurrence struct {
	Hours     OneOrMore[int]    `yaml:"hours,omitempty"`
	Minutes   OneOrMore[int]    `yaml:"minutes,omitempty"`
	WeekDays  OneOrMore[string] `yaml:"week_days,omitempty"`
	MonthDays OneOrMore[int]    `yaml:"month_days,omitempty"`
}

// OneOrMore is a list that may be written as its only item.
type OneOrMore[T any] []T

func (l *OneOrMore[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = make([]T, 1)
		return node.Decode(&(*l)[0])
	}
	return node.Decode((*[]T)(l))
}

// ScheduledJob names a job file, or a job in the workspace, and overrides for it.
type ScheduledJob struct {
	// File is the job or pipeline with the overrides applied; nil when Job is "azureml:NAME".
	File           *File             `yaml:"-"`
	Job            string            `yaml:"job,omitempty"`
	Type           string            `yaml:"type,omitempty"`
	DisplayName    string            `yaml:"display_name,omitempty"`
	ExperimentName string            `yaml:"experiment_name,omitempty"`
	Tags           map[string]string `yaml:"tags,omitempty"`
	Inputs         map[string]Input  `yaml:"inputs,omitempty"`
	Outputs        map[string]Output `yaml:"outputs,omitempty"`
	Conf           map[string]Scalar `yaml:"conf,omitempty"`
	Settings       *Settings         `yaml:"settings,omitempty"`
}

func (s *ScheduledJob) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		s.Job = node.Value
		return nil
	}
	type fields ScheduledJob
	return node.Decode((*fields)(s))
}

func (v *validator) validateSchedule(schedule *Schedule, location sourceLocation) {
	schedule.location = location
	if schedule.Name == "" {
		v.addError(location, "a schedule needs a name")
	}
	v.validateTrigger(&schedule.Trigger, location.key("trigger"))

	create, location := &schedule.CreateJob, location.key("create_job")
	if create.Job == "" {
		v.addError(location, "create_job must name a job or pipeline file")
	}
	if create.Job == "" || IsAzureML(create.Job) {
		return
	}
	create.Job = location.resolve(create.Job)
	create.File = v.loadIncludedFile(create.Job, location, kindJob, kindPipeline)
	if create.File == nil {
		return
	}
	v.validateInputs(create.Inputs, location.key("inputs"))
	v.validateOutputs(create.Outputs, location.key("outputs"))
	create.applyOverrides()
}

func (s *ScheduledJob) applyOverrides() {
	metadata := s.File.GetMetadata()
	metadata.DisplayName = cmp.Or(s.DisplayName, metadata.DisplayName)
	metadata.Tags = mergeMaps(metadata.Tags, s.Tags)
	if job := s.File.Job; job != nil {
		job.ExperimentName = cmp.Or(s.ExperimentName, job.ExperimentName)
		job.Inputs, job.Outputs = mergeMaps(job.Inputs, s.Inputs), mergeMaps(job.Outputs, s.Outputs)
		job.Conf = mergeMaps(job.Conf, s.Conf)
		return
	}
	pipeline := s.File.Pipeline
	pipeline.ExperimentName = cmp.Or(s.ExperimentName, pipeline.ExperimentName)
	pipeline.Inputs, pipeline.Outputs = mergeMaps(pipeline.Inputs, s.Inputs), mergeMaps(pipeline.Outputs, s.Outputs)
	if overrides, settings := s.Settings, &pipeline.Settings; overrides != nil {
		settings.DefaultCompute = cmp.Or(trimAzureMLPrefix(overrides.DefaultCompute), settings.DefaultCompute)
		settings.DefaultDatastore = cmp.Or(trimAzureMLPrefix(overrides.DefaultDatastore), settings.DefaultDatastore)
		settings.ContinueOnStepFailure = cmp.Or(overrides.ContinueOnStepFailure, settings.ContinueOnStepFailure)
		settings.ForceRerun = cmp.Or(overrides.ForceRerun, settings.ForceRerun)
	}
}

func (v *validator) validateTrigger(trigger *Trigger, location sourceLocation) {
	v.normalizeEnum(&trigger.Type, location.key("type"), "cron", "recurrence")
	switch trigger.Type {
	case "":
		v.addError(location, "trigger needs a type: cron or recurrence")
	case "cron":
		if len(strings.Fields(trigger.Expression)) != 5 {
			v.addError(location.key("expression"),
				"a cron expression has five fields: minute, hour, day, month and weekday")
		}
	case "recurrence":
		v.normalizeEnum(&trigger.Frequency, location.key("frequency"), "minute", "hour", "day", "week", "month")
		if trigger.Frequency == "" || trigger.Interval < 1 {
			v.addError(location, "a recurrence needs a frequency, and an interval of 1 or more")
		}
	}
}
