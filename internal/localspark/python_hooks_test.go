package localspark

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runDriver runs program as Spark's Python driver would be run, and returns its output.
func runDriver(t *testing.T, launch *Launch, program string) string {
	command := exec.Command("python3", "-B", "-c", program)
	command.Env = launch.Env
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestPythonCannotRemoveTheProjectOrTheWarehouse(t *testing.T) {
	files := map[string]string{
		"notebook.ipynb": "", "src/etl.py": "", "Files/raw/a.csv": "", "spark-warehouse/t/part-0.parquet": "",
		"spark-warehouse/.trash/old/a": "",
	}
	launch, _ := prepareProject(t, nil, files)
	runDriver(t, launch, `
import glob, os, pathlib, shutil, tempfile
root, outside = "/lakehouse/default", tempfile.mkdtemp(dir=os.environ["HOME"])
operations = [
    shutil.rmtree, lambda path: shutil.rmtree(path=path, ignore_errors=True),
    lambda path: shutil.move(path, outside), lambda path: os.rename(path, outside + "/a"),
    lambda path: os.renames(path, outside + "/a"), lambda path: pathlib.Path(path).replace(outside + "/a"),
]
for path in (
    root, root + "/", root + "/Files/..", root + "/Tables/t/../..", "Files/..", os.path.realpath(root),
    pathlib.Path(root, "Files").parent, os.fsencode(root), "Tables", "Tables/dbo", "Tables/t/..", root + "/Tables",
    root + "/spark-warehouse", "Files/../..", "absent/..",
):
    for operation in operations[:-1] if isinstance(path, bytes) else operations:
        try:
            operation(path)
        except PermissionError as error:
            assert "whole project or warehouse" in str(error), error
        else:
            raise AssertionError((path, operations.index(operation)))
try:
    list(os.fwalk(root))
except PermissionError:
    pass
else:
    raise AssertionError("fwalk")
assert os.path.exists("Tables/t/part-0.parquet") and os.path.exists("Files/raw/a.csv")
assert os.listdir(root) == os.listdir(path=root + "/Files/..") == ["Files", "Tables"]
assert os.listdir("Tables/dbo") == ["t"]
assert [path.name for path in pathlib.Path(root).iterdir()] == ["Files", "Tables"]
expected = ["Files", "Tables", "a.csv", "part-0.parquet", "raw", "t"]
assert sorted(path.name for path in pathlib.Path(root).rglob("*")) == expected
assert sorted(map(os.path.basename, glob.glob(root + "/**/*", recursive=True))) == expected
for directory, _, names in os.walk(root, topdown=False):
    for name in names:
        os.remove(os.path.join(directory, name))
shutil.rmtree(root + "/Tables/t")
shutil.move(root + "/Files/raw", "Files/moved")
shutil.rmtree(root + "/Files")
`)
	for name := range files {
		isRemoved := strings.HasPrefix(name, "Files") || strings.HasSuffix(name, ".parquet")
		if exists(name) == isRemoved {
			t.Errorf("%s exists: %t", name, isRemoved)
		}
	}
}

// fakeDriver has the parts of py4j and PySpark that the hooks use. It ignores the code of each extension.
const fakeDriver = `
import sys, types
context = types.SimpleNamespace(_active_spark_context=types.SimpleNamespace(_jsc=True))
sys.modules["pyspark"] = types.SimpleNamespace(SparkContext=context)
from py4j.java_gateway import JavaMember
sys.modules["synapse_driver_hooks"].exec = lambda code, _: print("loaded" if code else "reported")
`

func TestDriverReportsTheCallsThatMayRequireAFeature(t *testing.T) {
	files := map[string]string{
		"spark-warehouse/orders/_delta_log/0.json": "", "py4j/__init__.py": "",
		"py4j/java_gateway.py": "class JavaClass:\n def __call__(self, *_): pass\n" +
			"class JavaMember(JavaClass):\n def __init__(self, name): self.name = name",
	}
	for _, test := range []struct{ call, expectedOutput, expectedFeature string }{
		{`JavaMember("col")("delta")`, "", ""},
		{`JavaMember("sql")("select 1")`, "reported\n", ""},
		{`JavaMember("save")(1, "Tables/t"); JavaMember("load")("Files/a")`, "loaded\n", pathsFeature},
		{`JavaMember("format")("DELTA"); JavaMember("table")("orders")`, "loaded\n", deltaFeature},
		{`JavaMember("table")("Orders")`, "loaded\n", deltaFeature},
		{`import importlib.util; importlib.util.find_spec("delta")`, "loaded\n", deltaFeature},
		{`import os; os.system(sys.executable + " -c 'import delta' 2>/dev/null")`, "", ""},
	} {
		launch, _ := prepareProject(t, nil, files, "extra/delta-spark_4.3_2.13-4.5.0")
		output := runDriver(t, launch, fakeDriver+test.call)
		launch.mutex.Lock()
		isExpected := launch.isLoaded[test.expectedFeature] || test.expectedFeature == "" && len(launch.isLoaded) == 0
		if output != test.expectedOutput || !isExpected {
			t.Errorf("%s printed %q and loaded %v", test.call, output, launch.isLoaded)
		}
		launch.mutex.Unlock()
	}
}

func TestSparksArchivesStayOnTheModulePathUnlessItsPySparkIsInstalled(t *testing.T) {
	for _, test := range []struct {
		sparkHome, otherPackage string
		isRetained              bool
	}{{"site/pyspark", "py4j", false}, {"site/pyspark", "other", true}, {"distribution", "py4j", true}} {
		files := map[string]string{"site/pyspark/__init__.py": "", "site/" + test.otherPackage + "/__init__.py": ""}
		var entries []string
		for _, name := range []string{"python/lib/pyspark.zip", "python/lib/py4j-1-src.zip", "jars/spark-core_2.jar"} {
			entries = append(entries, test.sparkHome+"/"+name)
			files[test.sparkHome+"/"+name] = ""
		}
		launch, _ := prepareProject(t, nil, files)
		launch.Env = append(launch.Env, "SPARK_HOME="+test.sparkHome)
		launch.PrependPath("PYTHONPATH", append(entries, "site")...)
		output := runDriver(t, launch, "import sys; print(sys.path)")
		for _, entry := range entries {
			if strings.Contains(output, entry) != test.isRetained {
				t.Errorf("%+v: %s, with the module path %s", test, entry, output)
			}
		}
	}
}

func TestCompileJavaReusesOnlyACompleteJar(t *testing.T) {
	launch, _ := prepareProject(t, nil, nil)
	compile := func() error {
		_, err := launch.compileJava(t.Context(), javaClass{name: "DeltaParserAdapter"})
		return err
	}
	firstErr := compile()
	launch.Java = "absent"
	if err := compile(); err != nil || firstErr != nil {
		t.Fatal(firstErr, err)
	}
	cache, _ := os.UserCacheDir()
	jars, _ := filepath.Glob(filepath.Join(cache, "synapse-kernel", "classes", "*.jar"))
	if err := os.Truncate(jars[0], 1); err != nil || compile() == nil {
		t.Errorf("a truncated jar was reused; error %v", err)
	}
}
