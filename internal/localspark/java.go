package localspark

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// FindJava returns the java that Spark's scripts run.
func FindJava() (string, error) {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		java, err := exec.LookPath(filepath.Join(home, "bin", "java"))
		if err != nil {
			return "", fmt.Errorf("JAVA_HOME is %s, which has no bin/java. Set it to a JDK, or unset it", home)
		}
		return java, nil
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return "", errors.New("Spark requires Java, and there is no java on PATH. " +
			"Install Java 25 (Java 17 for a Spark older than 4.2), or set JAVA_HOME")
	}
	return java, nil
}

var javaFullVersion = regexp.MustCompile(`full version "(?:1\.)?(\d+)`)

// ReadJavaVersion returns the major version of java, or 0 if java does not report one. It starts no JVM.
func ReadJavaVersion(java string) int {
	output, _ := exec.Command(java, "-fullversion").CombinedOutput()
	match := javaFullVersion.FindSubmatch(output)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

// checkJavaVersion rejects a Java major version on which this Spark fails.
func (i Installation) checkJavaVersion(major int) error {
	mismatch := fmt.Sprintf("Spark %s does not run on Java %d (%s)", i.SparkVersion, major, i.Java)
	switch {
	case major == 0:
		return fmt.Errorf("`%s -fullversion` reports no Java version. Install a JDK, and set JAVA_HOME to it", i.Java)
	case major < 17 && !isOlderThan(i.SparkVersion, "4.0"):
		return fmt.Errorf("%s. Install Java 17 or 21, and set JAVA_HOME to it", mismatch)
	// Java 23 disabled Subject.getSubject, which the Hadoop client in these releases calls.
	case major >= 23 && isOlderThan(i.SparkVersion, "4.2"):
		return fmt.Errorf("%s. Install Java 17 and set JAVA_HOME to it, or upgrade Spark with:\n  %s",
			mismatch, i.formatPipCommand())
	}
	return nil
}
