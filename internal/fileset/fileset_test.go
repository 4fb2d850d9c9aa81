package fileset_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"synapsekernel/internal/fileset"
)

// createDirectory creates files from specifications such as "a.py" and ".gitignore=*.log".
func createDirectory(t *testing.T, files ...string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	directory := t.TempDir()
	if err := os.CopyFS(directory, tree); err != nil {
		t.Fatal(err)
	}
	return directory
}

func expectSnapshot(t *testing.T, listed *fileset.Snapshot, err error, included, excluded string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, file := range listed.Files {
		names = append(names, file.Name)
	}
	if !slices.Equal(names, strings.Fields(included)) || !slices.Equal(listed.Credentials, strings.Fields(excluded)) {
		t.Errorf("included %v and excluded %v; expected [%s] and [%s]", names, listed.Credentials, included, excluded)
	}
}

func TestListExcludesIgnoredAndCredentialFiles(t *testing.T) {
	for _, test := range []struct {
		files              []string
		included, excluded string
	}{
		{[]string{"b.py", "A.py", "C.py", ".git/HEAD", "p/__pycache__/a.pyc", "job-outputs/x"}, "A.py b.py C.py", ""},
		{[]string{"a.py", "a.log", "data/x", ".gitignore=\ufeff*.log \r\n# note\r\ndata/\r\n"}, ".gitignore a.py", ""},
		{[]string{"a.py", "a.log", ".gitignore=*.log", ".amlignore=*.py"}, ".amlignore .gitignore a.log", ""},
		{[]string{"a.py", ".env", "c/Prod.ENV", "c/tls.pem", ".aws/config"}, "a.py", ".aws .env c/Prod.ENV c/tls.pem"},
		{[]string{"keys/credentials", "credentials/__init__.py"}, "credentials/__init__.py", "keys/credentials"},
		{[]string{".env", "ca.pem", "id.pem", ".amlignore=!ca.pem\n!*.pem"}, ".amlignore ca.pem", ".env id.pem"},
		{[]string{".env", ".gitignore=!.env"}, ".gitignore", ".env"},
	} {
		listed, err := fileset.List(createDirectory(t, test.files...))
		expectSnapshot(t, listed, err, test.included, test.excluded)
	}
}

func TestListDataDoesNotReadGitignore(t *testing.T) {
	listed, err := fileset.ListData(createDirectory(t, "a.csv", ".env", ".gitignore=*.csv"))
	expectSnapshot(t, listed, err, ".gitignore a.csv", ".env")
}

func TestListFollowsLinksExceptCyclesAndCredentials(t *testing.T) {
	directory, external := createDirectory(t, "a.py"), createDirectory(t, "lib/b.py", ".env")
	for name, target := range map[string]string{
		"loop": directory, "lib": filepath.Join(external, "lib"), "settings": filepath.Join(external, ".env"),
	} {
		if err := os.Symlink(target, filepath.Join(directory, name)); err != nil {
			t.Fatal(err)
		}
	}
	listed, err := fileset.List(directory)
	expectSnapshot(t, listed, err, "a.py lib/b.py", "settings")
}

func TestListAddsIncludesUnderTheirBaseNames(t *testing.T) {
	shared := filepath.Join(createDirectory(t, "shared/b.py"), "shared")
	listed, err := fileset.List(createDirectory(t, "a.py"), shared)
	expectSnapshot(t, listed, err, "a.py shared/b.py", "")
	if _, err := fileset.List(createDirectory(t, "shared/test.py"), shared); err == nil {
		t.Error("an include was merged into a directory of its name")
	}
}

func TestFindExplainsAnExclusion(t *testing.T) {
	listed, err := fileset.List(createDirectory(t, "a.py", "b.py", ".env", ".gitignore=b.py"))
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{"a.py": "<nil>", "b.py": "ignore file", ".env": "add !.env"} {
		if _, err := listed.Find(name); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", name, err, expected)
		}
	}
}

func TestListExcludesTheDebugLog(t *testing.T) {
	directory := createDirectory(t, "a.py", "debug.log", "other/debug.log")
	t.Setenv("SYNAPSE_KERNEL_LOG", filepath.Join(directory, "debug.log"))
	listed, err := fileset.List(directory)
	expectSnapshot(t, listed, err, "a.py other/debug.log", "")
}

func TestListRejectsDifferentIncludesOfTheSameName(t *testing.T) {
	code, external := createDirectory(t, "main.py"), createDirectory(t, "a/util.py", "b/util.py")
	first, second := filepath.Join(external, "a", "util.py"), filepath.Join(external, "b", "util.py")
	listed, err := fileset.List(code, first, first)
	expectSnapshot(t, listed, err, "main.py util.py", "")
	if _, err := fileset.List(code, first, second); !strings.Contains(fmt.Sprint(err), "is named util.py") {
		t.Errorf("got %v", err)
	}
}
