package azuremlbackend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"synapsekernel/internal/cloud/azureml"
	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
)

// CreateSchedule uploads the pipeline's code now, so later local edits do not affect the scheduled runs.
func (b *Backend) CreateSchedule(ctx context.Context, run job.Run) (job.Schedule, error) {
	builder, workspace, err := b.openBuilder(run)
	if err == nil {
		err = checkAttachedPools(ctx, workspace, builder.file)
	}
	if err != nil {
		return job.Schedule{}, err
	}
	request, err := builder.buildSchedule(ctx, workspace.Workspace, run)
	if err != nil {
		return job.Schedule{}, err
	}
	created, err := workspace.PutSchedule(ctx, run.Name, request)
	return summarizeSchedule(created), err
}

func (b *Backend) ListSchedules(ctx context.Context) ([]job.Schedule, error) {
	workspace, err := b.openWorkspace()
	if err != nil {
		return nil, err
	}
	states, err := workspace.ListSchedules(ctx)
	schedules := []job.Schedule{}
	for _, state := range states {
		schedules = append(schedules, summarizeSchedule(state))
	}
	return schedules, err
}

func (b *Backend) SetScheduleEnabled(ctx context.Context, name string, enabled bool) error {
	workspace, err := b.openWorkspace()
	if err != nil {
		return err
	}
	return workspace.SetScheduleEnabled(ctx, name, enabled)
}

func summarizeSchedule(state azureml.ScheduleState) job.Schedule {
	trigger := state.Trigger
	recurrence := fmt.Sprintf("intervals of %d %s", trigger.Interval, strings.ToLower(trigger.Frequency))
	description := cmp.Or(trigger.Expression, recurrence) + " (" + trigger.TimeZone + ")"
	return job.Schedule{Name: state.Name, Trigger: description, Enabled: state.IsEnabled}
}

func (b *requestBuilder) buildSchedule(
	ctx context.Context, workspace locator.Workspace, run job.Run,
) (request azureml.Schedule, err error) {
	schedule := run.File.Schedule
	request = azureml.Schedule{
		DisplayName: schedule.DisplayName, Description: schedule.Description, Tags: schedule.Tags,
		Properties: schedule.Properties, Trigger: convertTrigger(schedule.Trigger),
	}
	request.Action.ActionType = "CreateJob"
	definition, action := &request.Action.JobDefinition, schedule.CreateJob
	switch {
	case b.file.Job != nil:
		err = errors.New("Azure ML schedules only pipelines, and not standalone Spark jobs: " +
			"name a pipeline file under create_job, such as the pipeline.yaml that export writes")
	case b.file.Pipeline != nil:
		*definition, err = b.buildJob(ctx, run.Name)
		definition.ExperimentName = b.file.Pipeline.ExperimentName
	default:
		*definition = azureml.Job{
			JobType: azureml.PipelineJob, DisplayName: action.DisplayName, ExperimentName: action.ExperimentName,
			Tags: action.Tags, SourceJobID: workspace.ID() + "/jobs/" + strings.TrimPrefix(action.Job, "azureml:"),
		}
		if action.Settings != nil {
			definition.Settings = convertSettings(*action.Settings)
		}
		if definition.Outputs, err = convertOutputs(action.Outputs); err == nil {
			definition.Inputs, err = b.convertInputs(ctx, action.Inputs)
		}
	}
	return request, err
}

func convertTrigger(trigger spec.Trigger) azureml.Trigger {
	result := azureml.Trigger{
		TriggerType: "Cron", Expression: trigger.Expression, Frequency: trigger.Frequency, Interval: trigger.Interval,
		StartTime: formatLocalTime(trigger.StartTime), EndTime: formatLocalTime(trigger.EndTime),
		TimeZone: cmp.Or(trigger.TimeZone, "UTC"),
	}
	if trigger.Type == "recurrence" {
		recurrence := cmp.Or(trigger.Schedule, new(spec.Recurrence))
		result.TriggerType, result.Schedule = "Recurrence", &azureml.Recurrence{
			Hours: append([]int{}, recurrence.Hours...), Minutes: append([]int{}, recurrence.Minutes...),
			WeekDays: recurrence.WeekDays, MonthDays: recurrence.MonthDays,
		}
	}
	return result
}

// formatLocalTime formats a time with no zone as Azure's own tools do. The trigger's time zone applies to it.
func formatLocalTime(text string) string {
	if parsed, err := time.Parse("2006-01-02T15:04:05", text); err == nil {
		return parsed.Format(time.DateTime)
	}
	return text
}
