// Package localspark starts the Spark on this machine, for sessions and jobs alike.
package localspark

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"synapsekernel/internal/metastore"
	"synapsekernel/internal/python/interpreter"
	"synapsekernel/internal/textfile"
)

// Options select the Spark to start and its configuration.
type Options struct {
	// Python is empty for interpreter.FindPython's choice.
	Python string
	Conf   map[string]string
	// SourceText is the code and arguments that will run, and ModuleText the code that it might import. A cloud URI,
	// a lakehouse path or a use of Delta Lake in either adds the support for it.
	SourceText, ModuleText string
	// IsInteractive lets a query run while another one occupies every thread.
	IsInteractive bool
	// ProjectDirectory is the root of the lakehouse, and WorkingDirectory is Spark's. Empty is the current directory.
	ProjectDirectory, WorkingDirectory string
}

// Launch is a prepared start of Spark. Close it after Spark has exited.
type Launch struct {
	Installation
	// Env is the complete environment. It also passes the conf to a Python process that builds a SparkSession.
	Env []string

	conf             map[string]string
	userDefaults     []byte
	workingDirectory string
	// confDirectory is private. The conf may contain secrets, and a command line is visible to every user.
	confDirectory string
	isInteractive bool
	// isArchiveMissing is set if the JVM could have used a class archive, and one may be built.
	isArchiveMissing bool
	buildTimer       *time.Timer

	// mounts is nil if Spark has executors, and metastore also if the user has configured a catalog.
	mounts    mounts
	metastore *metastore.Server
	// driverServer responds to the Python driver's requests. It is nil if mounts is.
	driverServer *http.Server

	// mutex guards the remaining fields.
	mutex sync.Mutex
	// isLoaded holds the features that Spark has received.
	isLoaded map[string]bool
	// latestContext is that of the latest cell or of the job. A prompt to authenticate is reported there.
	latestContext context.Context
	// nextDeltaAttempt delays another download of Delta Lake after one has failed with deltaError.
	nextDeltaAttempt time.Time
	deltaError       error
	tokenServer      *http.Server
}

