package amljobs

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"synapsekernel/internal/testing/fake/web"
	"synapsekernel/internal/testing/fake/workspace"
)

func (s *service) putSchedule(r *http.Request) (any, error) {
	var schedule struct {
		resourceBase
		DisplayName string
		IsEnabled   *bool
		Trigger     struct {
			TriggerType, Expression, Frequency, StartTime, EndTime, TimeZone string
			Interval                                                         int
			Schedule                                                         *struct {
				Hours, Minutes, MonthDays []int
				WeekDays                  []string
			}
		}
		Action struct {
			ActionType    string
			JobDefinition jobModel
		}
	}
	properties, err := readResource(r, &schedule)
	if err != nil {
		return nil, err
	}
	trigger, job := schedule.Trigger, schedule.Action.JobDefinition
	isCron := trigger.TriggerType == "Cron" && len(strings.Fields(trigger.Expression)) == 5
	isRecurrence := trigger.TriggerType == "Recurrence" && trigger.Interval > 0 &&
		slices.Contains([]string{"minute", "hour", "day", "week", "month"}, strings.ToLower(trigger.Frequency))
	switch {
	case !isCron && !isRecurrence:
		err = errors.New("the trigger is invalid")
	case schedule.Action.ActionType != "CreateJob" || job.JobType != "Pipeline":
		err = errors.New("the action must create a pipeline job")
	case job.SourceJobID == "":
		_, err = s.planJob(r.PathValue("name"), job)
	default:
		s.mu.Lock()
		if s.runs[strings.TrimPrefix(job.SourceJobID, workspace.ID+"/jobs/")] == nil {
			err = errors.New("sourceJobId names no job")
		}
		s.mu.Unlock()
	}
	if err != nil {
		return nil, err
	}
	properties["isEnabled"], properties["provisioningState"] = *cmp.Or(schedule.IsEnabled, new(true)), "Succeeded"
	return s.Put(r.URL.Path, properties), nil
}

func (s *service) listSchedules(w http.ResponseWriter, r *http.Request) {
	view := cmp.Or(r.URL.Query().Get("listViewType"), "EnabledOnly")
	workspace.WritePage(w, r, slices.DeleteFunc(s.List("/schedules"), func(schedule web.Object) bool {
		return view != "All" && schedule["properties"].(web.Object)["isEnabled"] != (view == "EnabledOnly")
	}))
}
