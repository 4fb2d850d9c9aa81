package cell

import (
	"slices"
	"strings"
)

// MagicCursor describes a cursor on the line of a synapse magic.
type MagicCursor struct {
	// Command is the first argument, and Prefix the part of the current argument before the cursor.
	Command, Prefix string
	Completion      Completion
	// Candidates are set for CompleteCommands, whose source is this package.
	Candidates []string
}

// FindMagicCursor reports whether the last line of beforeCursor is a synapse magic, and what completes it.
func FindMagicCursor(beforeCursor string) (MagicCursor, bool) {
	match := magicLinePattern.FindStringSubmatch(beforeCursor[strings.LastIndexByte(beforeCursor, '\n')+1:])
	if match == nil || match[2] == "" {
		return MagicCursor{}, false
	}
	isCellMagic, line := match[1] != "%", match[2]
	cursor := MagicCursor{Prefix: line[strings.LastIndexAny(line, " \t,")+1:], Completion: CompleteCommands}
	if tokens := strings.Fields(line); len(tokens) > 0 {
		cursor.Command = tokens[0]
	}
	// The elements of a list such as "a, b," belong to the flag before them.
	tokens := slices.DeleteFunc(strings.Fields(strings.TrimSuffix(line, cursor.Prefix)), func(token string) bool {
		return strings.HasSuffix(token, ",")
	})
	row, _ := findDefinition(cursor.Command)
	if isCellMagic && strings.HasPrefix(cursor.Command, "-") {
		row, _ = findDefinition(string(PySpark))
	}
	switch flags := row.newFlagSet(&Command{}); {
	case strings.HasPrefix(cursor.Prefix, "-"):
		cursor.Candidates = flags.listLongNames()
	case len(tokens) == 0 && isCellMagic:
		cursor.Candidates = append(listNames(true, false), string(Start))
	case len(tokens) == 0, row.completion == CompleteCommands:
		cursor.Candidates = listNames(len(tokens) > 0, true)
	default:
		cursor.Completion = row.completion
		if flag, _ := flags.find(tokens[len(tokens)-1]); flag != nil && flag.NoOptDefVal == "" {
			cursor.Completion = flagCompletions[flag.Name]
		}
	}
	return cursor, true
}
