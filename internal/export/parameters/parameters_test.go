package parameters_test

import (
	"fmt"
	"slices"
	"testing"

	"synapsekernel/internal/export/parameters"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

func TestFind(t *testing.T) {
	t.Parallel()
	fixture := notebooktest.Read(t, `--- parameters
from datetime import date
rate: float = 5  # per cent
name = None  # type: str
day = date.today()
twice = rate * 2
---
low, high = -1, [2]
`)
	set := parameters.Find(fixture.Notebook, fixture.Code, []string{"high"}, fixture.Report)
	var actual []string
	for _, p := range set.Parameters {
		actual = append(actual, fmt.Sprint(p.Name, ",", p.Parser, ",", p.Default, ",", p.Help))
	}
	expected := []string{"rate,parse_number,5,per cent", "name,str,None,", "day,,,", "high,parse_literal,[2],"}
	if !slices.Equal(actual, expected) || !slices.Equal(set.Candidates, []string{"low"}) {
		t.Errorf("got %q and %q", actual, set.Candidates)
	}
}

func TestFindRejectsParameterInMagicLine(t *testing.T) {
	t.Parallel()
	fixture := notebooktest.Read(t, "--- parameters\nstage = 'a'\n---\nfile = stage + '.py'\n%synapse run $file",
		"a.py", "f()")
	parameters.Find(fixture.Notebook, fixture.Code, nil, fixture.Report)
	notebooktest.RequireMessage(t, fixture.Report, program.Error, "would have the notebook's value of stage")
}

func TestAllocate(t *testing.T) {
	t.Parallel()
	names, actual := parameters.Names{}, []string{}
	for _, name := range []string{"day", "Day", "help", "größe", "2x", "day"} {
		actual = append(actual, names.Allocate(name))
	}
	if expected := []string{"day", "Day_2", "arg_help", "gr_e", "arg_2x", "day_3"}; !slices.Equal(actual, expected) {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
