package modules_test

import (
	"archive/zip"
	"bytes"
	"os"
	"slices"
	"testing"

	"synapsekernel/internal/export/modules"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/testing/notebooktest"
)

func collect(fixture notebooktest.Fixture) *modules.Bundle {
	output := fixture.Notebook.Directory.Resolve("job/src")
	return modules.NewFinder(fixture.Notebook).Collect(fixture.Code, nil, output, fixture.Parser, fixture.Report)
}

func TestCollectFollowsImports(t *testing.T) {
	t.Parallel()
	bundle := collect(notebooktest.Read(t, "---\nsys.path.append('lib')\nimport json, tools\nfrom pack import part",
		"lib/tools.py", "import inner, tools", "inner.py", "", "pack/part.py", "", "json/data.txt", ""))
	expected := []string{"inner.py", "tools.py", "pack.zip"}
	if actual := bundle.Lists[modules.PyFiles]; !slices.Equal(actual, expected) {
		t.Fatalf("got %q, expected %q", actual, expected)
	}
	archive, err := zip.NewReader(bytes.NewReader(bundle.Files["pack.zip"]), int64(len(bundle.Files["pack.zip"])))
	if err != nil || len(archive.File) != 2 || archive.File[0].Name != "pack/" {
		t.Errorf("got %v, %v", archive, err)
	}
}

func TestCollectShipsTextOfWritefile(t *testing.T) {
	t.Parallel()
	bundle := collect(notebooktest.Read(t, "---\n%%writefile m.py\nA = 2\n---\n%synapse add m.py", "m.py", "A = 1"))
	if actual := string(bundle.Files["m.py"]); actual != "A = 2\n" {
		t.Errorf("got %q", actual)
	}
}

func TestCollectRejects(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"%%writefile m.py\n1\n---\n%%writefile m.py\n2\n---\n%synapse add m.py": "cell 2, line 1: this replaces m.py",
		"open('m.py', 'w').write(text)\n%synapse add m.py":                      "this writes m.py",
		"%synapse add absent.py":                                                "there is no absent.py",
		"%synapse add m.py big/m.py":                                            "are both imported as m",
		"import big":                                                            "over 100 MiB",
	} {
		fixture := notebooktest.Read(t, "---\n"+text, "m.py", "", "big/m.py", "", "big/__init__.py", "", "big/data", "")
		if err := os.Truncate(fixture.Notebook.Directory.Resolve("big/data"), 101<<20); err != nil {
			t.Fatal(err)
		}
		collect(fixture)
		notebooktest.RequireMessage(t, fixture.Report, program.Error, expected)
	}
}

func TestCollectRejectsRewrittenModule(t *testing.T) {
	t.Parallel()
	const message = "cell 1, line 1: this writes helpers.py"
	for code, expected := range map[string]string{
		"!sed -i s/1/2/ helpers.py":                   message,
		"!cp v2/helpers.py helpers.py && ls":          message,
		"!wget https://example.com/helpers.py":        message,
		"%%bash\necho A = 2 >> helpers.py":            message,
		"shutil.copy('v2/helpers.py', 'helpers.py')":  message,
		"!cp helpers.py backup.py; python helpers.py": "",
	} {
		fixture := notebooktest.Read(t, "---\n"+code+"\n---\n%%synapse\nimport helpers", "helpers.py", "A = 1")
		modules.NewFinder(fixture.Notebook).Collect(fixture.Code, nil, "src", fixture.Parser, fixture.Report)
		notebooktest.RequireMessage(t, fixture.Report, program.Error, expected)
	}
}
