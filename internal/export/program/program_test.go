package program_test

import (
	"slices"
	"testing"

	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

func TestQualifiedName(t *testing.T) {
	t.Parallel()
	code := notebooktest.Read(t, "---\nimport os.path, numpy as np\nfrom a.b import c as d\n"+
		"os.path.join(); np.load(); d.e(); spark.sql()").Code
	var actual []string
	for _, call := range code.Nodes("Call") {
		actual = append(actual, code.QualifiedName(call))
	}
	if expected := []string{"os.path.join", "numpy.load", "a.b.c.e", ""}; !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestReadsInitialValue(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]bool{
		"sc.x": true, "sc = 1\nsc.x": false, "sc = sc.x": true, "if a: sc = 1\n---\nsc": true, "sc = 1\n---\nsc": false,
	} {
		if notebooktest.Read(t, "---\n"+text).Code.ReadsInitialValue(program.Spark.Global("sc")) != expected {
			t.Errorf("%q: expected %v", text, expected)
		}
	}
}

func TestWithoutLeavesOriginalUnchanged(t *testing.T) {
	t.Parallel()
	original := notebooktest.Read(t, "---\n# About a.\na = b\nc = d").Code
	reduced := program.New()
	reduced.Append(original.Steps[0].Without(original.Steps[0].Statements()[0]))
	actual := notebooktest.Format(reduced, nil)
	if actual != "c = d" || reduced.Reads[program.Spark.Global("b")] != nil {
		t.Errorf("got %q, with the reads %v", actual, reduced.Reads)
	}
	if len(original.Steps[0].Statements()) != 2 || len(original.Steps[0].Uses) != 4 {
		t.Error("the original step changed")
	}
}

func TestReportListSortsAndDeduplicates(t *testing.T) {
	t.Parallel()
	var report program.Report
	for _, number := range []int{10, 2, 10} {
		report.Warn(program.Location{Cell: number, Line: 1}, "x")
	}
	expected := []string{"cell 2, line 1: x", "cell 10, line 1: x"}
	if actual := report.List(program.Warning); !slices.Equal(actual, expected) || report.Err() != nil {
		t.Errorf("got %q, %v", actual, report.Err())
	}
}
