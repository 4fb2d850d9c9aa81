package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"synapsekernel/internal/render"
	"synapsekernel/internal/sessionstore"
	"synapsekernel/session"
)

// watchdogFlag makes `sessions stop` wait until its standard input is closed.
const watchdogFlag = "when-input-ends"

func newSessionManager() (session.Manager, error) {
	store, storeErr := sessionstore.DefaultStore()
	executable, err := os.Executable()
	watchdog := []string{executable, "sessions", "stop", "--" + watchdogFlag}
	return session.Manager{Store: store, Providers: providers, WatchdogCommand: watchdog}, errors.Join(storeErr, err)
}

func newSessionsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "sessions",
		Short: "List your sessions that are still running on a pool",
		Args:  cobra.NoArgs,
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		manager, err := newSessionManager()
		if err != nil {
			return err
		}
		listings, err := manager.List(withNotices(command))
		if asJSON {
			return errors.Join(err, printJSON(command.OutOrStdout(), listings))
		}
		if len(listings) == 0 {
			fmt.Fprintln(command.OutOrStdout(), render.NoSessions)
			return err
		}
		return errors.Join(err, printTable(command.OutOrStdout(), render.FormatSessionRows(listings)))
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.AddCommand(newStopCommand())
	return command
}

func newStopCommand() *cobra.Command {
	var isWatchdog bool
	command := &cobra.Command{Use: "stop NAME", Short: "Stop a session", Args: cobra.ExactArgs(1)}
	command.RunE = func(command *cobra.Command, args []string) error {
		manager, err := newSessionManager()
		if err != nil {
			return err
		}
		ctx := withNotices(command)
		if isWatchdog {
			_, _ = io.Copy(io.Discard, command.InOrStdin())
			// With no notice listener, interactive authentication fails instead of waiting.
			ctx = command.Context()
		}
		info, err := manager.StopByName(ctx, args[0])
		if err == nil {
			message := render.DescribeStop(info.Name, info.Pool.Name, info.StopUnconfirmed, info.IdleTimeout)
			fmt.Fprintln(command.OutOrStdout(), message)
		}
		return err
	}
	command.Flags().BoolVar(&isWatchdog, watchdogFlag, false, "")
	command.Flag(watchdogFlag).Hidden = true
	return command
}
