package sparklog

import (
	"fmt"
	"strings"
	"testing"
)

func TestNewStartErrorSelectsDistinctErrorLines(t *testing.T) {
	log := []string{
		"INFO starting\r\njava.lang.RuntimeException: unresolved dependency: a#b\r\n\tat a.Error(A.java:1)\r\n",
		"java.lang.RuntimeException: unresolved dependency: a#b", "\t... 3 more", "Caused by: timeout", "INFO done",
	}
	got := NewStartError("dead", []string{"exit code 1"}, log)
	expected := "Spark did not start: its state is dead.\nexit code 1\n" +
		"java.lang.RuntimeException: unresolved dependency: a#b\nCaused by: timeout\nA package in spark.jars.packages"
	if !strings.HasPrefix(got.Error(), expected) {
		t.Errorf("got %q", got)
	}
}

func TestNewStartErrorKeepsTheFirstErrorsOrElseTheLastLines(t *testing.T) {
	for prefix, firstIndex := range map[string]int{"ERROR": 0, "INFO": 20} {
		var log []string
		for index := range 30 {
			log = append(log, fmt.Sprint(prefix, " ", index))
		}
		got := NewStartError("dead", []string{""}, log)
		if got.Cause != strings.Join(log[firstIndex:][:10], "\n") || got.Hint != "" {
			t.Errorf("%s: got %q", prefix, got)
		}
	}
}

func TestFindHint(t *testing.T) {
	for text, expected := range map[string]string{
		"LIBRARY_MANAGEMENT_FAILED":                                     "conda",
		"UNABLE_TO_REGISTER_JOB_WITH_TOKEN_PROVIDER":                    "az login",
		"Your Spark job requested 48 vcores, but only 12 are available": "--executor-cores",
		"Duplicate session name: etl":                                   "--name",
		"Invalid maximum heap size: -Xmx9999g":                          "--driver-memory",
		"Local path /a.py cannot be added to user sessions.":            "local-dir-whitelist",
	} {
		if got := FindHint(text); !strings.Contains(got, expected) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
