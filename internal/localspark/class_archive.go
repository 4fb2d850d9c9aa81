package localspark

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"synapsekernel/internal/classarchive"
	"synapsekernel/internal/procgroup"
	"synapsekernel/internal/python"
	"synapsekernel/internal/sparkconf"
)

const (
	// ArchiveCommand is the subcommand of this program that calls BuildClassArchive with its argument.
	ArchiveCommand = "build-class-archive"
	workloadModule = "hosts.class_archive_workload"
	preloaderName  = "Preloader"
	// buildDelay is for the first queries, which take every core. A build slows them even at a low priority.
	buildDelay = 30 * time.Second
	// buildTimeout allows for a busy machine. A build takes about a minute of CPU time.
	buildTimeout = 30 * time.Minute
	// minBuildMemoryBytes is what a 4 GB machine has. On less, a build beside a session could exhaust the memory.
	minBuildMemoryBytes = 3500 << 20

	// minArchiveJavaVersion is the first long-term release that has -XX:ArchiveClassesAtExit.
	minArchiveJavaVersion = 17
	// minAOTJavaVersion is the first long-term release that logs the archive's errors with the tag aot.
	minAOTJavaVersion = 25
)

// archiveOptionPattern matches the JVM options that select an archive, or name a file of options that might.
var archiveOptionPattern = regexp.MustCompile(
	`^(@|-Xshare:|-XX:[+-]?(AOT|SharedArchiveFile|ArchiveClassesAtExit|DumpLoadedClassList|VMOptionsFile|Flags=))`)

func (i Installation) locateArchive() (classarchive.Entry, error) {
	return classarchive.Locate(i.Java, filepath.Join(i.Home, "jars"), python.Source(workloadModule))
}

// applyClassArchive makes command use the class archive and the preloader. If there is no archive,
// ScheduleArchiveBuild will build it.
func (l *Launch) applyClassArchive(ctx context.Context, command *javaCommand) {
	// The jars of spark.driver.extraClassPath precede Spark's, and may replace its classes.
	if l.javaVersion < minArchiveJavaVersion || l.hasJavaOption(command.options, archiveOptionPattern) ||
		!l.startsWithSparkJars(command.classPath) {
		return
	}
	entry, err := l.locateArchive()
	if err != nil {
		slog.DebugContext(ctx, "there can be no class archive", "error", err)
		return
	}
	path := entry.FindArchive()
	slog.DebugContext(ctx, "looked up the class archive", "path", path)
	if path == "" {
		l.isArchiveMissing = entry.CanBuild()
		return
	}
	// The archive's class path must be a prefix of this one and can have no directory, so the conf directory moves.
	jars, others := l.splitClassPath(command.classPath)
	command.classPath = append(jars, others...)
	// A JVM whose options do not match the archive's ignores it, and would log that to standard output.
	command.options = append(command.options, "-XX:SharedArchiveFile="+path, "-Xlog:cds*=off")
	if l.javaVersion >= minAOTJavaVersion {
		command.options = append(command.options, "-Xlog:aot*=off")
	}
	jar, err := l.compileJava(ctx, javaClass{name: preloaderName})
	if err != nil {
		slog.DebugContext(ctx, "starting without the preloader", "error", err)
		return
	}
	command.classPath, command.mainClass = append(command.classPath, jar), "synapsekernel."+preloaderName
}

func (l *Launch) isSparkJar(path string) bool {
	return filepath.Dir(path) == filepath.Join(l.Home, "jars")
}

// startsWithSparkJars reports whether only the conf directory precedes Spark's jars in classPath.
func (l *Launch) startsWithSparkJars(classPath []string) bool {
	index := slices.IndexFunc(classPath, l.isSparkJar)
	return index == 1 && filepath.Clean(classPath[0]) == filepath.Clean(l.getUserConfDirectory())
}

func (l *Launch) splitClassPath(classPath []string) (sparkJars, others []string) {
	for _, path := range classPath {
		if l.isSparkJar(path) {
			sparkJars = append(sparkJars, path)
		} else {
			others = append(others, path)
		}
	}
	return sparkJars, others
}

// ScheduleArchiveBuild builds the class archive if this launch had none: after buildDelay, or else on Close.
// Call it once, after Spark has started.
func (l *Launch) ScheduleArchiveBuild() {
	if l.isArchiveMissing {
		l.buildTimer = time.AfterFunc(buildDelay, l.startArchiveBuild)
	}
}

