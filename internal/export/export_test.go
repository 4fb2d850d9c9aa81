package export_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"synapsekernel/internal/export"
	"synapsekernel/internal/pool/provider"
	"synapsekernel/internal/pool/provider/local"
	"synapsekernel/internal/testing/notebooktest"
	"synapsekernel/internal/testing/pooltest"
)

func newOptions(t *testing.T, text string) export.Options {
	t.Helper()
	pooltest.SetConfig(t, "")
	options := export.Options{Notebook: notebooktest.Write(t, text), OutputDirectory: t.TempDir()}
	config, err := provider.Table{local.Type}.LoadConfig()
	if err != nil {
		t.Fatal(err)
	}
	options.Pools, options.Python = config, notebooktest.FindPython()
	return options
}

func TestBuildStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := export.Build(ctx, newOptions(t, "---\nspark")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// Allocated bytes stand for time here, because they do not depend on the machine's load.
func TestBuildIsLinear(t *testing.T) {
	const cells = "---\ndef f%[2]d(): return f%[1]d()\nv = f%[2]d()\np%[2]d = p%[1]d\n" +
		"---\n%%%%synapse -i v,p%[2]d\nif v: q = p%[2]d\nspark.read.csv(q).write.csv('out/%[2]d')\n"
	measureAllocation := func(count int) float64 {
		var text strings.Builder
		text.WriteString("---\nf0, p0 = int, 'in.csv'\n")
		for i := range count {
			fmt.Fprintf(&text, cells, i, i+1)
		}
		options := newOptions(t, text.String())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := export.Build(t.Context(), options); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if ratio := measureAllocation(800) / measureAllocation(200); ratio > 5 {
		t.Errorf("4 times the cells allocate %.1f times the bytes", ratio)
	}
}
