// Package pooltest holds the fixtures that the tests of pools and providers share.
package pooltest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"synapsekernel/internal/pool"
)

// Secret must not appear in any error that AssertError checks.
const Secret = "hunter2"

// SetConfig creates an empty home directory with this config file, makes it the working directory, and returns it.
// It also removes all cloud credentials from the environment.
func SetConfig(t *testing.T, text string) string {
	home := t.TempDir()
	t.Chdir(home)
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "XDG_CONFIG_HOME": home, "AppData": home,
		"SYNAPSE_KERNEL_CONFIG":   filepath.Join(home, "config.toml"),
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		prefix, _, _ := strings.Cut(name, "_")
		isToolSetting := prefix == "AZURE" || prefix == "AZUREML" || prefix == "AWS" || prefix == "SPARKMAGIC"
		if isToolSetting && name != "AZURE_TOKEN_CREDENTIALS" && name != "AWS_EC2_METADATA_DISABLED" {
			t.Setenv(name, "")
		}
	}
	WriteFile(t, "config.toml", text)
	return home
}

// WriteFile creates a file and its parent directories.
func WriteFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// Find returns the named pool from the current config file, whose entries may have the given types.
func Find(t *testing.T, types []pool.Type, name string) *pool.Pool {
	t.Helper()
	config, err := pool.LoadConfig(types)
	if err != nil {
		t.Fatal(err)
	}
	target, err := config.Find(pool.Selection{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return target
}

// AssertError checks that err contains expected and does not contain Secret.
func AssertError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), Secret) {
		t.Errorf("got error %v, expected one with %q and no secret", err, expected)
	}
}

// AssertConfigErrors loads each config file in cases, and checks that the error contains the case's value.
func AssertConfigErrors(t *testing.T, types []pool.Type, cases map[string]string) {
	t.Helper()
	SetConfig(t, "")
	for text, expected := range cases {
		WriteFile(t, "config.toml", text)
		_, err := pool.LoadConfig(types)
		AssertError(t, err, expected)
	}
}
