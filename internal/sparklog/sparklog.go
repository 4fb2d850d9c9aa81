// Package sparklog extracts the cause of a Spark application's failure from its log.
package sparklog

import (
	"regexp"
	"slices"
	"strings"
)

const maxCauseLines = 10

// StartError reports that an application terminated before it was ready.
type StartError struct {
	State string
	// Cause is the service's error messages, followed by the log's error lines.
	Cause string
	// Hint is the fix for a known cause, or empty.
	Hint string
}

func (e *StartError) Error() string {
	return strings.TrimSpace("Spark did not start: its state is " + e.State + ".\n" + e.Cause + "\n" + e.Hint)
}

var (
	errorLine  = regexp.MustCompile(`(Exception|Error|\bERROR)\b|^(Caused by|Could not|Invalid )|unresolved dependency`)
	stackFrame = regexp.MustCompile(`^\s+(at |\.\.\. \d+ more)`)
)

// NewStartError builds a StartError from the service's error messages and the application's log, whose elements may
// each contain several lines. If no line looks like an error, it uses the last lines.
func NewStartError(state string, messages, log []string) *StartError {
	var errorLines, lines []string
	for line := range strings.Lines(strings.Join(log, "\n")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || stackFrame.MatchString(line) {
			continue
		}
		lines = append(lines, line)
		// The first errors are the cause; later ones are its consequences.
		if len(errorLines) < maxCauseLines && errorLine.MatchString(line) && !slices.Contains(errorLines, line) {
			errorLines = append(errorLines, line)
		}
	}
	if len(errorLines) == 0 {
		errorLines = lines[max(0, len(lines)-maxCauseLines):]
	}
	cause := strings.TrimSpace(strings.Join(slices.Concat(messages, errorLines), "\n"))
	return &StartError{State: state, Cause: cause, Hint: FindHint(cause)}
}

var knownCauses = []struct{ pattern, hint string }{
	{`LIBRARY_MANAGEMENT_FAILED`, "The environment's packages could not be installed. Check that " +
		"its conda file resolves on Linux with the pool's Python, and that the pool can reach its channels."},
	{`UNABLE_TO_REGISTER_JOB_WITH_TOKEN_PROVIDER`, "Synapse could not obtain a token for your identity. " +
		"Run `az login` again, and check that you have a Synapse RBAC role in the workspace."},
	{`ClientIpAddressNotAuthorized`, "The Synapse workspace's firewall blocks this machine. " +
		"Add its IP address under Networking in the Azure portal."},
	{
		`(?i)quota|CAPACITY_EXCEEDED|TooManyRequestsForCapacity|exceeds? .*(vcores|capacity)|` +
			`vcores.*(exceed|available|limit)|larger than .*pool`,
		"It needs more cores than the pool or its quota has free. Request fewer (-n, --executor-cores, " +
			"--driver-cores), stop other sessions (`synapse-kernel sessions`), or raise the quota.",
	},
	{`(?i)too many sessions`,
		"The server is at its limit of sessions. Stop one (`synapse-kernel sessions`), or try again shortly."},
	{`Duplicate session name`, "Choose another --name. Livy retains the name of a terminated session for ten minutes."},
	{`above the max threshold|Could not reserve enough space|Invalid maximum heap size|must be at least \d+`,
		"The pool cannot allocate the requested memory. Change --driver-memory or --executor-memory."},
	{`unresolved dependency`, "A package in spark.jars.packages was not found. " +
		"Check its coordinates, and that the pool can reach its repository."},
	{`(?i)blacklisted configuration`, "The server's administrator forbids that conf key. Remove it."},
	{`cannot be added to user sessions`, "Livy reads local files only from livy.file.local-dir-whitelist. " +
		"Put the file in shared storage, or set the pool's staging."},
}

// FindHint returns the fix for the first known cause that text matches, or "".
func FindHint(text string) string {
	for _, cause := range knownCauses {
		if regexp.MustCompile(cause.pattern).MatchString(text) {
			return cause.hint
		}
	}
	return ""
}
