package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	manualPage     = "../../docs/command-line.md"
	referenceStart = "<!-- The rest is generated: go test ./internal/cli -run FlagReference -update -->\n"
)

var update = flag.Bool("update", false, "rewrite the flag reference in the manual")

func TestFlagReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(manualPage)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, found := strings.Cut(string(page), referenceStart)
	if !found {
		t.Fatalf("%s lacks the line %s", manualPage, referenceStart)
	}
	current := prose + referenceStart + flagReference()
	if *update {
		if err := os.WriteFile(manualPage, []byte(current), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != current {
		t.Error("the flags in docs/command-line.md are stale; run: go test ./internal/cli -run FlagReference -update")
	}
}

// flagReference has a table for each group of load's flags, and then one of the flags that load lacks.
func flagReference() string {
	var text strings.Builder
	escape := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "; can be repeated", "; repeatable")
	listed := map[string]bool{"help": true}
	row := func(f *pflag.Flag) string {
		value, usage := pflag.UnquoteUsage(f)
		if _, isChoice := f.Value.(chooser); isChoice && value == "CHOICE" {
			value = ""
		}
		if f.DefValue == "true" {
			usage += " (default; --" + f.Name + "=false turns it off)"
		}
		name := "`" + strings.TrimSpace("--"+f.Name+" "+value) + "`"
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		return fmt.Sprintf("%s | %s |\n", name, escape.Replace(usage))
	}

	s := &settings{}
	for _, group := range append(s.loadGroups(), s.general(true)) {
		fmt.Fprintf(&text, "\n| %s | |\n|---|---|\n", group.title)
		group.flags.VisitAll(func(f *pflag.Flag) {
			if !listed[f.Name] {
				text.WriteString("| " + row(f))
			}
			listed[f.Name] = true
		})
	}

	var rows []string
	takenBy := map[string][]string{}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		command.Flags().VisitAll(func(f *pflag.Flag) {
			if listed[f.Name] {
				return
			}
			if takenBy[row(f)] == nil {
				rows = append(rows, row(f))
			}
			takenBy[row(f)] = append(takenBy[row(f)], strings.TrimPrefix(command.CommandPath(), "athenaload "))
		})
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit((&app{settings: &settings{}}).rootCommand())
	text.WriteString("\n| Other commands | | |\n|---|---|---|\n")
	for _, row := range rows {
		text.WriteString("| " + strings.Join(takenBy[row], ", ") + " | " + row)
	}
	return text.String()
}
