// Package spark sets up the real PySpark on which every fake runs its code.
package spark

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Master is the Spark master URL of every fake.
const Master = "local[2]"

// Installation is a PySpark installation with the defaults of a pool.
type Installation struct {
	Python, Home string
	// Dir is the working directory of drivers. As on a cluster, it differs from the user's.
	Dir string
	// Env is the complete environment of a Spark process.
	Env []string
}

// Find locates the PySpark of an interpreter. Its processes get conf as defaults and env as extra variables.
func Find(python, dir string, conf, env map[string]string) (*Installation, error) {
	const locate = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])"
	home, err := exec.Command(python, "-c", locate).Output()
	if err != nil {
		return nil, fmt.Errorf("%s has no PySpark (`make test` installs it): %w", python, err)
	}
	installation := &Installation{
		Python: python,
		Home:   strings.TrimSpace(string(home)),
		Dir:    filepath.Join(dir, "driver"),
	}
	confDir, tempDir := filepath.Join(dir, "spark-conf"), filepath.Join(dir, "scratch")
	for _, directory := range []string{installation.Dir, confDir, tempDir} {
		if err := os.MkdirAll(directory, 0o700); err != nil {
			return nil, err
		}
	}

	defaults := map[string]string{
		"spark.driver.host": "127.0.0.1",
		// A class archive is used only if the class path begins as it did when the archive was made.
		"spark.driver.extraClassPath": filepath.Join(installation.Home, "jars", "*"),
	}
	maps.Copy(defaults, conf)
	if err := WriteProperties(filepath.Join(confDir, "spark-defaults.conf"), defaults); err != nil {
		return nil, err
	}

	variables := map[string]string{
		"PATH":           filepath.Dir(python) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME":           installation.Dir,
		"TMPDIR":         tempDir,
		"LANG":           "C.UTF-8",
		"SPARK_HOME":     installation.Home,
		"SPARK_CONF_DIR": confDir,
		"SPARK_LOCAL_IP": "127.0.0.1",
		"PYSPARK_PYTHON": python,
	}
	maps.Copy(variables, env)
	// A killed driver does not delete its temporary files, so they must be under dir.
	variables["JAVA_TOOL_OPTIONS"] += " -Djava.io.tmpdir=" + tempDir
	for name, value := range variables {
		installation.Env = append(installation.Env, name+"="+value)
	}
	return installation, nil
}

// Command returns a command that runs program in the directory and environment of a Spark process.
func (i *Installation) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = i.Dir, slices.Clone(i.Env)
	return cmd
}

// Submit returns a spark-submit command with conf, followed by args.
func (i *Installation) Submit(conf map[string]string, args ...string) *exec.Cmd {
	options := []string{"--master", Master}
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		options = append(options, "--conf", key+"="+conf[key])
	}
	return i.Command(filepath.Join(i.Home, "bin", "spark-submit"), append(options, args...)...)
}

// WriteProperties writes a Java properties file whose keys and values need no escapes.
func WriteProperties(path string, values map[string]string) error {
	var text strings.Builder
	for key, value := range values {
		fmt.Fprintf(&text, "%s = %s\n", key, value)
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
