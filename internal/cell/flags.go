package cell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"synapsekernel/internal/suggest"
)

// flagSet binds flags to the fields of a Command.
type flagSet struct {
	*pflag.FlagSet
	command *Command
}

func (d definition) newFlagSet(command *Command) flagSet {
	flags := flagSet{pflag.NewFlagSet("synapse", pflag.ContinueOnError), command}
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	if d.addFlags != nil {
		d.addFlags(flags)
	}
	return flags
}

// flagCompletions completes the values of flags, by long name.
var flagCompletions = map[string]Completion{"compute-target": CompletePools, "output": CompleteVariables}

func (f flagSet) addWorkspaceFlags() { f.command.Settings.Workspace.AddFlags(f.FlagSet) }

// AddSettingsFlags defines the flags of start that also describe a job.
func AddSettingsFlags(flags *pflag.FlagSet, settings *Settings) {
	resources := &settings.Resources
	flags.StringVarP(&settings.Pool, "compute-target", "c", "", "the `POOL`: local, serverless, a name or a Livy URL")
	flags.StringVarP(&settings.Environment, "environment", "e", "",
		"the `NAME` of an Azure ML environment whose conda packages to install")
	flags.StringVar(&settings.EnvironmentVersion, "environment-version", "",
		"that environment's `VERSION` (default: the latest)")
	flags.Func("conf", "a Spark setting, as `KEY=VALUE`; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE")
		}
		if settings.Conf == nil {
			settings.Conf = map[string]string{}
		}
		settings.Conf[key] = value
		return nil
	})
	flags.Func("driver-memory", "the driver's memory `SIZE`, such as 8g", setMemory(&resources.DriverMemory))
	flags.Func("driver-cores", "the driver's `N` cores", setCount(&resources.DriverCores))
	flags.Func("executor-memory", "each executor's memory `SIZE`", setMemory(&resources.ExecutorMemory))
	flags.Func("executor-cores", "each executor's `N` cores", setCount(&resources.ExecutorCores))
	flags.FuncP("num-executors", "n", "start `N` executors", setCount(&resources.NumExecutors))
	flags.StringVar(&settings.InstanceType, "instance-type", "", "the instance `TYPE` on serverless Spark")
	flags.StringVar(&settings.RuntimeVersion, "runtime-version", "", "the Spark `VERSION` on serverless Spark")
}

func (f flagSet) addStartFlags() {
	settings := &f.command.Settings
	AddSettingsFlags(f.FlagSet, settings)
	f.FuncP("session-timeout", "t", "stop the session after `MINUTES` with no cell running",
		setDuration(&settings.IdleTimeout, time.Minute, false))
	f.Func("start-timeout", "cancel the start after `SECONDS` (0: never)",
		setDuration(&settings.StartTimeout, time.Second, true))
	f.StringVar(&settings.Name, "name", "", "the session's `NAME`, for attach")
	f.BoolVar(&settings.Keep, "keep", false, "leave the session running when the kernel exits")
	f.BoolVar(&f.command.Replace, "replace", false, "stop the running session first")
	f.addWorkspaceFlags()
}

func (f flagSet) addPushFlags() {
	f.BoolVar(&f.command.ToSpark, "to-spark", false, "convert each pandas DataFrame to a Spark DataFrame")
	f.addMaxSizeFlag()
}

func (f flagSet) addMaxSizeFlag() {
	f.Func("max-size", "the maximum `SIZE` to transfer, such as 4g", setSize(&f.command.MaxBytes))
}

func (f flagSet) addPullFlags() {
	f.Func("limit", "pull only the first `N` rows", setCount(&f.command.MaxRows))
	f.addMaxSizeFlag()
}

func (f flagSet) addExecuteFlags() {
	f.StringArrayVarP(&f.command.Inputs, "input", "i", nil, "push these local variables first, as `a,b`")
	f.StringArrayVarP(&f.command.Outputs, "output", "o", nil, "pull these variables afterwards, as `x,y`")
	f.addPullFlags()
}

// Flag has the names of a flag, with their dashes. Short may be empty.
type Flag struct{ Long, Short string }

func describeFlag(flag *pflag.Flag) Flag {
	names := Flag{Long: "--" + flag.Name}
	if flag.Shorthand != "" {
		names.Short = "-" + flag.Shorthand
	}
	return names
}

