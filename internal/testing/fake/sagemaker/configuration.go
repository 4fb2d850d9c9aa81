package sagemaker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type classification struct {
	Classification string
	Properties     map[string]string
	Configurations []classification
}

// ignoredClassifications are valid, but have no effect without YARN and Hive.
var ignoredClassifications = []string{
	"hadoop-env", "hadoop-log4j", "hive-env", "hive-log4j", "hive-exec-log4j", "hive-site",
	"spark-log4j", "spark-hive-site", "spark-metrics", "yarn-env", "yarn-site",
}

// writeConfiguration creates the job's conf directory: the pool's defaults, followed by the properties of
// configuration.json. As in the container, values are not escaped.
func (c container) writeConfiguration(env []string) (string, error) {
	directory := filepath.Join(c.root, "conf")
	for _, variable := range env {
		if defaults, ok := strings.CutPrefix(variable, "SPARK_CONF_DIR="); ok {
			if err := os.CopyFS(directory, os.DirFS(defaults)); err != nil {
				return "", err
			}
		}
	}
	classifications, err := c.readConfiguration()
	if err != nil {
		return "", err
	}
	added := map[string]string{}
	appendProperties := func(file, format string, properties map[string]string) {
		for key, value := range properties {
			added[file] += fmt.Sprintf(format, key, c.mapPaths(value))
		}
	}
	for _, item := range classifications {
		switch name := item.Classification; {
		case item.Properties == nil:
			return "", errors.New("KeyError: 'Properties'")
		case strings.Contains(name, "env") &&
			(len(item.Configurations) == 0 || item.Configurations[0].Classification != "export"):
			return "", errors.New("'env' classifications require an 'export' sub-configuration")
		case name == "spark-defaults":
			appendProperties("spark-defaults.conf", "%s %s\n", item.Properties)
		case name == "spark-env":
			appendProperties("spark-env.sh", "export %s=%s\n", item.Configurations[0].Properties)
		case name == "core-site":
			appendProperties("core-site.xml", "<property><name>%s</name><value>%s</value></property>", item.Properties)
		case !slices.Contains(ignoredClassifications, name):
			return "", fmt.Errorf("Invalid classification: %s", name)
		}
	}
	added["core-site.xml"] = "<configuration>" + added["core-site.xml"] + "</configuration>"
	for name, text := range added {
		file := filepath.Join(directory, name)
		existing, _ := os.ReadFile(file) // Only spark-defaults.conf exists at this point.
		err = errors.Join(err, os.WriteFile(file, append(existing, text...), 0o600))
	}
	return directory, err
}

func (c container) readConfiguration() (classifications []classification, err error) {
	text, err := os.ReadFile(c.mapPaths("/opt/ml/processing/input/conf/configuration.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if bytes.HasPrefix(text, []byte("{")) {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return classifications, errors.Join(err, json.Unmarshal(text, &classifications))
}
