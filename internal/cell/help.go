package cell

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"synapsekernel/internal/suggest"
)

// listNames returns the names of the listed commands: the languages, the other commands, or both.
func listNames(languages, commands bool) []string {
	var names []string
	for _, row := range commandTable {
		if row.help != "" && (languages && row.verb == Execute || commands && row.verb != Execute) {
			names = append(names, row.name)
		}
	}
	return names
}

func newUnknownCommandError(name string, known []string) error {
	return fmt.Errorf("unknown command %q%s", name, cmp.Or(suggest.Hint(name, known), "; %synapse help lists them"))
}

func (d definition) formatUsage() string {
	magic := "%synapse "
	if d.verb == Execute {
		magic = "%%synapse "
	}
	return strings.TrimSpace(magic + d.name + " " + d.usage)
}

// FormatOverview lists the commands with their usage.
func FormatOverview() string {
	var lines []string
	for _, row := range commandTable {
		if row.help != "" {
			lines = append(lines, row.formatUsage()+"\t"+row.help)
		}
	}
	return alignColumns(lines) + "\n\n`%synapse help COMMAND` lists a command's flags."
}

// FormatHelp describes the named command and its flags.
func FormatHelp(name string) (string, error) {
	row, _ := findDefinition(name)
	if row.help == "" {
		return "", newUnknownCommandError(name, listNames(true, true))
	}
	var lines []string
	row.newFlagSet(&Command{}).VisitAll(func(flag *pflag.Flag) {
		placeholder, help := pflag.UnquoteUsage(flag)
		names := describeFlag(flag)
		lines = append(lines, fmt.Sprintf("  %s\t%s %s\t%s", names.Short, names.Long, placeholder, help))
	})
	summary := strings.ToUpper(row.help[:1]) + row.help[1:]
	return strings.TrimSpace(row.formatUsage() + "\n\n" + summary + ".\n\n" + alignColumns(lines)), nil
}

func alignColumns(lines []string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, strings.Join(lines, "\n"))
	_ = table.Flush() // A strings.Builder cannot fail.
	return text.String()
}
