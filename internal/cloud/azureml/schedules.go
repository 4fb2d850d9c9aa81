package azureml

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"synapsekernel/internal/retry"
)

var provisioningPoll = retry.Backoff{Initial: 100 * time.Millisecond, Max: 2 * time.Second, Factor: 2}

// Schedule is the request that schedules a pipeline.
type Schedule struct {
	DisplayName string            `json:"displayName,omitempty"`
	Description string            `json:"description,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Trigger     Trigger           `json:"trigger"`
	Action      struct {
		ActionType    string `json:"actionType"`
		JobDefinition Job    `json:"jobDefinition"`
	} `json:"action"`
}

// Trigger is of type Cron, with Expression, or Recurrence.
type Trigger struct {
	TriggerType string      `json:"triggerType"`
	Expression  string      `json:"expression,omitempty"`
	Frequency   string      `json:"frequency,omitempty"`
	Interval    int         `json:"interval,omitempty"`
	Schedule    *Recurrence `json:"schedule,omitempty"`
	StartTime   string      `json:"startTime,omitempty"`
	EndTime     string      `json:"endTime,omitempty"`
	TimeZone    string      `json:"timeZone"`
}

// Recurrence selects the times within each interval.
type Recurrence struct {
	Hours     []int    `json:"hours"`
	Minutes   []int    `json:"minutes"`
	WeekDays  []string `json:"weekDays,omitempty"`
	MonthDays []int    `json:"monthDays,omitempty"`
}

type ScheduleState struct {
	Name              string `json:"-"`
	IsEnabled         bool
	Trigger           Trigger
	ProvisioningState string
}

func (c *Client) ScheduleURL(name string) string {
	return c.formatURL(scheduleAPI, "schedules", name)
}

// PutSchedule creates or replaces a schedule, and waits until it is provisioned.
// properties is a Schedule, or the properties that the service returned.
func (c *Client) PutSchedule(ctx context.Context, name string, properties any) (ScheduleState, error) {
	if _, err := c.put(ctx, c.ScheduleURL(name), properties); err != nil {
		return ScheduleState{}, err
	}
	for range provisioningPoll.Attempts(ctx) {
		found, err := c.get[ScheduleState](ctx, scheduleAPI, "schedules", name)
		found.Properties.Name = name
		switch state := found.Properties.ProvisioningState; state {
		case "Creating", "Updating":
		case "Failed", "Canceled":
			return ScheduleState{}, fmt.Errorf("the schedule %s could not be provisioned (%s). "+
				"Its page under Jobs > All schedules in Azure ML studio shows the cause", name, state)
		default:
			return found.Properties, err
		}
	}
	return ScheduleState{}, context.Cause(ctx)
}

// ListSchedules lists the workspace's schedules, the disabled ones too.
func (c *Client) ListSchedules(ctx context.Context) ([]ScheduleState, error) {
	listURL := c.formatURL(scheduleAPI, "schedules") + "&listViewType=All"
	found, err := listPages[resource[ScheduleState]](ctx, c.arm, listURL, 0)
	schedules := make([]ScheduleState, len(found))
	for index, schedule := range found {
		schedules[index] = schedule.Properties
		schedules[index].Name = schedule.Name
	}
	return schedules, err
}

// SetScheduleEnabled sets isEnabled. The service has no partial update, so the other properties are sent back.
func (c *Client) SetScheduleEnabled(ctx context.Context, name string, enabled bool) error {
	found, err := c.get[map[string]json.RawMessage](ctx, scheduleAPI, "schedules", name)
	if isNotFound(err) || err == nil && found.Properties == nil {
		return fmt.Errorf("the workspace %s has no schedule named %q. `synapse-kernel job schedule list` shows them",
			c.Workspace.Name, name)
	}
	if err != nil {
		return err
	}
	delete(found.Properties, "provisioningState")
	found.Properties["isEnabled"] = fmt.Append(nil, enabled)
	_, err = c.PutSchedule(ctx, name, found.Properties)
	return err
}