// Prepare finds Spark and writes its conf.
func Prepare(ctx context.Context, options Options) (*Launch, error) {
	python, err := interpreter.FindPython(options.Python)
	if err != nil {
		return nil, err
	}
	l := &Launch{conf: map[string]string{}, isLoaded: map[string]bool{}, isInteractive: options.IsInteractive}
	if l.Installation, err = Inspect(ctx, python); err != nil {
		return nil, err
	}
	maps.Copy(l.conf, options.Conf)
	if l.confDirectory, err = os.MkdirTemp("", "synapse-kernel-spark-"); err != nil {
		return nil, err
	}
	if err := l.configure(ctx, options); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Launch) configure(ctx context.Context, options Options) (err error) {
	// --properties-file replaces the user's spark-defaults.conf, so its content is copied.
	l.userDefaults, err = textfile.Read(filepath.Join(l.getUserConfDirectory(), "spark-defaults.conf"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if l.workingDirectory, err = resolveDirectory(options.WorkingDirectory); err != nil {
		return err
	}
	defaults := map[string]string{"spark.master": "local[*]", "spark.ui.showConsoleProgress": "false"}
	if options.IsInteractive {
		defaults["spark.scheduler.mode"] = "FAIR"
	} else {
		defaults["spark.log.level"] = "WARN" // As in PySpark's shell: at INFO, Spark's log obscures a job's output.
	}
	l.Env = append(os.Environ(), "SPARK_HOME="+l.Home, "PYSPARK_PYTHON="+l.Python,
		"PYSPARK_DRIVER_PYTHON="+l.Python, "PYSPARK_DRIVER_PYTHON_OPTS=")
	if !l.hasPySparkPackage {
		libraries, _ := filepath.Glob(filepath.Join(l.Home, "python", "lib", "*.zip"))
		l.PrependPath("PYTHONPATH", libraries...)
	}
	if l.isSingleProcess() {
		// Otherwise Spark's ports, which have no authentication, listen on every interface.
		defaults["spark.driver.bindAddress"], defaults["spark.driver.host"] = "127.0.0.1", "127.0.0.1"
		l.Env = append(l.Env, "SPARK_LOCAL_IP=127.0.0.1")
		// The defaults suit a cluster: with them, Delta's VACUUM runs 10,000 tasks, and every snapshot 50.
		coreCount := strconv.Itoa(runtime.NumCPU())
		defaults["spark.sql.sources.parallelPartitionDiscovery.parallelism"] = coreCount
		defaults["spark.databricks.delta.snapshotPartitions"] = coreCount
		// The web UI slows a short job, and `job history` shows its pages from the event log.
		defaults["spark.ui.enabled"] = strconv.FormatBool(options.IsInteractive)
		if err := l.openLakehouse(options.ProjectDirectory, defaults); err != nil {
			return err
		}
	} else {
		executorPython := cmp.Or(l.conf["spark.pyspark.python"], os.Getenv("PYSPARK_PYTHON"), "python3")
		l.Env = append(l.Env, "PYSPARK_PYTHON="+executorPython)
		defaults[WarehouseKey], err = filepath.Abs(filepath.Join(options.ProjectDirectory, DefaultWarehouse))
		if err != nil {
			return err
		}
	}

	required, err := l.buildExtension(ctx, options.SourceText+"\n"+formatProperties(l.conf), options.ModuleText)
	if err != nil {
		return err
	}
	l.applyAtStart(required)
	l.addNioFileSystem(ctx)
	maps.Copy(defaults, l.getStorageDefaults())

	// PySpark splits this as a shell would.
	quoted := "'" + strings.ReplaceAll(l.getPropertiesPath(), "'", `'\''`) + "'"
	l.Env = append(l.Env, "PYSPARK_SUBMIT_ARGS=--properties-file "+quoted+" "+gatewayResource)
	// The last occurrence of a key takes precedence.
	text := formatProperties(defaults) + string(l.userDefaults) + "\n\n" + formatProperties(l.conf)
	return os.WriteFile(l.getPropertiesPath(), []byte(text), 0o600)
}

func (l *Launch) getUserConfDirectory() string {
	return cmp.Or(os.Getenv("SPARK_CONF_DIR"), filepath.Join(l.Home, "conf"))
}

// getConf returns the value that the conf or else spark-defaults.conf has for key, or "".
func (l *Launch) getConf(key string) string {
	return cmp.Or(l.conf[key], findProperty(l.userDefaults, key))
}

// appendToConfList sets key in target to getConf(key), a comma-separated list, followed by elements.
func (l *Launch) appendToConfList(target map[string]string, key string, elements ...string) {
	target[key] = strings.Join(mergeLists(strings.Split(l.getConf(key), ","), elements), ",")
}

// isSingleProcess reports whether the driver runs all tasks, so that they see this machine's files and ports.
func (l *Launch) isSingleProcess() bool {
	return strings.HasPrefix(cmp.Or(l.getConf("spark.master"), "local"), "local")
}

// getEnv returns the value of a variable in Env.
func (l *Launch) getEnv(name string) string {
	for _, variable := range slices.Backward(l.Env) {
		if value, isMatch := strings.CutPrefix(variable, name+"="); isMatch {
			return value
		}
	}
	return ""
}

// PrependPath adds paths to the search path in a variable of Env.
func (l *Launch) PrependPath(name string, paths ...string) {
	if len(paths) > 0 {
		paths = mergeLists(paths, filepath.SplitList(l.getEnv(name)))
		l.Env = append(l.Env, name+"="+strings.Join(paths, string(filepath.ListSeparator)))
	}
}

func (l *Launch) getPropertiesPath() string {
	return filepath.Join(l.confDirectory, "spark.properties")
}

// mergeLists concatenates two lists, without duplicates or empty elements.
func mergeLists(first, second []string) (all []string) {
	for _, element := range slices.Concat(first, second) {
		if element != "" && !slices.Contains(all, element) {
			all = append(all, element)
		}
	}
	return all
}

// App is what spark-submit runs.
type App struct {
	File, ClassName, Name          string
	Args                           []string
	PyFiles, Jars, Files, Archives []string
}

// BuildSubmitCommand returns the command line that runs an application. Run it with Env.
func (l *Launch) BuildSubmitCommand(ctx context.Context, app App) ([]string, error) {
	if len(app.Jars) > 0 {
		// --jars replaces spark.jars, which includes the connectors.
		app.Jars = mergeLists(app.Jars, strings.Split(l.conf["spark.jars"], ","))
	}
	argv := []string{l.ScriptPath("spark-submit"), "--properties-file", l.getPropertiesPath()}
	for _, option := range [][2]string{
		{"--class", app.ClassName}, {"--name", app.Name},
		{"--py-files", strings.Join(app.PyFiles, ",")}, {"--jars", strings.Join(app.Jars, ",")},
		{"--files", strings.Join(app.Files, ",")}, {"--archives", strings.Join(app.Archives, ",")},
	} {
		if option[1] != "" {
			argv = append(argv, option[0], option[1])
		}
	}
	argv = append(append(argv, app.File), app.Args...)
	// Spark's scripts for Windows pass every argument through cmd.exe several times, which runs what follows an & and
	// replaces the %2 of a file URI.
	if isWindows || !l.requiresScripts() {
		l.Env = append(l.Env, "PYTHONHASHSEED=0") // As spark-submit does.
		return l.buildDriverCommand(ctx, argv[1:], app.Args)
	}
	return argv, nil
}

// ConfDirectory returns the directory that contains the conf until Close.
func (l *Launch) ConfDirectory() string { return l.confDirectory }

// Close stops the servers that Spark used, and removes the conf from the disk.
func (l *Launch) Close() error {
	if l.buildTimer != nil && l.buildTimer.Stop() {
		l.startArchiveBuild()
	}
	if l.driverServer != nil {
		_ = l.driverServer.Close()
	}
	if l.metastore != nil {
		l.metastore.Close()
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.tokenServer != nil {
		_ = l.tokenServer.Close()
	}
	return os.RemoveAll(l.confDirectory)
}
