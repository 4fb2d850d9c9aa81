package cell

import (
	"math"
	"slices"
	"strings"
)

// Verb identifies a command. Package magics has one handler for each.
type Verb string

// The verbs that follow %synapse.
const (
	Start     Verb = "start"
	Stop      Verb = "stop"
	Meta      Verb = "meta"
	List      Verb = "list"
	Help      Verb = "help"
	Sessions  Verb = "sessions"
	Attach    Verb = "attach"
	Logs      Verb = "logs"
	Push      Verb = "push"
	Pull      Verb = "pull"
	Run       Verb = "run"
	Add       Verb = "add"
	Resolve   Verb = "resolve"
	Export    Verb = "export"
	Job       Verb = "job"
	Client    Verb = "client"    // accepted for azureml-synapse notebooks
	Telemetry Verb = "telemetry" // accepted for azureml-synapse notebooks
)

// The verbs that a cell magic implies.
const (
	Execute   Verb = "execute"   // run Body on Spark
	Local     Verb = "local"     // %%local: pull Outputs, then run Body in the local Python
	Configure Verb = "configure" // %%configure: Settings for the next session
)

// ExportRule is the effect of a command on an exported job.
type ExportRule int

const (
	ExportUndefined   ExportRule = iota // export must reject the command
	ExportIgnored                       // no effect
	ExportDeclaration                   // the same effect wherever and however often it runs
	ExportStep                          // an effect at its position in the notebook
)

// Completion is a source of completion candidates.
type Completion int

const (
	CompleteLocally   Completion = iota // IPython's: local variables and paths
	CompleteCommands                    // the names in the command table
	CompletePools                       // the configured pools
	CompleteSessions                    // the recorded sessions
	CompleteVariables                   // the session's variables
)

// definition is one row of the command table.
type definition struct {
	verb Verb
	// name follows the magic. It is empty for a verb that only a hosted notebook's magic implies.
	name     string
	language Language
	// A command with no help is accepted but not listed.
	usage, help string
	export      ExportRule
	completion  Completion

	addFlags         func(flagSet)
	minArgs, maxArgs int
	// isValid, if set, checks the positional arguments.
	isValid func(args []string) bool
	// isRaw leaves the arguments and flags unparsed.
	isRaw bool
}

const unlimited = math.MaxInt

var commandTable = []definition{
	defineLanguage("pyspark", PySpark, "run the cell as PySpark (the default)"),
	defineLanguage("sql", SQL, "run the cell as Spark SQL; :name binds a variable"),
	defineLanguage("scala", Scala, "run the cell as Scala"),
	defineLanguage("spark", Scala, "the same as scala"),
	{
		verb: Start, name: "start", usage: "[-c POOL] [flags]", export: ExportDeclaration,
		help: "start a Spark session; as %%synapse start, the body is JSON Spark conf", addFlags: flagSet.addStartFlags,
	},
	{verb: Stop, name: "stop", help: "stop the session", export: ExportStep},
	{verb: Meta, name: "meta", help: "show the session's metadata", export: ExportIgnored},
	{verb: List, name: "list", help: "list the pools", export: ExportIgnored, addFlags: flagSet.addWorkspaceFlags},
	{
		verb: Sessions, name: "sessions", usage: "[stop NAME]", help: "list your running sessions",
		export: ExportIgnored, completion: CompleteSessions, maxArgs: 2, isValid: isSessionsArgs,
	},
	{
		verb: Attach, name: "attach", usage: "NAME", help: "attach to a running session",
		export: ExportStep, completion: CompleteSessions, minArgs: 1, maxArgs: 1,
	},
	{verb: Logs, name: "logs", help: "show the driver's log", export: ExportIgnored},
	{
		verb: Push, name: "push", usage: "NAME...", help: "copy local variables to the session",
		export: ExportStep, addFlags: flagSet.addPushFlags, minArgs: 1, maxArgs: unlimited,
	},
	{
		verb: Pull, name: "pull", usage: "NAME...", export: ExportStep, completion: CompleteVariables,
		help:     "copy the session's variables here, a Spark DataFrame as pandas",
		addFlags: flagSet.addPullFlags, minArgs: 1, maxArgs: unlimited,
	},
	{
		verb: Run, name: "run", usage: "FILE [-p NAME=VALUE]...", help: "run a notebook or a script in the session",
		export: ExportStep, addFlags: flagSet.addRunFlags, minArgs: 1, maxArgs: 1,
	},
	{
		verb: Add, name: "add", usage: "PATH...", help: "make a local module or package importable in the session",
		export: ExportDeclaration, minArgs: 1, maxArgs: unlimited,
	},
	{
		verb: Resolve, name: "resolve", usage: "NAME=azureml:...", export: ExportStep,
		help:    "set a session variable to the storage URI of a datastore path or data asset",
		minArgs: 1, maxArgs: unlimited, isValid: isResolveArgs,
	},
	{
		verb: Export, name: "export", usage: "[NOTEBOOK] -o DIR", help: "turn the notebook into a batch job",
		export: ExportIgnored, isRaw: true,
	},
	{
		verb: Job, name: "job", usage: "COMMAND ...", help: "run and follow batch jobs; --help lists the commands",
		export: ExportIgnored, isRaw: true,
	},
	{
		verb: Help, name: "help", usage: "[COMMAND]", help: "show this help",
		export: ExportIgnored, completion: CompleteCommands, maxArgs: 1,
	},
	{verb: Client, name: "client", export: ExportIgnored, isRaw: true},
	{verb: Telemetry, name: "telemetry", export: ExportIgnored, isRaw: true},
	{verb: Local, export: ExportStep},
	{verb: Configure, export: ExportStep},
}

func defineLanguage(name string, language Language, help string) definition {
	return definition{
		verb: Execute, name: name, language: language, usage: "[-i a,b] [-o x,y]", help: help,
		export: ExportStep, addFlags: flagSet.addExecuteFlags,
	}
}

func isSessionsArgs(args []string) bool {
	return len(args) == 0 || len(args) == 2 && strings.EqualFold(args[0], "stop")
}

func isResolveArgs(args []string) bool {
	return !slices.ContainsFunc(args, func(pair string) bool {
		name, reference, _ := strings.Cut(pair, "=")
		return !IsName(name) || reference == ""
	})
}

func findDefinition(name string) (definition, bool) {
	for _, row := range commandTable {
		if name != "" && strings.EqualFold(row.name, name) {
			return row, true
		}
	}
	return definition{}, false
}

// ListVerbs returns each verb in the command table once.
func ListVerbs() []Verb {
	var verbs []Verb
	for _, row := range commandTable {
		verbs = append(verbs, row.verb)
	}
	return slices.Compact(verbs)
}

// ExportRule returns the verb's rule, or ExportUndefined if it is not in the command table.
func (v Verb) ExportRule() ExportRule {
	for _, row := range commandTable {
		if row.verb == v {
			return row.export
		}
	}
	return ExportUndefined
}
