// Package locator identifies an Azure ML workspace from flags and config files. It calls no service.
package locator

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"synapsekernel/internal/textfile"
)

// ErrNoWorkspace means that no flag, pool entry or config.json names a workspace.
var ErrNoWorkspace = errors.New("no Azure ML workspace is named. Give its subscription, resource group and name " +
	"(-s, -r and -w), or put its config.json, from Azure ML studio, in this directory or a parent directory")

var (
	idPattern = regexp.MustCompile(`(?i)^/subscriptions/([^/]+)/resourceGroups/([^/]+)` +
		`/providers/Microsoft\.MachineLearningServices/workspaces/([^/]+)`)
	workspaceKeyPattern = regexp.MustCompile(`(?i)"(subscription_id|workspace_name)"`)
)

// Workspace selects a workspace: by its three names, else by ConfigFile, else by the config.json that
// Azure ML's SDK would find. The JSON keys are part of the session and job record formats.
type Workspace struct {
	Subscription  string `json:"subscription_id,omitempty"`
	ResourceGroup string `json:"resource_group,omitempty"`
	Name          string `json:"workspace_name,omitempty"`
	ConfigFile    string `json:"config_file,omitempty"`
}

// AddFlags defines -s, -r, -w and -f. It accepts azureml-synapse's --subscription-id and az's --subscription.
func (w *Workspace) AddFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&w.Subscription, "subscription-id", "s", "", "the Azure ML workspace's subscription `ID`")
	flags.StringVarP(&w.ResourceGroup, "resource-group", "r", "", "the workspace's resource `GROUP`")
	flags.StringVarP(&w.Name, "workspace-name", "w", "", "the workspace's `NAME`")
	flags.StringVarP(&w.ConfigFile, "config-file", "f", "", "a config.json `FILE` that names the workspace")
	normalize := flags.GetNormalizeFunc()
	flags.SetNormalizeFunc(func(flags *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "subscription" {
			name = "subscription-id"
		}
		return normalize(flags, name)
	})
}

// ParseID returns the workspace that contains an Azure resource ID.
func ParseID(id string) (Workspace, bool) {
	match := idPattern.FindStringSubmatch(id)
	if match == nil {
		return Workspace{}, false
	}
	return Workspace{Subscription: match[1], ResourceGroup: match[2], Name: match[3]}, true
}

func (w Workspace) ID() string {
	return "/subscriptions/" + w.Subscription + "/resourceGroups/" + w.ResourceGroup +
		"/providers/Microsoft.MachineLearningServices/workspaces/" + w.Name
}

// Locate returns a Workspace that has the three names and no ConfigFile.
func (w Workspace) Locate() (Workspace, error) {
	if w.Subscription != "" || w.ResourceGroup != "" || w.Name != "" {
		missing := w.listMissing("the subscription (-s)", "the resource group (-r)", "the workspace's name (-w)")
		if missing != "" {
			return w, fmt.Errorf("an Azure ML workspace takes three names; also give %s", missing)
		}
		w.ConfigFile = ""
		return w, nil
	}
	if w.ConfigFile != "" {
		if info, err := os.Stat(w.ConfigFile); err != nil || !info.IsDir() {
			return readConfigFile(w.ConfigFile)
		}
	}
	directory, err := filepath.Abs(w.ConfigFile)
	if err != nil {
		return w, err
	}
	return searchConfigFiles(directory)
}

// listMissing joins the labels of the empty names. labels are in field order.
func (w Workspace) listMissing(labels ...string) string {
	var missing []string
	for index, value := range []string{w.Subscription, w.ResourceGroup, w.Name} {
		if value == "" {
			missing = append(missing, labels[index])
		}
	}
	return strings.Join(missing, " and ")
}

// invalidFileError marks a file that has a workspace's keys, so is not another tool's config.json, and is invalid.
type invalidFileError struct{ error }

// searchConfigFiles uses the search order of Azure ML's SDK.
func searchConfigFiles(start string) (Workspace, error) {
	errs := []error{ErrNoWorkspace}
	for _, subdirectory := range []string{".azureml", "aml_config", ""} {
		for _, name := range []string{"config.json", "project.json"} {
			for directory, child := start, ""; directory != child; {
				workspace, err := readConfigFile(filepath.Join(directory, subdirectory, name))
				// Skipping an invalid file could select a different workspace.
				if _, isInvalid := errors.AsType[invalidFileError](err); err == nil || isInvalid {
					return workspace, err
				}
				if !errors.Is(err, os.ErrNotExist) {
					errs = append(errs, err)
				}
				directory, child = filepath.Dir(directory), directory
			}
		}
	}
	return Workspace{}, errors.Join(errs...)
}

func readConfigFile(path string) (Workspace, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Workspace{}, fmt.Errorf("reading the workspace's config file: %w", err)
	}
	var file struct {
		Workspace
		Scope string
	}
	err = json.Unmarshal(text, &file)
	workspace, hasScope := ParseID(file.Scope)
	if !hasScope {
		workspace.Subscription = strings.TrimSpace(file.Subscription)
		workspace.ResourceGroup, workspace.Name = strings.TrimSpace(file.ResourceGroup), strings.TrimSpace(file.Name)
	}
	if err != nil {
		err = fmt.Errorf("%s is not valid JSON: %w", path, err)
	} else if missing := workspace.listMissing("subscription_id", "resource_group", "workspace_name"); missing != "" {
		err = fmt.Errorf("%s lacks %s", path, missing)
	}
	if err != nil && workspaceKeyPattern.Match(text) {
		err = invalidFileError{err}
	}
	return workspace, err
}
