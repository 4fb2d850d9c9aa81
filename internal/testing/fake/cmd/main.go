// Command fake-services serves one fake on loopback until its standard input closes. See docs/testing.md.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/proc"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("fake-services: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var options environment.Options
	settings := environment.NewSettingsStore()
	options.AddFlags(pflag.CommandLine)
	pflag.CommandLine.AddFlagSet(settings.Flags)
	pflag.Parse()
	addService, found := kinds[pflag.Arg(0)]
	if !found || pflag.NArg() != 1 {
		return fmt.Errorf("usage: fake-services KIND [flags], where KIND is one of %v\n%s",
			slices.Sorted(maps.Keys(kinds)), pflag.CommandLine.FlagUsages())
	}

	// SIGPIPE must not terminate this process before it has killed its children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // EOF and a read error both mean that the test has exited.
		stop()
	}()
	dir, err := os.MkdirTemp("", "fake-services-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer proc.KillAll()

	env, err := environment.New(dir, options, settings)
	if err != nil {
		return err
	}
	if err := addService(env); err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(env.Handshake); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