// FindJobFlag resolves any spelling of a flag of start, and reports whether AddSettingsFlags defines it.
func FindJobFlag(typed string) (Flag, bool) {
	jobFlags := pflag.NewFlagSet("job", pflag.ContinueOnError)
	AddSettingsFlags(jobFlags, &Settings{})
	flag, _ := definition{addFlags: flagSet.addStartFlags}.newFlagSet(&Command{}).find(typed)
	if flag == nil || jobFlags.Lookup(flag.Name) == nil {
		return Flag{}, false
	}
	return describeFlag(flag), true
}

func (f flagSet) listLongNames() []string {
	var names []string
	f.VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return names
}

var flagPattern = regexp.MustCompile(`^--?[A-Za-z]`)

// parse stores the flags among tokens in the command, and returns the positional arguments.
func (f flagSet) parse(tokens []string) ([]string, error) {
	for i := 0; i < len(tokens) && tokens[i] != "--"; i++ {
		if !strings.HasPrefix(tokens[i], "-") || tokens[i] == "-" {
			continue
		}
		typed, _, hasValue := strings.Cut(tokens[i], "=")
		flag, hasAttachedValue := f.find(typed)
		if flag == nil {
			return nil, f.newUnknownFlagError(typed)
		}
		if hasAttachedValue {
			continue
		}
		tokens[i] = "--" + flag.Name + tokens[i][len(typed):]
		if !hasValue && flag.NoOptDefVal == "" {
			i++
			if i == len(tokens) || flagPattern.MatchString(tokens[i]) {
				return nil, fmt.Errorf("%s needs a value", typed)
			}
		}
	}
	err := f.ParseAll(tokens, func(flag *pflag.Flag, value string) error {
		// pflag's own message would repeat the value, which in --conf may be a secret.
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
		return nil
	})
	return f.Args(), err
}

// find accepts the spellings that argparse does, as azureml-synapse did: a long name, a unique prefix of one,
// a shorthand, or a shorthand with its value attached.
func (f flagSet) find(typed string) (flag *pflag.Flag, hasAttachedValue bool) {
	name, isLong := strings.CutPrefix(typed, "--")
	if !isLong {
		if len(typed) < 2 || typed[0] != '-' || f.Lookup(typed[1:]) != nil {
			return nil, false
		}
		return f.ShorthandLookup(typed[1:2]), len(typed) > 2
	}
	if exact := f.Lookup(name); exact != nil {
		return exact, false
	}
	for _, candidate := range f.listLongNames() {
		if strings.HasPrefix(candidate, typed) {
			if flag != nil {
				return nil, false
			}
			flag = f.Lookup(candidate[2:])
		}
	}
	return flag, false
}

func (f flagSet) newUnknownFlagError(typed string) error {
	known := f.listLongNames()
	if len(known) == 0 {
		return fmt.Errorf("unknown flag %s; this command takes none", typed)
	}
	hint := cmp.Or(suggest.Hint(typed, known), "; the flags are "+strings.Join(known, ", "))
	return fmt.Errorf("unknown flag %s%s", typed, hint)
}

func setCount(target *int) func(string) error {
	return func(text string) error {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 {
			return fmt.Errorf("%q is not a positive integer", text)
		}
		*target = count
		return nil
	}
}

func setDuration(target *time.Duration, unit time.Duration, allowsZero bool) func(string) error {
	return func(text string) error {
		count, err := strconv.ParseFloat(text, 64)
		duration := count * float64(unit)
		if err != nil || !(duration >= 1 && duration < math.MaxInt64 || allowsZero && duration == 0) {
			return fmt.Errorf("%q is not a positive number", text)
		}
		*target = time.Duration(duration)
		return nil
	}
}

var (
	memoryPattern = regexp.MustCompile(`(?i)^[1-9]\d*[kmgtp]b?$`)
	sizePattern   = regexp.MustCompile(`(?i)^(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?$`)
)

func setMemory(target *string) func(string) error {
	return func(text string) error {
		if !memoryPattern.MatchString(text) {
			return fmt.Errorf("%q is not a size such as 512m or 8g", text)
		}
		*target = text
		return nil
	}
}

func setSize(target *int64) func(string) error {
	return func(text string) error {
		var size float64
		if match := sizePattern.FindStringSubmatch(strings.ToLower(text)); match != nil {
			size, _ = strconv.ParseFloat(match[1], 64)
			if match[2] != "" {
				size *= math.Pow(1024, float64(1+strings.Index("kmgt", match[2])))
			}
		}
		if size < 1 || size >= math.MaxInt64 {
			return fmt.Errorf("%q is not a size such as 500m or 4g", text)
		}
		*target = int64(size)
		return nil
	}
}
