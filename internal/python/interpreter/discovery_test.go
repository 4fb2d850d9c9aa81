package interpreter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindPythonPrecedence(t *testing.T) {
	directory := t.TempDir()
	for _, name := range []string{"python3", "recorded", "variable", "flag"} {
		if err := os.WriteFile(filepath.Join(directory, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, variable := range []string{"PATH", "HOME", "XDG_STATE_HOME"} {
		t.Setenv(variable, directory)
	}
	t.Setenv(PythonVariable, "")
	assertPython := func(flag, expected string) {
		t.Helper()
		if actual, err := FindPython(flag); actual != filepath.Join(directory, expected) {
			t.Errorf("FindPython(%q) = %q, %v; expected %s", flag, actual, err, expected)
		}
	}

	assertPython("", "python3")
	if err := SaveInstallRecord(filepath.Join(directory, "recorded")); err != nil {
		t.Fatal(err)
	}
	assertPython("", "recorded")
	t.Setenv(PythonVariable, "variable")
	assertPython("", "variable")
	assertPython("flag", "flag")

	t.Setenv(PythonVariable, "")
	if err := DeleteInstallRecord(); err != nil {
		t.Fatal(err)
	}
	assertPython("", "python3")
	if _, err := FindPython("missing"); err == nil || !strings.Contains(err.Error(), "missing cannot be run") {
		t.Errorf("a missing interpreter returned %v", err)
	}
}
