package main

import (
	"errors"

	"github.com/spf13/cobra"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/render"
)

func newPoolsCommand() *cobra.Command {
	var selection pool.Selection
	var asJSON bool
	command := &cobra.Command{Use: "pools", Short: "List the pools that -c can name", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error {
		listings, err := providers.List(withNotices(command), selection)
		if listings == nil {
			return err
		}
		if asJSON {
			return errors.Join(err, printJSON(command.OutOrStdout(), listings))
		}
		return errors.Join(err, printTable(command.OutOrStdout(), render.FormatPoolRows(listings)))
	}
	selection.Workspace.AddFlags(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
