//go:build unix

package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/testing/pooltest"
)

// fakeProviders has a local type and a remote type, whose connection check depends on the pool's name.
type fakeProviders struct{}

func (fakeProviders) LoadConfig() (pool.Config, error) {
	open := func(target *pool.Pool, _ pool.Entry) (any, error) {
		target.Location, target.Capabilities.Local = "somewhere", target.Type == "local"
		return nil, nil
	}
	return pool.LoadConfig([]pool.Type{{Name: "local", BuiltIn: "local", Open: open}, {Name: "remote", Open: open}})
}

func (fakeProviders) CheckConnection(ctx context.Context, target *pool.Pool) (string, error) {
	switch target.Name {
	case "slow":
		<-ctx.Done()
		return "", context.Cause(ctx)
	case "denied":
		return "", errors.New("403")
	}
	return "partly checked", nil
}

// newOptions creates a Python that always succeeds, a SPARK_HOME and a JAVA_HOME with these versions.
func newOptions(t *testing.T, config, sparkVersion, javaVersion string) Options {
	home := pooltest.SetConfig(t, config)
	pooltest.WriteFile(t, "jars/spark-core_2.13-"+sparkVersion+".jar", "")
	for path, script := range map[string]string{
		"python": "", "bin/java": `echo 'openjdk full version "` + javaVersion + `"'`,
	} {
		pooltest.WriteFile(t, path, "#!/bin/sh\n"+script)
		if err := os.Chmod(path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SPARK_HOME", home)
	t.Setenv("JAVA_HOME", home)
	return Options{
		Providers: fakeProviders{}, Python: filepath.Join(home, "python"), Timeout: 10 * time.Millisecond,
		CheckKernel: func(context.Context, string) error { return nil },
	}
}

func assertFinding(t *testing.T, findings []Finding, check string, status Status, fragments ...string) {
	t.Helper()
	for _, finding := range findings {
		if finding.Check != check {
			continue
		}
		for _, fragment := range fragments {
			if finding.Status != status || !strings.Contains(finding.Detail, fragment) {
				t.Errorf("got %+v, expected status %s and %q", finding, status, fragment)
			}
		}
		return
	}
	t.Errorf("no check is named %q in %+v", check, findings)
}

func TestRunChecksReportsBothVersionsWhenSparkCannotRunOnJava(t *testing.T) {
	options := newOptions(t, `pools.team.type = "remote"`, "3.5.1", "25.0.1")
	findings := RunChecks(t.Context(), options)
	assertFinding(t, findings, "PySpark", OK, "3.5.1")
	assertFinding(t, findings, "Java", Failed, "Spark 3.5.1", "Java 25", "set JAVA_HOME", "-m pip install")

	options.Selection.Name = "team"
	assertFinding(t, RunChecks(t.Context(), options), "Java", Warning, "Spark 3.5.1", "Java 25")
}

func TestRunChecksReportsTheKernelError(t *testing.T) {
	options := newOptions(t, "", "4.2.0", "25.0.1")
	options.CheckKernel = func(_ context.Context, python string) error { return errors.New(python + " is too old") }
	findings := RunChecks(t.Context(), options)
	assertFinding(t, findings, "Local cells", Failed, options.Python+" is too old")
	assertFinding(t, findings, "Java", OK, "25, ")
}

func TestRunChecksReportsEachPool(t *testing.T) {
	options := newOptions(t, `pools = { good.type = "remote", slow.type = "remote", denied.type = "remote" }`,
		"4.2.0", "25")
	findings := RunChecks(t.Context(), options)
	assertFinding(t, findings, "Pool good", OK, "somewhere (partly checked)")
	assertFinding(t, findings, "Pool slow", Failed, "somewhere: no response within 10ms")
	assertFinding(t, findings, "Pool denied", Failed, "403")

	options.Selection.Name = "ftp://user:" + pooltest.Secret + "@host"
	findings = RunChecks(t.Context(), options)
	assertFinding(t, findings, "Pool URL", Failed, "looks like https://")
	for _, finding := range findings {
		if finding.Check == "Pool good" || strings.Contains(finding.Check+finding.Detail, pooltest.Secret) {
			t.Errorf("unexpected finding %+v", finding)
		}
	}
}
