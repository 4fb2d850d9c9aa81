package selection_test

import (
	"slices"
	"strings"
	"testing"

	"synapsekernel/internal/export/modules"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/selection"
	"synapsekernel/internal/testing/notebooktest"
)

const (
	push      = "\n---\n%%synapse -i v\nspark"
	sparkCell = "\n---\n%%synapse\nspark"
)

func selectCode(t *testing.T, text string) (string, *program.Report) {
	t.Helper()
	fixture := notebooktest.Read(t, "---\n"+text, "conf.py", "")
	code := selection.Select(fixture.Code, modules.NewFinder(fixture.Notebook), []string{"promoted"}, fixture.Report)
	return notebooktest.Format(code, nil), fixture.Report
}

// Each case is the code before the statement, the statement, and what follows it.
func TestSelectKeeps(t *testing.T) {
	t.Parallel()
	for _, parts := range [][3]string{
		{"import conf", `conf.COUNTRIES.append("JP")`, push},
		{"import numpy as np", "np.nan_to_num(v, copy=False)", push},
		{"from decimal import getcontext", "getcontext().prec = 3", push},
		{"steps = []", "for step in steps: step()", push},
		{"v = iter([])", "print(*v)", push},
		{"v = iter([])", "a, b = v", push},
		{"v = iter([])", "1 in v", push},
		{"from collections import defaultdict\nv = defaultdict(int)", "v['k']", push},
		{"class C: pass\nv = C()", "v.head()", push},
		{"v = f()", "v.sort_values('a', inplace=True)", push},
		{"print = v.append", "print(1)", push},
		{"pass", "t = 1", "\n---\nv = eval(name)" + push},
		{"pass", "least = 1", "\n---\nv = frame.query('a > @least')" + push},
		{"import matplotlib.pyplot as plt", "plt.plot(y)", "\n---\nplt.savefig('a.png')" + sparkCell},
		{"pass", "assert len(day) == 10", sparkCell},
		{"def check(x): raise E", "check(1)", sparkCell},
		{"--- parameters\nday = ''\n---\nfrom datetime import date", "date.fromisoformat(day)", sparkCell},
		{"pass", "frame.to_csv('a.csv')", sparkCell},
		{"import boto3\nclient = boto3.client('s3')", "client.anything()", sparkCell},
		{"%%synapse -o n\nn = 1", "assert n", ""},
		{"promoted = ''", "int(promoted)", sparkCell},
		{"--- parameters\n%%synapse -o day\nday = ''", "int(day)", sparkCell},
		{"--- parameters\nday = ''\n---\ndef check(): int(day)", "check()", sparkCell},
		{"steps = {'a': lambda: frame.to_csv('a')}", "steps['a']()", sparkCell},
		{"def store(row): open(row, 'w')", "frame.apply(lambda row: store(row) or row.to_csv('a'))", sparkCell},
		{"store = frame.to_csv", "store('a.csv')", sparkCell},
		{"pass", "getattr(frame, 'to_' + kind)('a')", sparkCell},
		{"pass", "frame.to_markdown('a.md')", sparkCell},
		{"import scipy.io", "scipy.io.mmwrite('a', v)", sparkCell},
		{"import logging", "logging.basicConfig(filename='a')", sparkCell},
		{"from azure.ai.ml import MLClient\nclient = MLClient()", "client.data.create_or_update(v)", sparkCell},
		{"import os", "while not os.path.exists('a'): pass", sparkCell},
		{"pass", "cd data directory", sparkCell},
		{"v = f()", "v.hist.append(1)", push},
		{"v = f()", "v.plot = False", push},
		{"a, v = f()", "print(a.sum(0, None, v))", push},
		{"a, v = f()", "a.max(0, v)", push},
		{"import os", "os.environ['X']", sparkCell},
		{"from os import environ", "print(environ['X'])", sparkCell},
		{"import os", "_ = os.environ['X']", sparkCell},
		{"import os", "int(os.getenv('X'))", sparkCell},
		{"config = f()", "config['key']", sparkCell},
		{"config = f()", "config.key", "\nprint('valid')" + sparkCell},
		{"promoted = ''", "print(rates[f'{promoted}'])", sparkCell},
		{"promoted = ''\nparts = [promoted]", "print(parts[1])", sparkCell},
		{"promoted = 1", "1 / promoted", sparkCell},
		{"%%synapse\nspark", "anything()", "\n--- export\nx = 1"},
	} {
		if actual, _ := selectCode(t, parts[0]+"\n---\n"+parts[1]+parts[2]); !strings.Contains(actual, parts[1]) {
			t.Errorf("%q is not in %q", parts[1], actual)
		}
	}
}

func TestSelectOmits(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"v = 1\nprint(v, len(v))\nv.head()" + push:                                            "v = 1 | push v | spark",
		"import seaborn as sns\nv = 1\nax = sns.histplot(v)\nax.grid()" + push:                "v = 1 | push v | spark",
		"pool = input()\nv = 1\n%synapse start -c $pool" + push:                               "v = 1 | push v | spark",
		"from azureml.core import Environment\nEnvironment('e').register()" + push:            "push v | spark",
		"%%writefile conf.py\nA = 1\n---\n%synapse add conf.py" + sparkCell:                   "spark",
		"%%synapse -o rows\nspark\n---\nrows['b'] = rows.a.rank()" + sparkCell:                "spark | spark",
		"print(v.to_csv(index=False))\nv.plot.bar()" + sparkCell:                              "spark",
		"v.pivot(index='a', columns='b').plot.bar()\nw = 1\n---\n%synapse push w" + sparkCell: "w = 1 | push w | spark",
		"!ls -l" + sparkCell + "\n---\nnot Python":                                            "spark",

		"import os\npool = os.environ['P']\n%synapse start -c $pool" + sparkCell: "spark",
		"import os\nprint(os.getenv('X'), v['a'].sum(0))\nv.shape" + sparkCell:   "spark",

		"!cat-files.sh" + sparkCell: `run_local_shell("cat-files.sh") | spark`,
	} {
		if actual, _ := selectCode(t, text); actual != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
	}
}

func TestSelectReportsOmittedCode(t *testing.T) {
	t.Parallel()
	_, report := selectCode(t, "v = 1\nw = 2\n---\nprint(v)"+push+"\n---\nv.to_csv('a')")
	notebooktest.RequireMessage(t, report, program.Omitted,
		"cell 1: no Spark cell needs line 2\ncell 2: it only displays\ncell 4: no Spark cell needs it")
	notebooktest.RequireMessage(t, report, program.Warning, "cell 4: this local cell may write a file")
}

func TestListDisplayOnly(t *testing.T) {
	t.Parallel()
	code := notebooktest.Read(t, "---\ndf = f()\ndf.show()\n---\ndisplay(df)\ndf.count()\n---\n%%sql\nselect 1").Code
	if actual := selection.ListDisplayOnly(code); !slices.Equal(actual, []string{"cell 2", "cell 3"}) {
		t.Errorf("got %q", actual)
	}
}
