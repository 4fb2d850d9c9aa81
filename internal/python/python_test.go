package python

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestFilesIncludesImportsAndTheirPackages(t *testing.T) {
	t.Parallel()
	files := Files("spark.from_spark")
	for _, name := range []string{
		"__init__", "protocol", "spark/__init__", "jvm/application", "codec/__init__", "codec/values",
		"codec/pandas_codec", // Imported inside a function.
	} {
		if _, found := files["synapse_helper/"+name+".py"]; !found {
			t.Errorf("%s is missing from %v", name, slices.Sorted(maps.Keys(files)))
		}
	}
	for name := range files {
		if strings.Contains(name, "/driver/") || strings.Contains(name, "/hosts/") {
			t.Errorf("%s is included, although nothing imports it", name)
		}
	}
}

func TestSourcePanicsForUnknownModule(t *testing.T) {
	t.Parallel()
	defer func() {
		if recover() == nil {
			t.Error("expected a panic")
		}
	}()
	Source("driver.undefined")
}

func TestSplitStatementsRunTheProgramAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	const maxBytes = 2000
	program := Load("codec.values") + "\n" + Call("codec.values", "encode_value", "1", "1024") + "\nresult = 'loaded'"
	statements := Split(program, maxBytes)
	var script strings.Builder
	for index, statement := range statements {
		if len(statement) > maxBytes {
			t.Errorf("statement %d has %d bytes, expected at most %d", index, len(statement), maxBytes)
		}
		script.WriteString(strings.Repeat(statement+"\n", 2))
	}
	command := exec.CommandContext(t.Context(), "python3", "-I", "-")
	command.Stdin = strings.NewReader(script.String() + "print(result, [name for name in dir() if name[:2] != '__'])")
	output, err := command.CombinedOutput()
	if len(statements) < 3 || err != nil || string(output) != "loaded ['result']\n" {
		t.Errorf("%d statements printed %q, error = %v", len(statements), output, err)
	}
}

func TestLoadReturnsOneLineOfASCII(t *testing.T) {
	t.Parallel()
	statement := Load("hosts.livy_host")
	if index := strings.IndexFunc(statement, func(r rune) bool { return r < ' ' || r > '~' }); index >= 0 {
		t.Errorf("byte %d is not printable ASCII", index)
	}
}

func TestLoadMakesSubpackagesImportable(t *testing.T) {
	t.Parallel()
	const text = "a'\"\\\n日本😀\x00"
	encoded := `b"".join(` + Call("codec.values", "encode_value", Literal(text), "1024") + ")"
	decoded := Call("codec.values", "decode_value", encoded)
	program := Load("codec.values") + "\nimport sys; sys.stdout.buffer.write(" + decoded + ".encode())"
	command := exec.CommandContext(t.Context(), "python3", "-I", "-")
	command.Stdin = strings.NewReader(program)
	output, err := command.CombinedOutput()
	if err != nil || string(output) != text {
		t.Errorf("output = %q, error = %v; expected %q", output, err, text)
	}
}
