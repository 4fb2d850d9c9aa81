package cell

import (
	"errors"
	"fmt"
	"maps"
	"strings"
)

// ParseLine parses the text after `%synapse`, in which IPython has expanded the $variables.
func ParseLine(line string) (Command, error) {
	tokens, err := Tokenize(line)
	if err != nil {
		return Command{}, err
	}
	if len(tokens) == 0 {
		return Command{Verb: Help}, nil
	}
	if row, _ := findDefinition(tokens[0]); row.verb == Execute {
		return Command{}, fmt.Errorf("%s is a cell magic: write %%%%synapse %[1]s as the cell's first line", tokens[0])
	}
	return parseCommand(tokens, listNames(false, true))
}

// ParseCell parses the text after `%%synapse` on the first line, and the cell's body.
func ParseCell(line, body string) (Command, error) {
	tokens, err := Tokenize(line)
	if err != nil {
		return Command{}, err
	}
	body = Dedent(body)
	if isExecute(tokens) {
		return parseExecute(tokens, body)
	}
	command, err := parseCommand(tokens, listNames(true, true))
	if err != nil || HasOnlyComments(body) {
		return command, err
	}
	if command.Verb != Start {
		return Command{}, fmt.Errorf(
			"%%%%synapse %s would ignore the rest of the cell: write %%synapse %[1]s, with one %%", command.Verb)
	}
	object, err := parseObject(body)
	if err != nil {
		return Command{}, err
	}
	conf, err := parseConf(object)
	if len(conf) > 0 {
		maps.Copy(conf, command.Settings.Conf)
		command.Settings.Conf = conf
	}
	return command, err
}

// isExecute reports whether the tokens after `%%synapse` make the body code.
func isExecute(tokens []string) bool {
	if len(tokens) == 0 {
		return true
	}
	row, _ := findDefinition(tokens[0])
	return row.verb == Execute || strings.HasPrefix(tokens[0], "-") && !isHelpFlag(tokens[0])
}

func parseExecute(tokens []string, body string) (Command, error) {
	command := Command{Verb: Execute, Language: PySpark, Body: body, BodyLine: 1}
	args, err := definition{addFlags: flagSet.addExecuteFlags}.newFlagSet(&command).parse(joinLists(tokens))
	if err != nil {
		return Command{}, err
	}
	if len(args) > 0 {
		if row, _ := findDefinition(args[0]); row.verb == Execute {
			command.Language, args = row.language, args[1:]
		}
	}
	if len(args) > 0 {
		return Command{}, fmt.Errorf(
			"unexpected %q: code starts on the next line, and names are joined by commas, as in -i a,b", args[0])
	}
	return validateTransfers(command)
}

func parseCommand(tokens, knownNames []string) (Command, error) {
	row, found := findDefinition(tokens[0])
	switch {
	case isHelpFlag(tokens[0]):
		return Command{Verb: Help}, nil
	case !found:
		return Command{}, newUnknownCommandError(tokens[0], knownNames)
	case row.isRaw:
		return Command{Verb: row.verb, Args: tokens[1:]}, nil
	case len(tokens) == 2 && isHelpFlag(tokens[1]):
		return Command{Verb: Help, Args: []string{row.name}}, nil
	}
	command := Command{Verb: row.verb}
	args, err := row.newFlagSet(&command).parse(tokens[1:])
	if err != nil {
		return Command{}, err
	}
	if len(args) < row.minArgs || len(args) > row.maxArgs || row.isValid != nil && !row.isValid(args) {
		return Command{}, fmt.Errorf("write it as %s", row.formatUsage())
	}
	switch row.verb {
	case Push:
		command.Inputs = args
	case Pull:
		command.Outputs = args
	default:
		command.Args = args
	}
	return validateTransfers(command)
}

func validateTransfers(command Command) (Command, error) {
	var inputErr, outputErr error
	command.Inputs, inputErr = parseNames(command.Inputs)
	command.Outputs, outputErr = parseNames(command.Outputs)
	switch {
	case inputErr != nil || outputErr != nil:
		return Command{}, errors.Join(inputErr, outputErr)
	case command.Language == SQL && len(command.Outputs) > 1:
		return Command{}, errors.New("a SQL cell has one result: give -o one name")
	case command.Language == Scala && len(command.Inputs)+len(command.Outputs) > 0:
		return Command{}, errors.New("-i and -o do not work in a Scala cell: share the data through a temporary view")
	}
	return command, nil
}

func isHelpFlag(token string) bool { return token == "?" || token == "-h" || token == "--help" }
