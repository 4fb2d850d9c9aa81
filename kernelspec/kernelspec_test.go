package kernelspec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestInstallThenUninstall(t *testing.T) {
	dataDir := t.TempDir()
	if _, err := Install(dataDir, "old", ""); err != nil {
		t.Fatal(err)
	}
	directories, err := Install(dataDir, "/my bin/synapse-kernel", "/my env/python")
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dataDir, "kernels", "synapse-spark", "kernel.json"))
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]any
	if err := json.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	expected := map[string]any{
		"argv": []any{
			"/my bin/synapse-kernel", "kernel", "--python", "/my env/python", "--spark-first",
			"--connection-file", "{connection_file}",
		},
		"display_name":   "Synapse (Spark first)",
		"language":       "python",
		"interrupt_mode": "message",
		"metadata":       map[string]any{"debugger": true, "interpreter": map[string]any{"path": "/my env/python"}},
	}
	if diff := cmp.Diff(expected, got); diff != "" {
		t.Error(diff)
	}
	for _, expected := range [][]string{directories, nil} {
		if removed, err := Uninstall(dataDir); err != nil || !cmp.Equal(expected, removed) {
			t.Errorf("removed %q, expected %q: %v", removed, expected, err)
		}
	}
}

func TestInstallAndUninstallPreserveAnotherKernelOfTheSameName(t *testing.T) {
	dataDir := t.TempDir()
	directory := filepath.Join(dataDir, "kernels", "synapse")
	other := spec{Argv: []string{"python", "-m", "ipykernel_launcher"}, DisplayName: "My environment"}
	if err := other.write(directory); err != nil {
		t.Fatal(err)
	}
	_, installErr := Install(dataDir, "synapse-kernel", "")
	_, uninstallErr := Uninstall(dataDir)
	for _, err := range []error{installErr, uninstallErr} {
		if err == nil || !strings.Contains(err.Error(), "My environment") {
			t.Errorf("got %v, expected an error that names the kernel", err)
		}
	}
}

func TestUserDir(t *testing.T) {
	for _, test := range []struct {
		system   string
		env      map[string]string
		expected string
	}{
		{"linux", nil, "home/.local/share/jupyter"},
		{"linux", map[string]string{"XDG_DATA_HOME": "data"}, "data/jupyter"},
		{"darwin", map[string]string{"JUPYTER_PLATFORM_DIRS": "No"}, "home/Library/Jupyter"},
		{"darwin", map[string]string{"JUPYTER_PLATFORM_DIRS": "1"}, "home/Library/Application Support/Jupyter"},
		{"darwin", map[string]string{"JUPYTER_PLATFORM_DIRS": "off"}, "home/Library/Jupyter"},
		{"windows", map[string]string{"APPDATA": "roaming"}, "roaming/jupyter"},
		{"windows", map[string]string{"LOCALAPPDATA": "local", "JUPYTER_PLATFORM_DIRS": "1"}, "local/jupyter"},
	} {
		got := resolveUserDir(test.system, "home", func(name string) string { return test.env[name] })
		if filepath.ToSlash(got) != test.expected {
			t.Errorf("%s with %v: got %s, expected %s", test.system, test.env, got, test.expected)
		}
	}
}

func TestFindReportsAMissingBinary(t *testing.T) {
	dataDir := t.TempDir()
	t.Setenv("JUPYTER_PATH", dataDir)
	for binary, isValid := range map[string]bool{"synapse-kernel": true, filepath.Join(dataDir, "deleted"): false} {
		directories, err := Install(dataDir, binary, "")
		if err != nil {
			t.Fatal(err)
		}
		if found, err := Find(t.Context(), "no-such-python"); found != directories[0] || (err == nil) != isValid {
			t.Errorf("%s: got %s, %v", binary, found, err)
		}
	}
}
