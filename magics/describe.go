package magics

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/notebook"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/render"
	"synapsekernel/session"
)

// showSessionCard replaces the status with a summary. Export reads its metadata from the saved notebook.
func (in *invocation) showSessionCard(info session.Info, state string) {
	driver := info.Driver
	metadata, _ := json.Marshal(notebook.Session{
		SparkVersion: driver.SparkVersion, TimeZone: driver.TimeZone, ANSI: &driver.ANSI,
		PoolType: info.Pool.Type,
	})
	in.status.replace(protocol.DisplayEvent{
		Data:     render.DrawCard("Session "+info.Name+" "+state, listCardFields(info)),
		Metadata: protocol.Bundle{"synapse_kernel": metadata},
	})
	if driver.ThreadError != "" {
		in.warnf("This pool's shell cannot run cells on a thread (%s), so they run as plain statements: "+
			"output appears when a cell ends, there is no progress, "+
			"and an interrupt cancels Spark jobs but not Python code.", driver.ThreadError)
	}
	if info.IdleTimeout > 0 && !driver.IdleTimeoutEnforced {
		in.warnf("On this pool the idle timeout applies only while this kernel runs. " +
			"After that, the pool's own timeout ends the session.")
	}
}

func listCardFields(info session.Info) []render.Field {
	var stopConditions []string
	if info.IdleTimeout > 0 {
		stopConditions = []string{fmt.Sprintf("after %.4g min with no cell running", info.IdleTimeout.Minutes())}
	}
	if !info.OutlivesKernel {
		stopConditions = append(stopConditions, "with the kernel")
	}
	if timeout := info.PoolIdleTimeout; timeout > 0 && timeout < info.IdleTimeout {
		stopConditions = append(stopConditions,
			fmt.Sprintf("by the server's own timeout, after %.4g min with no kernel attached", timeout.Minutes()))
	}
	fields := []render.Field{
		{Label: "Pool", Value: info.Pool.Name},
		{Label: "Spark", Value: info.Driver.SparkVersion},
		{Label: "Python", Value: info.Driver.PythonVersion},
		{Label: "Time zone", Value: info.Driver.TimeZone},
		{Label: "Stops", Value: strings.Join(stopConditions, ", or ")},
	}
	if link := getSparkUIURL(info); link != "" {
		fields = append(fields, render.Field{Label: "Spark UI", Value: info.Driver.ApplicationID, Link: link})
	}
	if info.Remote.Link != "" {
		fields = append(fields, render.Field{Label: "Job", Value: info.Remote.ID, Link: info.Remote.Link})
	}
	return fields
}

func getSparkUIURL(info session.Info) string {
	if info.Pool.Capabilities.DriverUI {
		return cmp.Or(info.Remote.SparkUIURL, info.Driver.UIURL)
	}
	return info.Remote.SparkUIURL
}

// showMetadata displays the resolved settings. The JSON has all of azureml-synapse's keys.
func (in *invocation) showMetadata(ctx context.Context, _ cell.Command) error {
	current, err := in.requireSession(ctx)
	if err == nil {
		err = current.Check(ctx)
	}
	if err != nil {
		return err
	}
	info, state := current.Info(), "idle"
	if info.State == session.Busy {
		state = "busy"
	}
	var id any = info.Remote.ID
	if number, err := strconv.Atoi(info.Remote.ID); err == nil {
		id = number
	}
	in.mutex.Lock()
	startTimeout := in.startTimeout
	in.mutex.Unlock()
	settings, resources, workspace := info.Settings, info.Settings.Resources, info.Pool.Ref().Workspace
	conf, fields := map[string]string{}, listCardFields(info)
	for _, key := range slices.Sorted(maps.Keys(settings.Conf)) {
		conf[key] = settings.Conf[key]
		fields = append(fields, render.Field{Label: key, Value: conf[key]})
	}
	text, err := json.MarshalIndent(map[string]any{
		"application_id": info.Driver.ApplicationID, "application_name": info.RemoteName, "application_state": state,
		"application_url": nilIfZero(cmp.Or(info.Remote.Link, info.Remote.DriverLogURL)),
		"driver_cores":    nilIfZero(resources.DriverCores), "driver_memory": nilIfZero(resources.DriverMemory),
		"executor_cores": nilIfZero(resources.ExecutorCores), "executor_memory": nilIfZero(resources.ExecutorMemory),
		"num_executors": nilIfZero(resources.NumExecutors), "environment_name": nilIfZero(settings.Environment),
		"environment_version": nilIfZero(settings.EnvironmentVersion), "workspace_name": nilIfZero(workspace.Name),
		"subscription_id": nilIfZero(workspace.Subscription), "resource_group": nilIfZero(workspace.ResourceGroup),
		"session_id": id, "session_name": info.Name, "synapse_session_guid": info.RemoteName,
		"spark_conf": conf, "spark_ui_url": nilIfZero(getSparkUIURL(info)), "spark_version": info.Driver.SparkVersion,
		"start_timeout_seconds": nilIfZero(startTimeout / time.Second), "time_zone": info.Driver.TimeZone,
		"timeout_minutes": nilIfZero(info.IdleTimeout.Minutes()), "pool": info.Pool.Name, "pool_type": info.Pool.Type,
	}, "", "    ")
	card := render.DrawCard("Session "+info.Name+" is "+state, fields)
	maps.Copy(card, render.DrawText(string(text)))
	in.notebook.Emit(protocol.DisplayEvent{Data: card})
	return err
}

func nilIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func (in *invocation) listPools(ctx context.Context, command cell.Command) error {
	listings, err := in.options.Pools.List(ctx, command.Settings.Selection())
	if len(listings) > 0 {
		in.notebook.Emit(protocol.DisplayEvent{Data: render.DrawRows(render.FormatPoolRows(listings))})
	}
	return err
}

func (in *invocation) manageSessions(ctx context.Context, command cell.Command) error {
	if len(command.Args) > 0 {
		return in.stopByName(ctx, command.Args[1])
	}
	listings, err := in.options.Sessions.List(ctx)
	// Only persistent sessions are recorded.
	current := in.getSession()
	if current != nil && !current.Info().Pool.Capabilities.Persistent && current.Check(ctx) == nil {
		listings = append(listings, current.Listing())
	}
	if len(listings) == 0 {
		in.printf("%s", render.NoSessions)
	} else {
		in.notebook.Emit(protocol.DisplayEvent{Data: render.DrawRows(render.FormatSessionRows(listings))})
	}
	return err
}

// showLog also works for a session that is lost.
func (in *invocation) showLog(ctx context.Context, _ cell.Command) error {
	current := in.getSession()
	if current == nil {
		return errNoSession
	}
	text, err := current.ReadLog(ctx)
	if err == nil {
		in.printf("%s", cmp.Or(strings.TrimRight(text, "\n"), "The driver's log is empty."))
	}
	return err
}

func (in *invocation) showHelp(ctx context.Context, command cell.Command) error {
	if len(command.Args) == 0 {
		in.printf("%s", cell.FormatOverview())
		return nil
	}
	if verb := cell.LineVerb(command.Args[0]); verb == cell.Export || verb == cell.Job {
		return in.runCommandLine(ctx, cell.Command{Verb: verb, Args: []string{"--help"}})
	}
	text, err := cell.FormatHelp(command.Args[0])
	if err != nil {
		return usageError{err}
	}
	in.printf("%s", text)
	return nil
}

func (in *invocation) ignoreCommand(_ context.Context, command cell.Command) error {
	in.printf("%%synapse %s is azureml-synapse's, and has no effect: this kernel sends no telemetry.", command.Verb)
	return nil
}
