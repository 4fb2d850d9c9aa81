// Package fakejob provides job files, a scripted Spark and minimal job services, for Go tests that start no JVM.
// The services run nothing: a test sets each job's state and log.
package fakejob

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"synapsekernel/internal/job/spec"
)

// JobYAML is a minimal job file. WriteFiles creates its entry file.
const JobYAML = "type: spark\ncode: src\nentry: {file: main.py}\n"

// Check stops the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// AssertContains checks that actual, a string or an error, contains each of the expected fragments.
func AssertContains(t testing.TB, actual any, expected ...string) {
	t.Helper()
	text, _ := actual.(string)
	if err, isError := actual.(error); isError {
		text = err.Error()
	}
	for _, fragment := range expected {
		if !strings.Contains(text, fragment) {
			t.Errorf("expected %q in: %v", fragment, actual)
		}
	}
}

// ToJSON returns value as compact JSON, with the keys of maps sorted.
func ToJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	Check(t, err)
	return string(text)
}

// NormalizeJSON returns text in the format of ToJSON.
func NormalizeJSON(t testing.TB, text string) string {
	t.Helper()
	var value any
	Check(t, json.Unmarshal([]byte(text), &value))
	return ToJSON(t, value)
}

// IsolateUser gives the test an empty home directory and config file, and fake cloud credentials.
// It returns the path of the config file.
func IsolateUser(t testing.TB) string {
	home := t.TempDir()
	configPath := filepath.Join(home, "config.toml")
	Check(t, os.WriteFile(configPath, nil, 0o600))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"AWS_", "AZURE", "SPARK", "SYNAPSE_KERNEL_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "") // Registers the restore.
				Check(t, os.Unsetenv(name))
			}
		}
	}
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "XDG_CONFIG_HOME": home, "AppData": home,
		"SYNAPSE_KERNEL_CONFIG": configPath,
		"AWS_ACCESS_KEY_ID":     "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential", "AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client",
		"AZURE_CLIENT_SECRET": "client-secret",
	} {
		t.Setenv(name, value)
	}
	return configPath
}

// WriteFiles creates a directory with src/main.py and files, which are alternating names and contents.
func WriteFiles(t testing.TB, files ...string) string {
	t.Helper()
	directory := t.TempDir()
	files = append([]string{"src/main.py", ""}, files...)
	for index := 0; index < len(files); index += 2 {
		path := filepath.Join(directory, files[index])
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, []byte(files[index+1]), 0o700))
	}
	return directory
}

// LoadFile loads jobYAML from a directory that WriteFiles creates with otherFiles.
func LoadFile(t testing.TB, jobYAML string, otherFiles ...string) *spec.File {
	t.Helper()
	file, err := spec.Load(filepath.Join(WriteFiles(t, append(otherFiles, "job.yaml", jobYAML)...), "job.yaml"))
	Check(t, err)
	return file
}

// LoadStep returns the one step of a standalone job. An output with no path is at /default.
func LoadStep(t testing.TB, jobYAML string, otherFiles ...string) spec.Step {
	t.Helper()
	steps, err := LoadFile(t, jobYAML, otherFiles...).ResolveSteps(func(string, string) string { return "/default" })
	Check(t, err)
	return steps[0]
}

// InstallSpark makes the local Spark one whose spark-submit and spark-class run a shell script.
func InstallSpark(t testing.TB, script string) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripted Spark needs a POSIX shell")
	}
	home := WriteFiles(t, "jars/spark-core_2.13-4.2.0.jar", "",
		"bin/java", "#!/bin/sh\necho 'openjdk full version \"21.0.1\"'",
		"bin/spark-submit", "#!/bin/sh\n"+script, "bin/spark-class", "#!/bin/sh\n"+script,
		"python", "#!/bin/sh\nprintf %s \"$JAVA_HOME\"")
	t.Setenv("JAVA_HOME", home)
	t.Setenv("SYNAPSE_KERNEL_PYTHON", filepath.Join(home, "python"))
}
