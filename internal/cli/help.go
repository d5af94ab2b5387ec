package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 110

// helpNotes annotates a command with what its help says after the flags.
const helpNotes = "help-notes"

// commonFirst moves the named flags out of their groups, into one that comes first.
func commonFirst(groups []flagGroup, names ...string) []flagGroup {
	first, common := newGroup("The flags that most loads need")
	ordered, moved := []flagGroup{first}, map[string]*pflag.Flag{}
	for _, group := range groups {
		rest, flags := newGroup(group.title)
		group.flags.VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(names, flag.Name) {
				moved[flag.Name] = flag
			} else {
				flags.AddFlag(flag)
			}
		})
		ordered = append(ordered, rest)
	}
	for _, name := range names {
		common.AddFlag(moved[name])
	}
	return ordered
}

func usage(groups []flagGroup) func(*cobra.Command) error {
	return func(command *cobra.Command) error {
		var text strings.Builder
		fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
		for _, group := range groups {
			fmt.Fprintf(&text, "\n%s:\n%s", group.title, group.flags.FlagUsagesWrapped(helpWidth))
		}
		if notes := command.Annotations[helpNotes]; notes != "" {
			text.WriteString("\n" + notes + "\n")
		}
		text.WriteString("\nEach flag is also a variable (ATHENALOAD_LOG_FORMAT) and a key in --config, in that order of precedence.\n")
		_, err := fmt.Fprint(command.OutOrStderr(), text.String())
		return err
	}
}

// showHelp runs a command that only groups others.
func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

func explainFlagError(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if near := nearest(unknown.GetSpecifiedName(), names); near != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
}

// nearest returns the name that word is most likely a slip for, or "".
func nearest(word string, names []string) string {
	word = strings.ToLower(word)
	best, bestDistance := "", max(len(word)/3, 1)+2
	for _, name := range slices.Sorted(slices.Values(names)) {
		distance := editDistance(word, name)
		if len(word) > 3 && strings.Contains(name, word) {
			distance = min(distance, 2)
		}
		// Swapped letters are the likeliest slip, but count as two edits.
		if distance <= 2 && slices.Equal(slices.Sorted(slices.Values([]byte(word))), slices.Sorted(slices.Values([]byte(name)))) {
			distance = 0
		}
		if distance < bestDistance && distance < len(word) {
			best, bestDistance = name, distance
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
