package sagemaker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"synapsekernel/internal/testing/fake/spark"
)

// container emulates smspark-submit of the managed image. The directory root replaces the container's /.
type container struct {
	root  string
	spark *spark.Installation
}

// mapPaths rewrites the container paths in text to paths under c.root.
func (c container) mapPaths(text string) string {
	return strings.ReplaceAll(text, "/opt/ml/", c.root+"/opt/ml/")
}

func (c container) buildCommand(arguments []string) (*exec.Cmd, error) {
	if len(arguments) == 0 || arguments[0] != "smspark-submit" {
		return nil, errors.New("the entry point is not smspark-submit")
	}
	var options []string
	conf := map[string]string{}
	arguments = arguments[1:]
	for ; len(arguments) > 1 && strings.HasPrefix(arguments[0], "-"); arguments = arguments[2:] {
		switch option, value := arguments[0], c.mapPaths(arguments[1]); option {
		case "--class":
			options = append(options, option, value)
		case "--py-files", "--jars", "--files":
			files, err := expandFileList(value)
			if err != nil {
				return nil, err
			}
			options = append(options, option, files)
		case "--local-spark-event-logs-dir":
			conf["spark.eventLog.enabled"], conf["spark.eventLog.dir"] = "true", value
			if err := os.MkdirAll(value, 0o700); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("Couldn't parse input.: no such option: %s", option)
		}
	}
	if len(arguments) == 0 {
		return nil, errors.New("Couldn't parse input.: missing parameter: app")
	}
	command := c.spark.Submit(conf, slices.Concat(options, []string{c.mapPaths(arguments[0])}, arguments[1:])...)
	confDir, err := c.writeConfiguration(command.Env)
	command.Dir, command.Env = c.root, append(command.Env, "SPARK_CONF_DIR="+confDir)
	return command, err
}

// expandFileList replaces each directory in list with the files directly inside it. As in the container, the first item
// determines the scheme: a list that starts with an S3 URI is unchanged, and any other must contain only paths.
func expandFileList(list string) (string, error) {
	if strings.HasPrefix(list, "s3://") || strings.HasPrefix(list, "s3a://") {
		return list, nil
	}
	var files []string
	for item := range strings.SplitSeq(list, ",") {
		info, err := os.Stat(item)
		if err != nil || !filepath.IsAbs(item) {
			return "", fmt.Errorf("file path %s does not exist", item)
		}
		if !info.IsDir() {
			files = append(files, item)
		}
		children, _ := os.ReadDir(item) // This fails for a regular file, which has no children.
		for _, child := range children {
			if !child.IsDir() {
				files = append(files, filepath.Join(item, child.Name()))
			}
		}
	}
	if len(files) == 0 {
		return "", fmt.Errorf("Found zero files in %s", list)
	}
	return strings.Join(files, ","), nil
}
