package sparkconf

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type conf = map[string]string

func TestParseResourcesInvertsConf(t *testing.T) {
	t.Parallel()
	for _, resources := range []Resources{{}, {DriverCores: 2}, {"1g", 2, "3g", 4, 5}} {
		entries := resources.Conf()
		if parsed, err := ParseResources(entries); parsed != resources || err != nil {
			t.Errorf("%+v: got %+v, %v", resources, parsed, err)
		}
		entries["other"] = "1"
		RemoveResources(entries)
		if !maps.Equal(entries, conf{"other": "1"}) {
			t.Errorf("%+v: RemoveResources left %v", resources, entries)
		}
	}
}

func TestParseResourcesUsesMinExecutorsOnlyWithDynamicAllocation(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		entries  conf
		expected int
	}{
		{conf{MinExecutors: "3"}, 0},
		{conf{MinExecutors: "3", DynamicAllocation: "false"}, 0},
		{conf{MinExecutors: " 3 ", DynamicAllocation: "True "}, 3},
		{conf{MinExecutors: "3", DynamicAllocation: "true", ExecutorInstances: "5"}, 5},
	} {
		if resources, err := ParseResources(test.entries); resources.NumExecutors != test.expected || err != nil {
			t.Errorf("%v: got %+v, %v", test.entries, resources, err)
		}
	}
}

func TestParseResourcesRejectsInvalidCounts(t *testing.T) {
	t.Parallel()
	for key, value := range (conf{DriverCores: "two", ExecutorCores: "1.5", ExecutorInstances: "-1"}) {
		if _, err := ParseResources(conf{key: value}); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s=%s: got %v", key, value, err)
		}
	}
}

func TestInstanceResources(t *testing.T) {
	t.Parallel()
	for instanceType, expected := range map[string]Resources{
		"": {"28g", 4, "28g", 4, 2}, "Standard_E16S_V3": {"112g", 16, "112g", 16, 2},
		"standard_e64s_v3": {"400g", 64, "400g", 64, 2},
	} {
		if resources := InstanceResources(instanceType); resources != expected {
			t.Errorf("%q: got %+v", instanceType, resources)
		}
	}
}

func TestCheckAzureResources(t *testing.T) {
	t.Parallel()
	isDeferred := func(value string) bool { return value == "later" }
	for _, test := range []struct {
		overrides conf
		expected  []string
	}{
		{nil, nil},
		{conf{DriverCores: "0", ExecutorMemory: "2"}, []string{DriverCores, ExecutorMemory}},
		{conf{DriverCores: "later", ExecutorMemory: "later"}, nil},
		{conf{MaxExecutors: "4"}, []string{MaxExecutors}},
		{conf{DynamicAllocation: "later", MaxExecutors: "4"}, nil},
		{conf{DynamicAllocation: "true"}, []string{MinExecutors, MaxExecutors}},
		{conf{DynamicAllocation: "true", MinExecutors: "1", MaxExecutors: "2"}, nil},
		{conf{DynamicAllocation: "true", MinExecutors: "3", MaxExecutors: "2"}, []string{MinExecutors}},
		{conf{DynamicAllocation: "true", MinExecutors: "3", MaxExecutors: "4"}, []string{ExecutorInstances}},
	} {
		entries := InstanceResources("").Conf()
		maps.Copy(entries, test.overrides)
		var keys []string
		for _, err := range CheckAzureResources(entries, isDeferred) {
			keys = append(keys, err.Key)
		}
		if !slices.Equal(keys, test.expected) {
			t.Errorf("%v: got errors at %v, expected %v", test.overrides, keys, test.expected)
		}
	}
}

func TestFitAzureExecutors(t *testing.T) {
	t.Parallel()
	newDynamic := func(minCount, maxCount, initialCount string) conf {
		entries := conf{
			DynamicAllocation: "true", MinExecutors: minCount, MaxExecutors: maxCount, ExecutorInstances: initialCount,
		}
		maps.DeleteFunc(entries, func(_, value string) bool { return value == "" })
		return entries
	}
	for _, test := range []struct {
		entries, expected conf
		note              string
	}{
		{conf{MinExecutors: "1"}, conf{}, "are omitted"},
		{newDynamic("", "", ""), newDynamic("1", "2", ""), "1 to 2 executors"},
		{newDynamic("0", "", "5"), newDynamic("1", "5", "5"), "1 to 5 executors"},
		{newDynamic("2", "4", "9"), newDynamic("2", "4", "4"), ""},
		{newDynamic("few", "4", ""), newDynamic("few", "4", ""), ""},
	} {
		note := FitAzureExecutors(test.entries)
		hasExpectedNote := strings.Contains(note, test.note) && (note == "") == (test.note == "")
		if !maps.Equal(test.entries, test.expected) || !hasExpectedNote {
			t.Errorf("got %v and note %q, expected %v and %q", test.entries, note, test.expected, test.note)
		}
	}
}

func TestParseEnvironment(t *testing.T) {
	t.Parallel()
	const guid = "0123ABCD-0000-0000-0000-000000000000"
	for arguments, expected := range map[[2]string]Environment{
		{"", ""}:                 {},
		{"conda/Env.YAML", ""}:   {CondaFile: "conda/Env.YAML"},
		{"env", ""}:              {Reference: "azureml:env@latest"},
		{"env", "latest"}:        {Reference: "azureml:env@latest"},
		{"azureml:env", "2"}:     {Reference: "azureml:env:2"},
		{"env:2", ""}:            {Reference: "azureml:env:2"},
		{"env@latest", "latest"}: {Reference: "azureml:env@latest"},
		{guid, ""}:               {Reference: "azureml:" + guid + "@latest", FabricID: strings.ToLower(guid)},
	} {
		if environment, err := ParseEnvironment(arguments[0], arguments[1]); environment != expected || err != nil {
			t.Errorf("%q: got %+v, %v", arguments, environment, err)
		}
	}
	for _, name := range []string{"", "env.yml", "env:1"} {
		if _, err := ParseEnvironment(name, "2"); err == nil {
			t.Errorf("%q accepted a version", name)
		}
	}
}

func TestReadCondaFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "env.yml")
	for text, expectedError := range map[string]string{
		"\ufeffdependencies:\r\n  - scipy\r\n": "", "name: x": "lists no dependencies", "- [": "is not a conda file",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		conda, err := ReadCondaFile(path)
		if expectedError == "" && conda != strings.TrimPrefix(text, "\ufeff") ||
			expectedError != "" && (err == nil || !strings.Contains(err.Error(), expectedError)) {
			t.Errorf("%q: got %q, %v", text, conda, err)
		}
	}
}
