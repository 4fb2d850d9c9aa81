// Package debuglog appends the default slog logger's records to the file that SYNAPSE_KERNEL_LOG names, with secrets
// redacted. Without that variable, slog discards debug records and this package does nothing.
package debuglog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"synapsekernel/internal/secret"
)

const (
	// PathVariable is the environment variable that names the log file.
	PathVariable  = "SYNAPSE_KERNEL_LOG"
	maxValueRunes = 2000
)

// Open starts the log if SYNAPSE_KERNEL_LOG is set. The file stays open until the process exits.
func Open(version string) error {
	path := strings.TrimSpace(os.Getenv(PathVariable))
	if path == "" {
		return nil
	}
	file, err := openPrivateFile(path)
	if err != nil {
		return fmt.Errorf("no debug log is written: %w. Set %s to a writable file in an existing directory",
			err, PathVariable)
	}
	install(file)
	// Flags may contain secrets and data, so only the subcommand is logged.
	command, _, _ := strings.Cut(" "+strings.Join(os.Args[1:min(len(os.Args), 3)], " "), " -")
	slog.Debug("process started", "command", strings.TrimSpace(command), "version", version, "go", runtime.Version(),
		"os", runtime.GOOS, "arch", runtime.GOARCH, "parent_pid", os.Getppid())
	// Child processes may have another working directory.
	return os.Setenv(PathVariable, file.Name())
}

// openPrivateFile opens path for appending, so that the records of several processes, one write each, do not overlap.
func openPrivateFile(path string) (*os.File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o077 != 0 {
		if err := os.Chmod(path, info.Mode()&0o700); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func install(output io.Writer) {
	// slog.SetDefault also redirects the log package, whose messages belong on stderr.
	defer log.SetOutput(log.Writer())
	defer log.SetFlags(log.Flags())
	handler := slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: redactAttribute})
	slog.SetDefault(slog.New(handler).With("pid", os.Getpid()))
}

func isEnabled() bool { return slog.Default().Enabled(context.Background(), slog.LevelDebug) }

var (
	secretsMutex sync.Mutex
	// secretConfs is keyed by each conf's text, so that registering it again has no effect.
	secretConfs = map[string]map[string]string{}
	scrubber    *secret.Scrubber
)

// AddConf registers the secrets in a Spark conf or an environment, so that they are masked wherever they occur.
func AddConf(conf map[string]string) {
	if !isEnabled() {
		return
	}
	secretsMutex.Lock()
	defer secretsMutex.Unlock()
	if key := fmt.Sprintf("%q", conf); secretConfs[key] == nil {
		secretConfs[key] = maps.Clone(conf)
		scrubber = secret.NewScrubber(slices.Collect(maps.Values(secretConfs))...)
	}
}

// AddSecrets registers values that are masked wherever they occur.
func AddSecrets(values ...string) {
	for _, value := range values {
		AddConf(map[string]string{"secret": value})
	}
}

func redact(text string) string {
	secretsMutex.Lock()
	defer secretsMutex.Unlock()
	return scrubber.Scrub(text)
}

// responseError quotes a response, which may echo the request. That text is logged only by logRequest.
type responseError interface {
	error
	ResponseText() string
}

func redactAttribute(_ []string, attribute slog.Attr) slog.Attr {
	value := attribute.Value.Any()
	switch typed := value.(type) {
	case map[string]string:
		value = secret.MaskConf(typed)
	case []byte:
		value = string(typed)
	case error:
		if httpErr, ok := errors.AsType[responseError](typed); ok && httpErr.ResponseText() != "" {
			value = strings.ReplaceAll(typed.Error(), ": "+httpErr.ResponseText(), "")
		}
	}
	switch kind := attribute.Value.Kind(); {
	case value == nil:
		return slog.Attr{}
	case kind != slog.KindString && kind != slog.KindAny:
		return attribute
	case secret.IsKey(attribute.Key):
		return slog.String(attribute.Key, secret.Mask)
	}
	// Truncation follows redaction, which would not recognize half of a secret.
	return slog.String(attribute.Key, fmt.Sprintf("%.*s", maxValueRunes, redact(fmt.Sprintf("%+v", value))))
}
