package locator

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestLocateSearchesParentDirectories(t *testing.T) {
	t.Parallel()
	formatConfig := func(name string) string {
		return "\ufeff" + `{"subscription_id": "s", "resource_group": "r", "workspace_name": " ` + name + `"}`
	}
	scope := `{"Scope": "` + Workspace{Subscription: "s", ResourceGroup: "r", Name: "scoped"}.ID() + `"}`
	for expected, files := range map[string]map[string]string{
		"parent": {"config.json": formatConfig("parent"), "start/config.json": `{"another": "tool"}`},
		"hidden": {".azureml/config.json": formatConfig("hidden"), "start/config.json": formatConfig("visible")},
		"scoped": {"start/aml_config/project.json": scope},
		"lacks resource_group": {
			"config.json":       formatConfig("parent"),
			"start/config.json": `{"subscription_id": "s", "workspace_name": "w"}`,
		},
	} {
		directory := t.TempDir()
		for name, text := range files {
			path := filepath.Join(directory, name)
			err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
			if err != nil {
				t.Fatal(err)
			}
		}
		workspace, err := Workspace{ConfigFile: filepath.Join(directory, "start")}.Locate()
		if workspace.Name != expected && (err == nil || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: got %+v, %v", expected, workspace, err)
		}
	}
}

func TestLocateNamesMissingFlags(t *testing.T) {
	t.Parallel()
	_, err := Workspace{Name: "w"}.Locate()
	if err == nil || !strings.Contains(err.Error(), "(-s) and the resource group (-r)") {
		t.Errorf("got %v", err)
	}
}

func TestAddFlagsAcceptsEachSpellingOfSubscription(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-s", "--subscription", "--subscription-id"} {
		var workspace Workspace
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		workspace.AddFlags(flags)
		err := flags.Parse([]string{flag, "s", "-r", "r", "--workspace-name=w", "-f", "f"})
		if err != nil || workspace != (Workspace{"s", "r", "w", "f"}) {
			t.Errorf("%s: got %+v, %v", flag, workspace, err)
		}
	}
}
