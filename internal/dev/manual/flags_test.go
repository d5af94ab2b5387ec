package manual

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	helpFlag    = regexp.MustCompile(`(?m)^ {2}(?:(-\w), | {4})(--[a-z0-9-]+)`)
	helpCommand = regexp.MustCompile(`(?m)^ {2}([a-z]+) {2,}[A-Z]`)
	flagWord    = regexp.MustCompile(`^--?[a-z][a-z0-9-]*`)
)

// readHelp adds the flags of a command, and of those below it, under keys such as "job plan".
func readHelp(t *testing.T, flags map[string][]string, command string) {
	t.Helper()
	help, err := exec.CommandContext(t.Context(), binary, append(strings.Fields(command), "--help")...).CombinedOutput()
	must(t, err)
	flags[command] = []string{}
	for _, match := range helpFlag.FindAllStringSubmatch(string(help), -1) {
		flags[command] = append(flags[command], strings.Fields(match[1]+" "+match[2])...)
	}
	for _, match := range helpCommand.FindAllStringSubmatch(string(help), -1) {
		readHelp(t, flags, strings.TrimSpace(command+" "+match[1]))
	}
}

func flagsIn(words []string) (flags []string) {
	for _, word := range words {
		if flag := flagWord.FindString(word); flag != "" {
			flags = append(flags, flag)
		}
	}
	return flags
}

// This covers the blocks that are not run, and the prose.
func TestFlagsAgreeWithHelp(t *testing.T) {
	flagsOf := map[string][]string{}
	readHelp(t, flagsOf, "")
	known, documented := map[string]bool{}, map[string]bool{}
	for _, flags := range flagsOf {
		for _, flag := range flags {
			known[flag] = true
		}
	}

	for name, page := range pages(t) {
		var calls [][]string
		for _, block := range page.Blocks {
			if block.Shell() {
				calls = append(calls, Commands(block.Text)...)
			}
		}
		for _, span := range page.Spans() {
			calls = append(calls, Commands(span)...)
			for _, flag := range flagsIn(strings.Fields(span)) {
				if documented[flag] = true; strings.HasPrefix(span, "--") && !known[flag] {
					t.Errorf("%s: no command has %s, in `%s`", name, flag, span)
				}
			}
		}
		for _, words := range calls {
			command := ""
			for len(words) > 0 && flagsOf[strings.TrimSpace(command+" "+words[0])] != nil {
				command, words = strings.TrimSpace(command+" "+words[0]), words[1:]
			}
			if command == "" && len(words) > 0 && words[0][0] >= 'a' && words[0][0] <= 'z' {
				t.Errorf("%s: athenaload has no command %s", name, words[0])
				continue
			}
			for _, flag := range flagsIn(words) {
				if documented[flag] = true; !slices.Contains(flagsOf[command], flag) {
					t.Errorf("%s: athenaload %s --help lacks %s", name, command, flag)
				}
			}
		}
	}

	for command, flags := range flagsOf {
		for _, flag := range flags {
			if strings.HasPrefix(flag, "--") && !documented[flag] && !strings.HasPrefix(command, "completion") {
				t.Errorf("no page mentions %s of athenaload %s", flag, command)
			}
		}
	}
}
