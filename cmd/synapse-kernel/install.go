package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"synapsekernel/internal/python/interpreter"
	"synapsekernel/kernel"
	"synapsekernel/kernelspec"
)

// specLocation holds the flags of install and uninstall that select the kernelspec directory.
type specLocation struct {
	sysPrefix      bool
	prefix, python string
}

func (l *specLocation) addFlags(command *cobra.Command, pythonHelp string) {
	flags := command.Flags()
	flags.Bool("user", false, "in the user's Jupyter directory (the default)")
	flags.BoolVar(&l.sysPrefix, "sys-prefix", false, "in the Python's own environment")
	flags.StringVar(&l.prefix, "prefix", "", "in `DIR`/share/jupyter")
	flags.StringVar(&l.python, "python", "", pythonHelp)
	_ = command.MarkFlagDirname("prefix")
	command.MarkFlagsMutuallyExclusive("user", "sys-prefix", "prefix")
}

func (l *specLocation) getDataDirectory(ctx context.Context) (string, error) {
	switch {
	case l.prefix != "":
		return filepath.Abs(kernelspec.PrefixDir(l.prefix))
	case l.sysPrefix:
		python, err := interpreter.FindPython(l.python)
		if err != nil {
			return "", err
		}
		return kernelspec.EnvironmentDir(ctx, python)
	}
	return kernelspec.UserDir()
}

func newInstallCommand() *cobra.Command {
	var location specLocation
	command := &cobra.Command{
		Use:   "install",
		Short: "Register the kernels synapse and synapse-spark with Jupyter",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return runInstall(command, location) },
	}
	location.addFlags(command, pythonFlagHelp)
	return command
}

func runInstall(command *cobra.Command, location specLocation) error {
	python, err := interpreter.DiscoverPython(location.python)
	if err != nil {
		return err
	}
	location.python = python
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	dataDirectory, err := location.getDataDirectory(command.Context())
	if err != nil {
		return err
	}
	directories, err := kernelspec.Install(dataDirectory, binary, python)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; choose another directory with --user or --prefix", err)
	}
	if err != nil {
		return err
	}
	for _, directory := range directories {
		fmt.Fprintln(command.OutOrStdout(), "Installed", directory)
	}
	fmt.Fprintln(command.OutOrStdout(), "Local cells and the local pool run in", python)
	if err := interpreter.SaveInstallRecord(python); err != nil {
		fmt.Fprintf(command.ErrOrStderr(), "Warning: outside a notebook, set %s to that path: %v\n",
			interpreter.PythonVariable, err)
	}
	if err := kernel.Check(command.Context(), newKernelOptions(python)); err != nil {
		fmt.Fprintln(command.ErrOrStderr(), "Warning:", err)
	}
	return nil
}

func newUninstallCommand() *cobra.Command {
	var location specLocation
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the kernels from Jupyter",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return runUninstall(command, location) },
	}
	location.addFlags(command, "`PATH` of the interpreter whose environment --sys-prefix means")
	return command
}

func runUninstall(command *cobra.Command, location specLocation) error {
	dataDirectory, err := location.getDataDirectory(command.Context())
	if err != nil {
		return err
	}
	removed, err := kernelspec.Uninstall(dataDirectory)
	for _, directory := range removed {
		fmt.Fprintln(command.OutOrStdout(), "Removed", directory)
	}
	if err != nil {
		return err
	}
	if len(removed) == 0 {
		fmt.Fprintf(command.OutOrStdout(),
			"Nothing to remove in %s. `jupyter kernelspec list` shows where kernels are.\n", dataDirectory)
		return nil
	}
	return interpreter.DeleteInstallRecord()
}
