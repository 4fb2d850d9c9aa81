package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"synapsekernel/internal/testing/notebooktest"
)

var updateExports = flag.Bool("update-exports", false, "rewrite the expected output in testdata/export")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"synapse-kernel": main}) }

// In these scripts, each .ipynb file is in the text form of notebooktest.Encode.
func TestExportCommand(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/export", UpdateScripts: *updateExports, Setup: prepareExportScript,
	})
}

func prepareExportScript(env *testscript.Env) error {
	env.Setenv("SYNAPSE_KERNEL_CONFIG", filepath.Join(env.WorkDir, "config.toml"))
	env.Setenv("PYTHON", notebooktest.FindPython())
	paths, err := filepath.Glob(filepath.Join(env.WorkDir, "*.ipynb"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, notebooktest.Encode(string(text)), 0o600); err != nil {
			return err
		}
	}
	return nil
}
