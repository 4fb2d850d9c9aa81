package datapath_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"synapsekernel/internal/export/datapath"
	"synapsekernel/internal/export/modules"
	"synapsekernel/internal/export/parameters"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

// find returns the edited code, and each location as NAME<KEY or NAME>KEY, with = first if a parameter holds it.
func find(t *testing.T, text string) (code, locations string, report *program.Report) {
	t.Helper()
	fixture := notebooktest.Read(t, "---"+text, "sales.csv", "")
	set := parameters.Find(fixture.Notebook, fixture.Code, nil, fixture.Report)
	result := datapath.Find(fixture.Input, set.Parameters, fixture.Notebook.Directory.Resolve("job"), fixture.Report)
	for _, location := range result.Locations {
		locations += " " + map[bool]string{true: "="}[location.Parameter != nil] + location.Name +
			map[datapath.Access]string{datapath.Reads: "<", datapath.Writes: ">"}[location.Access] + location.Key
	}
	return notebooktest.Format(fixture.Code, result.Edits), strings.TrimSpace(locations), fixture.Report
}

func TestFindEditsOnlyTheCall(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"src = 'sales.csv'; open(src); F.lit(src)": "src = 'sales.csv'; open(paths.resolve(src)); F.lit(src)",
		"log.file.isin('sales.csv')":               "log.file.isin('sales.csv')",
		"spark.read.csv('s3://b/raw')":             "spark.read.csv(args.raw)",
		"(Path('a') / n).write_text('')":           "(paths.resolve(Path('a') / n)).write_text('')",
		"spark.read.format('iceberg').load('d.t')": "spark.read.format('iceberg').load('d.t')",
		"spark.sql('from csv.`a`')":                "spark.sql(paths.resolve_sql('from csv.`a`'))",
		`spark.sql("from t where (path = 'a')")`:   `spark.sql("from t where (path = 'a')")`,
		`f"{open('a').read()}"`:                    `f"{open(paths.resolve('a')).read()}"`,
		`f"{open('a').read()=}"`:                   `f"{open('a').read()=}"`,
	} {
		if actual, _, _ := find(t, "\n"+text); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func TestFindGroupsLocations(t *testing.T) {
	t.Parallel()
	const parameter = " parameters\nsrc = 'sales.csv'\n---\n"
	for text, expected := range map[string]string{
		"\nfor n in ['a.csv', 'b.csv']: open(os.path.join('clean', n), 'w').write(open(n).read())"://
		"clean>clean a<a.csv b<b.csv",
		"\ndf.write.csv('out'); spark.read.csv('out/p=1')":          "out>out",
		"\ndf.write.csv('out/a'); spark.read.csv('out/*')":          "out>out",
		"\nspark.read.csv('lake/raw'); df.write.csv(f'lake/{day}')": "raw<lake/raw lake>lake",
		"\ndf.write.csv(f'd/x_{day}'); spark.read.csv('d/raw')":     "d>d raw<d/raw",
		parameter + "def load(p): return open(p)\nload(src)":        "=src<sales.csv",
		parameter + "open(src); F.lit(src)":                         "src_input<sales.csv",
		parameter + "p = src; open(p); p.split('.')":                "src_input<sales.csv",
		parameter + "open(src); open(f'out/{src}', 'w')":            "src_input<sales.csv out>out",
		parameter + "open(src)\n!echo $src":                         "src_input<sales.csv",
		" parameters\nsrc = 's3://b/a'\n---\nopen(src); F.lit(src)": "=src<s3://b/a",

		" parameters\nout = 'o'\n---\ndf.write.csv(out); spark.read.csv('o/p')": "out_output>o",
	} {
		if _, actual, _ := find(t, text); actual != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
	}
}

func TestFindMarksFixedLocations(t *testing.T) {
	t.Parallel()
	const prefix = "---\nimport duckdb, mylib, pandas as pd; p = 'lake/out'; df.write.csv(p)\n"
	for text, expected := range map[string]string{
		"!rm lake/out/_SUCCESS":                        "cell 1, line 2",
		"!zip -r a.zip lake":                           "cell 1, line 2",
		"!cat $p/part*":                                "cell 1, line 2",
		"mylib.summarize(source=f'{p}/{name}')":        "cell 1, line 2",
		"model.save_weights(p + '/weights')":           "cell 1, line 2",
		"def store(writer): writer.parquet(p)":         "cell 1, line 2",
		"sc._jvm.org.apache.hadoop.fs.Path(p)":         "cell 1, line 2",
		`duckdb.sql("from 'lake/out/*.csv'")`:          "cell 1, line 2",
		`f"{open('lake/out/a').read()=}"`:              "cell 1, line 2",
		"spark.read.options(**{'path': p}).load()":     "cell 1, line 2",
		"mylib.run({'input': p})":                      "cell 1, line 2",
		"map(pd.read_csv, [p])":                        "cell 1, line 2",
		"read = pd.read_csv; read(p)":                  "cell 1, line 2",
		"Path(p).rename('b')":                          "cell 1, line 2",
		"settings.source = 'lake/out/a'":               "cell 1, line 2",
		"df.file.isin('lake/out') | (a == 'lake/out')": "",
		"display(p)\n---\n%%writefile lake/out/a\nb":   "",
		"import store":                                 "store.py, line 1",
		"spark.read.csv(p); print(p); df.select(p)":    "",
		"df.write.saveAsTable('lake')":                 "",
		"pd.DataFrame(columns=['lake'])":               "",
		"with open('a', 'w') as f: f.write(p)":         "",
		"mylib.load('lake/other')":                     "",
		"spark.sql('from t, csv.`lake/out`')":          "cell 1, line 2",
		"spark.sql('from lake join csv.`lake/out`')":   "",
		`spark.sql("from t where a = 'lake'")`:         "",
		"import query":                                 "query.py, line 1",
	} {
		fixture := notebooktest.Read(t, prefix+text, "store.py", "open('lake/out/a')",
			"query.py", "session.sql('from csv.`lake/out`')")
		finder := modules.NewFinder(fixture.Notebook)
		fixture.Bundle = finder.Collect(fixture.Code, nil, "src", fixture.Parser, fixture.Report)
		fixed := datapath.Find(fixture.Input, nil, "job", fixture.Report).Locations[0].Fixed
		if actual := cmp.Or(fixed, &datapath.FixedUse{}).At.String(); actual != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
	}
}

func TestFindMarksTwoSpellingsOfOnePath(t *testing.T) {
	t.Parallel()
	fixture := notebooktest.Read(t, "---\ndf.write.csv('out')\nspark.read.csv('/project/out/a')")
	fixture.Notebook.Directory = "/project"
	locations := datapath.Find(fixture.Input, nil, "job", fixture.Report).Locations
	if len(locations) != 2 || locations[0].Fixed == nil || locations[1].Fixed == nil {
		t.Errorf("got %+v", locations)
	}
}

func TestFindWarns(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"open(f'{name}_out', 'w')":                          "no constant directory",
		"df.write.csv('out')":                               "the second run fails here",
		"df.write.mode('append').csv('out')":                "",
		"df.write.partitionBy('a').csv('out', 'overwrite')": "each run deletes the partitions",
		"df.writeStream.format('console').start()":          "without waiting for this stream",
	} {
		_, _, report := find(t, "\n"+text)
		notebooktest.RequireMessage(t, report, program.Warning, expected)
	}
}

func TestSQLPathPatternMatchesHelper(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../codegen/notebook_helpers.py")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(source), "_SQL_PATH = re.compile(\n")
	literals, _, _ := strings.Cut(rest, "\n)")
	var pattern string
	for line := range strings.Lines(literals) {
		pattern += strings.Trim(strings.TrimPrefix(strings.TrimSpace(line), "r"), `"`)
	}
	if pattern != datapath.SQLPathPattern {
		t.Errorf("the helper has %s", pattern)
	}
}