// startArchiveBuild starts a process that outlives this one, which may end before a build could.
func (l *Launch) startArchiveBuild() {
	program, err := os.Executable()
	builder := exec.Command(program, ArchiveCommand, l.Python)
	// The working directory may be one that the user is about to delete.
	builder.Dir, builder.SysProcAttr = l.Home, procgroup.Detached()
	builder.Env = append(slices.DeleteFunc(os.Environ(), sparkVariablePattern.MatchString), "SPARK_HOME="+l.Home)
	if err == nil {
		err = builder.Start()
	}
	slog.Debug("started the build of the class archive", "error", err)
	if err == nil {
		go func() { _ = builder.Wait() }()
	}
}

// sparkVariablePattern matches the variables with which the workload might reach the user's cluster, catalog or agents.
var sparkVariablePattern = regexp.MustCompile(`^((PY)?SPARK|HADOOP|YARN|HIVE)_|^\w*JAVA_(TOOL_)?OPTIONS=`)

// BuildClassArchive runs a workload on the Spark of pythonPath, and stores the classes that it loads.
// It changes the priority and the environment of this process.
func BuildClassArchive(ctx context.Context, pythonPath string) error {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	installation, err := Inspect(ctx, pythonPath)
	if err := errors.Join(err, procgroup.LowerPriority()); err != nil {
		return err
	}
	entry, err := installation.locateArchive()
	if err := errors.Join(err, checkMemory(ctx, installation.Java)); err != nil {
		return err
	}
	return entry.Build(func(outputPath string) error { return writeClassArchive(ctx, pythonPath, outputPath) })
}

var maxHeapFlagPattern = regexp.MustCompile(`\bMaxHeapSize\s*=\s*(\d+)`)

// checkMemory returns an error if the machine or the container has less than minBuildMemoryBytes.
func checkMemory(ctx context.Context, java string) error {
	// The JVM knows the limits of containers on every platform.
	flags, err := exec.CommandContext(ctx, java,
		"-XX:MaxRAMPercentage=100", "-XX:+UseSerialGC", "-Xms8m", "-XX:+PrintFlagsFinal", "-version").Output()
	match := maxHeapFlagPattern.FindSubmatch(flags)
	if match == nil {
		return errors.Join(fmt.Errorf("%s reports no MaxHeapSize", java), err)
	}
	if memoryBytes, _ := strconv.ParseInt(string(match[1]), 10, 64); memoryBytes < minBuildMemoryBytes {
		return fmt.Errorf("a build requires %d bytes of memory, and there are %d", minBuildMemoryBytes, memoryBytes)
	}
	return nil
}

// writeClassArchive uses the directory of outputPath for every file, and reads none of the user's conf.
func writeClassArchive(ctx context.Context, pythonPath, outputPath string) error {
	directory := filepath.Dir(outputPath)
	script := filepath.Join(directory, "workload.py")
	source := python.Load(workloadModule) + "\n" + python.Call(workloadModule, "main")
	err := errors.Join(os.Setenv("SPARK_CONF_DIR", filepath.Join(directory, "conf")),
		os.WriteFile(script, []byte(source), 0o600))
	if err != nil {
		return err
	}
	l, err := Prepare(ctx, Options{
		Python: pythonPath, IsInteractive: true, ProjectDirectory: directory, WorkingDirectory: directory,
		Conf: map[string]string{
			sparkconf.Master: "local[1]", "spark.ui.port": "0", "spark.sql.shuffle.partitions": "2",
		},
	})
	if err != nil {
		return err
	}
	defer l.Close()
	_, _ = l.compileJava(ctx, javaClass{name: preloaderName}) // This fills the cache for the next start.
	command, err := l.runLauncher(ctx, []string{"--properties-file", l.getPropertiesPath(), "workload.py"})
	if err != nil {
		return err
	}
	command.classPath, _ = l.splitClassPath(command.classPath)
	command.options = append(command.options,
		"-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir="+directory, "-XX:ArchiveClassesAtExit="+outputPath)
	argv := command.buildArgv()
	jvm := exec.Command(argv[0], argv[1:]...)
	var log strings.Builder
	jvm.Dir, jvm.Env, jvm.Stderr, jvm.WaitDelay = directory, l.Env, &log, time.Second
	group, err := procgroup.Start(jvm, directory, l.confDirectory)
	if err != nil {
		return err
	}
	defer group.Kill()
	defer context.AfterFunc(ctx, group.Kill)()
	if err := jvm.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("the workload failed: %w\n%s", err, &log)
	}
	return nil
}
