package sparkconf

import (
	"strings"
	"testing"
)

func TestValidateSizes(t *testing.T) {
	t.Parallel()
	const syntax, minimum = "must be an integer with the unit", "at least 450m"
	for _, test := range []struct {
		key, value string
		isLocal    bool
		expected   string
	}{
		{DriverMemory, "450m", true, ""},
		{DriverMemory, "2G", true, ""},
		{DriverMemory, "2147483648", true, ""},
		{DriverMemory, "2048", true, minimum},
		{DriverMemory, "8gb", true, syntax},
		{DriverMemory, "2048", false, ""},
		{DriverMemory, " 8GB ", false, ""},
		{DriverMemory, "449m", false, minimum},
		{DriverMemory, "1k", false, minimum},
		{DriverMemory, "4096b", false, minimum},
		{DriverMemory, "lots", false, syntax},
		{ExecutorMemory, "1.5g", false, syntax},
		{ExecutorMemory, "-1g", false, minimum},
		{ExecutorMemory, "8gb", true, ""},
		{ExecutorMemory, "${spark.driver.memory}", false, ""},
		{"spark.executor.memoryOverhead", "384", false, ""},
		{"spark.driver.maxResultSize", "0", false, ""},
		{"spark.driver.maxResultSize", "4 g", false, syntax},
	} {
		err := ValidateSizes(map[string]string{test.key: test.value}, test.isLocal)
		if (err == nil) != (test.expected == "") || err != nil && !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	conf := map[string]string{DriverMemory: "256m", "spark.testing.reservedMemory": "0"}
	if err := ValidateSizes(conf, true); err != nil {
		t.Errorf("with no reserved memory: %v", err)
	}
}
