package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/pool"
)

// newBackendCommand returns a command that calls run with the selected pool's back end, which must implement T.
func newBackendCommand[T any](
	use, short string, argumentCount int, run func(command *cobra.Command, backend T, args []string) error,
) *cobra.Command {
	var selection pool.Selection
	command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(argumentCount)}
	command.RunE = func(_ *cobra.Command, args []string) error {
		selection.Name = cmp.Or(selection.Name, pool.ServerlessName)
		target, err := providers.Find(selection)
		if err != nil {
			return err
		}
		backend, err := providers.NewJobBackend(target)
		if err != nil {
			return err
		}
		typedBackend, isSupported := backend.(T)
		if !isSupported {
			return fmt.Errorf("only Azure ML supports schedules and components, and pool %s is not on it", target.Name)
		}
		return run(command, typedBackend, args)
	}
	addPoolFlags(command, &selection)
	return command
}

// createSchedule returns the job.Schedule, or nil with an error.
func createSchedule(ctx context.Context, scheduler job.Scheduler, run job.Run) (any, error) {
	schedule, err := scheduler.CreateSchedule(ctx, run)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(run.Messages, "It runs at %s until you disable it: synapse-kernel job schedule disable %s\n",
		schedule.Trigger, schedule.Name)
	return schedule, nil
}

func newJobScheduleCommand() *cobra.Command {
	const short = "List, disable and enable Azure ML schedules; `job run schedule.yaml` creates one"
	return newCommandGroup("schedule", short,
		newScheduleListCommand(), newScheduleToggleCommand("disable", false), newScheduleToggleCommand("enable", true))
}

func newScheduleListCommand() *cobra.Command {
	var asJSON bool
	command := newBackendCommand("list", "List the workspace's schedules", 0,
		func(command *cobra.Command, scheduler job.Scheduler, _ []string) error {
			schedules, err := scheduler.ListSchedules(withNotices(command))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command.OutOrStdout(), schedules)
			}
			rows := [][]string{{"NAME", "TRIGGER", "ENABLED"}}
			for _, schedule := range schedules {
				rows = append(rows, []string{schedule.Name, schedule.Trigger, strconv.FormatBool(schedule.Enabled)})
			}
			return printTable(command.OutOrStdout(), rows)
		})
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func newScheduleToggleCommand(verb string, enabled bool) *cobra.Command {
	return newBackendCommand(verb+" NAME", "Mark a schedule as "+verb+"d", 1,
		func(command *cobra.Command, scheduler job.Scheduler, args []string) error {
			err := scheduler.SetScheduleEnabled(withNotices(command), args[0], enabled)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Schedule %s is %sd.\n", args[0], verb)
			}
			return err
		})
}

func newJobRegisterCommand() *cobra.Command {
	const short = "Register a component in the Azure ML workspace, and print the reference for pipelines"
	register := func(command *cobra.Command, registrar job.Registrar, args []string) error {
		file, err := spec.Load(args[0])
		if err != nil {
			return err
		}
		if file.Component == nil {
			return fmt.Errorf("%s is not a component, which has a version or a component's $schema", args[0])
		}
		run := job.Run{Name: file.Component.Name, File: file, Messages: command.ErrOrStderr()}
		reference, err := registrar.RegisterComponent(withNotices(command), run)
		if err == nil {
			fmt.Fprintln(command.OutOrStdout(), reference)
		}
		return err
	}
	return newBackendCommand("register FILE", short, 1, register)
}
