// Package manual reads the project's Markdown pages, so that its tests can hold
// them to the product: they run the shell blocks, and check the flags and links.
//
// An HTML comment on the line before a fenced block tells the tests about it:
//
//	<!-- not run: REASON -->  a shell block that cannot run in a test
//	<!-- exit N -->           a shell block that fails with that code
//	<!-- needs: PROGRAM -->   a shell block that uses a program which a machine may lack
//	<!-- output -->           each line is in what the last shell block printed
//	<!-- file: NAME -->       a file for the shell blocks after it
//	<!-- from: PATH -->       an excerpt of that file of the repository
package manual

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Mark is what a comment says of the block after it.
type Mark string

// The marks.
const (
	NotRun Mark = "not run"
	Exit   Mark = "exit"
	Needs  Mark = "needs"
	Output Mark = "output"
	File   Mark = "file"
	From   Mark = "from"
)

// Page is a Markdown file.
type Page struct {
	Blocks []Block
	// Prose is the text outside the blocks, on its own lines.
	Prose string
}

// Block is a fenced block.
type Block struct {
	// Line is that of the opening fence.
	Line           int
	Language, Text string
	Mark           Mark
	Argument       string
}

// Shell reports whether the block holds commands.
func (b Block) Shell() bool {
	return b.Mark != File && slices.Contains([]string{"sh", "bash", "shell", "console"}, b.Language)
}

var marked = regexp.MustCompile(`^<!-- (?:(output)|(exit) (\d+)|(not run|needs|file|from): (\S.*)) -->$`)

// Parse refuses a comment before a block that is no mark, since a slip in one would turn a check off.
func Parse(markdown string) (Page, error) {
	var page Page
	lines := strings.Split(strings.ReplaceAll(markdown, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		indent, language, fenced := strings.Cut(lines[i], "```")
		if !fenced || strings.TrimSpace(indent) != "" {
			continue
		}
		block := Block{Line: i + 1, Language: language}
		if before := strings.TrimSpace(lines[max(i-1, 0)]); strings.HasPrefix(before, "<!--") {
			parts := marked.FindStringSubmatch(before)
			if parts == nil {
				return page, fmt.Errorf("line %d: %s is not one of the marks in package manual", i, before)
			}
			block.Mark, block.Argument = Mark(parts[1]+parts[2]+parts[4]), parts[3]+parts[5]
		}
		end := i + slices.Index(lines[i+1:], indent+"```") + 1
		if end == i {
			return page, fmt.Errorf("line %d: the block is never closed", block.Line)
		}
		for _, line := range lines[i+1 : end] {
			block.Text += strings.TrimPrefix(line, indent) + "\n"
		}
		clear(lines[i : end+1])
		page.Blocks = append(page.Blocks, block)
	}
	page.Prose = strings.Join(lines, "\n")
	return page, nil
}

var (
	heading = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	span    = regexp.MustCompile("``.+?``|`[^`]+`")
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

// Anchors returns the names that GitHub gives the headings.
func (p Page) Anchors() []string {
	var anchors []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(p.Prose, -1) {
		anchor := strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, match[1])
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// Spans returns the inline code.
func (p Page) Spans() []string {
	spans := span.FindAllString(p.Prose, -1)
	for i, text := range spans {
		spans[i] = strings.Join(strings.Fields(strings.Trim(text, "`")), " ")
	}
	return spans
}

// Links returns the targets of the links and pictures.
func (p Page) Links() []string {
	var targets []string
	for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(p.Prose, ""), -1) {
		targets = append(targets, match[1])
	}
	return targets
}

var (
	quoted = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// An option's value is no call, as in "--job-definition athenaload".
	value   = regexp.MustCompile(`\s--\S+ +athenaload\b`)
	command = regexp.MustCompile(`(?m)(?:^|[\s(]|\./cmd/)athenaload +([^|;&)#\n]*)`)
)

// Commands returns the arguments of each call of athenaload in shell text, with quoted ones emptied.
func Commands(shell string) [][]string {
	var commands [][]string
	shell = quoted.ReplaceAllString(strings.ReplaceAll(shell, "\\\n", " "), "''")
	for _, match := range command.FindAllStringSubmatch(value.ReplaceAllString(shell, ""), -1) {
		commands = append(commands, strings.Fields(match[1]))
	}
	return commands
}
