package reader

import (
	"errors"
	"reflect"
	"regexp"
	"strings"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/values"
	"synapsekernel/internal/python/syntax"
)

// MagicUse is where the value of a local variable was expanded into the line of a magic.
type MagicUse struct {
	At        program.Location
	IsSetting bool // the magic is %synapse start
	IsConf    bool // and the value is in its --conf
}

// DynamicFlag is a flag of %synapse start whose value is only known when the notebook runs.
type DynamicFlag struct {
	Flag  string // as typed
	Value string // a partial value
	At    program.Location
}

var (
	// IPython's forms for a value in the line of a magic.
	expansionPattern = regexp.MustCompile(`\$\$|\{\{|\}\}|\$[\pL_][\pL\pN_.]*|\$?\{[^{}"]+\}`)
	limitPattern     = regexp.MustCompile(`(--limit[=\s]+)(?:\$([\pL\pN_]+)|\$?\{([\pL_][\pL\pN_]*)\})(\s|$)`)
	confPattern      = regexp.MustCompile(`--conf[=\s]+(?:"[^"]*"|'[^']*'|\S)+`)
	errUnknownValue  = errors.New("this line has a value that is only known when the notebook runs: write it out")
)

// readMagic reads the text after %synapse, or with a body the text after %%synapse.
func (r *reader) readMagic(line string, body *string, at program.Location, isConditional bool) {
	verb := cell.LineVerb(line)
	if body == nil && verb.ExportRule() == cell.ExportIgnored {
		return
	}
	command := invocation{at: at, bodyAt: at.AddLines(1)}
	if match := limitPattern.FindStringSubmatch(line); match != nil {
		command.limitVariable, line = match[2]+match[3], strings.Replace(line, match[0], match[1]+"1"+match[4], 1)
	}
	use := MagicUse{At: at, IsSetting: verb == cell.Start}
	// IPython splits a value at its spaces. Where that is not a valid command, each value is one argument.
	var err error
	for _, space := range []string{" ", spacePlaceholder} {
		var dynamicFlags []DynamicFlag
		command.Command, dynamicFlags, err = parseExpanded(r.expandLine(line, space, use), body, use)
		if err == nil && isConditional {
			// A Spark cell starts the same session if this line has not.
			isRedundant := verb == cell.Start && !command.Replace && len(dynamicFlags) == 0 &&
				reflect.DeepEqual(command.Settings, r.Session.Settings)
			if !isRedundant {
				r.rejectNestedMagic(at)
			}
			return
		} else if err == nil {
			r.Session.DynamicFlags = append(r.Session.DynamicFlags, dynamicFlags...)
			r.applyCommand(command)
			return
		}
	}
	r.report.Reject(at, "%v", err)
}

const spacePlaceholder = "\x03"

func (r *reader) expandLine(line, space string, use MagicUse) string {
	conf := strings.Join(confPattern.FindAllString(line, -1), " ")
	return expansionPattern.ReplaceAllStringFunc(line, func(form string) string {
		use.IsConf = strings.Contains(conf, form)
		if form == "$$" || form == "{{" || form == "}}" {
			return form[:1]
		}
		return strings.ReplaceAll(r.evaluateVariable(strings.Trim(form, "${}"), use), " ", space)
	})
}

// parseExpanded omits each flag of start whose value is unknown.
func parseExpanded(line string, body *string, use MagicUse) (cell.Command, []DynamicFlag, error) {
	var dynamicFlags []DynamicFlag
	if strings.ContainsAny(line, values.Unknown+spacePlaceholder) {
		tokens, err := cell.Tokenize(line)
		if err != nil {
			return cell.Command{}, nil, err
		}
		var known []string
		for _, token := range tokens {
			flag, value, _ := strings.Cut(token, "=")
			switch last := len(known) - 1; {
			case values.IsKnown(token):
				known = append(known, strings.ReplaceAll(token, spacePlaceholder, " "))
			case use.IsSetting && strings.HasPrefix(token, "-"):
				dynamicFlags = append(dynamicFlags, DynamicFlag{flag, value, use.At})
			case use.IsSetting && last > 0 && strings.HasPrefix(known[last], "-"):
				dynamicFlags, known = append(dynamicFlags, DynamicFlag{known[last], token, use.At}), known[:last]
			default:
				return cell.Command{}, nil, errUnknownValue
			}
		}
		line = ""
		for _, token := range known {
			line += " '" + strings.ReplaceAll(token, "'", `'"'"'`) + "'"
		}
	}
	command, err := cell.ParseLine(line)
	if body != nil {
		command, err = cell.ParseCell(line, *body)
	}
	return command, dynamicFlags, err
}

// findCurrentValue returns the expression that a local variable holds after the steps so far, or nil.
func (r *reader) findCurrentValue(name string) *syntax.Node {
	if r.pending != nil {
		for node := range r.pending.Walk() {
			if node.Text == name && (node.Is("arg") || node.Detail == "Store") {
				return nil
			}
		}
	}
	bindings := values.FindReachingBindings(r.Program, program.Local.Global(name), len(r.Program.Steps), nil)
	if len(bindings) != 1 || bindings[0].Node == nil || bindings[0].Step.Index < r.Program.DynamicEnd[program.Local] {
		return nil
	}
	return bindings[0].AssignedValue()
}

// evaluateVariable returns the current partial value of a local variable.
func (r *reader) evaluateVariable(name string, use MagicUse) string {
	evaluator := values.NewEvaluator(r.Program)
	value := evaluator.Evaluate(r.findCurrentValue(name))
	r.MagicVariables[name] = use
	for node := range evaluator.Results {
		if node.Is("Name") {
			r.MagicVariables[node.Text] = use
		}
	}
	return value
}

// evaluateArgument returns the constant text of an argument of run_line_magic or run_cell_magic.
func (r *reader) evaluateArgument(argument *syntax.Node, use MagicUse) (string, bool) {
	switch {
	case argument.Is("Str"):
		return argument.Text, true
	case argument.Is("Name"):
		value := r.evaluateVariable(argument.Text, use)
		return value, values.IsKnown(value)
	case argument.Dotted() != "json.dumps":
		return "", false
	}
	object := argument.Argument(0)
	// Any read of the variable could have changed its object.
	if object.Is("Name") && len(r.Program.Reads[program.Local.Global(object.Text)]) == 0 {
		r.MagicVariables[object.Text] = use
		object = r.findCurrentValue(object.Text)
	}
	return syntax.FormatJSON(object)
}
