package credentials_test

import (
	"maps"
	"testing"

	"synapsekernel/internal/export/credentials"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

func TestRemove(t *testing.T) {
	t.Parallel()
	const setter = `spark.conf.set("fs.azure.account.key.a", key)`
	for text, expected := range map[string]string{
		"key = 'k'\nx = 1\n---\n%%synapse -i key\n" + setter + "\nread()":   "x = 1 | read()",
		"key = 'k'\n" + setter + "\nprint(key)":                             "key = 'k'\nprint(key)",
		"if a:\n    " + setter:                                              "if a:\n    pass",
		`spark.read.option("fs.s3a.secret.key", "k").option("a", 1).csv(p)`: `spark.read.option("a", 1).csv(p)`,
		"%%sql\nSET fs.s3a.secret.key=k;\nSET a=1":                          ` | spark.sql("SET a=1")`,
	} {
		fixture := notebooktest.Read(t, "---\n"+text)
		if actual := notebooktest.Format(credentials.Remove(fixture.Code, fixture.Report), nil); actual != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
		notebooktest.RequireMessage(t, fixture.Report, program.Omitted, "storage credentials")
	}
}

func TestRemoveFromConf(t *testing.T) {
	t.Parallel()
	conf := map[string]string{"spark.hadoop.fs.azure.sas.c.a": "x", "spark.app.name": "a"}
	credentials.RemoveFromConf(conf, &program.Report{})
	if !maps.Equal(conf, map[string]string{"spark.app.name": "a"}) {
		t.Errorf("got %v", conf)
	}
}
