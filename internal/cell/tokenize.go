package cell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	quotedPattern = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	// A quote that is never closed is a token of its own.
	tokenPattern = regexp.MustCompile(`(?:` + quotedPattern.String() + `|[^"'\s\v\x{85}\pZ])+|["']`)
)

// Tokenize splits a magic's line into tokens as a shell would, except that a backslash is an ordinary character,
// so that Windows paths need no escaping. A token that starts with # ends the line.
func Tokenize(line string) ([]string, error) {
	var tokens []string
	for _, token := range tokenPattern.FindAllString(line, -1) {
		if token[0] == '#' {
			break
		}
		if token == `"` || token == "'" {
			return nil, fmt.Errorf("the quote %s is never closed", token)
		}
		tokens = append(tokens, quotedPattern.ReplaceAllString(token, "$1$2"))
	}
	return tokens, nil
}

// joinLists merges the tokens of a list such as "a, b" into one.
func joinLists(tokens []string) []string {
	var joined []string
	for i := 0; i < len(tokens); {
		end := i + 1
		for end < len(tokens) && !strings.HasPrefix(tokens[end], "-") &&
			(strings.HasSuffix(tokens[end-1], ",") || strings.HasPrefix(tokens[end], ",")) {
			end++
		}
		joined = append(joined, strings.Join(tokens[i:end], ""))
		i = end
	}
	return joined
}

// IsName reports whether token has the form of a Python variable's name.
func IsName(token string) bool {
	return strings.IndexFunc(token, startsName) == 0 && cutName(token) == token
}

func startsName(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func continuesName(r rune) bool { return startsName(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// parseNames parses lists such as "a,b" into distinct variable names.
func parseNames(lists []string) ([]string, error) {
	var names []string
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(lists, " "), ",", " ")) {
		if !IsName(name) {
			return nil, fmt.Errorf(
				"%q is not the name of a variable: assign the value to a variable, and give its name", name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Dedent converts line endings to LF and removes the indentation that all its lines share.
func Dedent(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	margin, found := "", false
	for _, line := range lines {
		content := strings.TrimLeft(line, " \t")
		if content == "" {
			continue
		}
		if indent := line[:len(line)-len(content)]; !found {
			margin, found = indent, true
		}
		for !strings.HasPrefix(line, margin) {
			margin = margin[:len(margin)-1]
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.Join(lines, "\n")
}
