// Command picture runs the README's first command on a terminal, and draws what
// it printed as docs/run.svg. Run it from the repository's root. It needs
// the script program of util-linux.
package main

import (
	"cmp"
	"fmt"
	"html"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/athenaload/athenaload/internal/dev/manual"
)

const (
	columns                = 110
	cellWidth, lineHeight  = 8.43, 18 // of a 14-pixel monospace font
	margin                 = 16
	background, foreground = "#161b22", "#e6edf3"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	page, err := manual.Parse(string(readme))
	if err != nil {
		return err
	}
	command := strings.Replace(strings.TrimSpace(page.Blocks[0].Text), "go run ./cmd/", "", 1)
	printed, err := record(command)
	if err != nil {
		return err
	}
	return os.WriteFile("docs/run.svg", []byte(draw("\x1b[2m$\x1b[0m "+command+"\n"+printed)), 0o644)
}

// record returns what the command sends to a terminal.
func record(command string) (string, error) {
	// The picture shows this path, so it is a short one.
	folder := filepath.Join(os.TempDir(), "demo")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	if err := os.CopyFS(filepath.Join(folder, "fixtures"), os.DirFS("fixtures")); err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "build", "-o", folder, "./cmd/athenaload").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	terminal := exec.Command("script", "--quiet", "--return", "--command", fmt.Sprintf("stty cols %d; ./%s", columns, command), os.DevNull)
	terminal.Dir, terminal.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm"}
	printed, err := terminal.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, printed)
	}
	return strings.ReplaceAll(string(printed), "\r\n", "\n"), nil
}

var (
	styled = regexp.MustCompile("\x1b\\[([0-9;]+)m(.*?)\x1b\\[0m")
	colors = map[string]string{"2": "#8b949e", "31": "#ff7b72", "32": "#56d364", "33": "#e3b341"}
)

func draw(screen string) string {
	var body strings.Builder
	y := margin
	for line := range strings.Lines(screen) {
		// The progress bar has wiped itself, and what follows the last return is what stays.
		line = strings.TrimSuffix(line[strings.LastIndexByte(line, '\r')+1:], "\n")
		line = styled.ReplaceAllStringFunc(html.EscapeString(line), func(run string) string {
			parts := styled.FindStringSubmatch(run)
			color := colors[parts[1][strings.LastIndexByte(parts[1], ';')+1:]]
			return fmt.Sprintf(`<tspan fill="%s">%s</tspan>`, cmp.Or(color, foreground), parts[2])
		})
		y += lineHeight
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" xml:space=\"preserve\">%s</text>\n", margin, y-4, line)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" viewBox="0 0 %.0[1]f %[2]d">
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="%s">
%s</g>
</svg>
`, columns*cellWidth+2*margin, y+margin, background, foreground, body.String())
}
