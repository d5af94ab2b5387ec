package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/athenaload/athenaload/loader"
)

// onTerminal runs the command with a pseudo-terminal for stdout and stderr, and returns what that showed.
func onTerminal(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer func() { _ = screen.Close() }()
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		Run(t.Context(), Process{
			Args: args, Getenv: run{}.getenv, Stdin: strings.NewReader(stdin), Stdout: terminal, Stderr: terminal,
			SetMemoryLimit: func(int64) int64 { return 0 },
		})
		_ = terminal.Close()
	}()
	shown, _ := io.ReadAll(screen) // It ends in an error once the other side is closed.
	return string(shown)
}

func TestATerminalGetsTheSummaryAlone(t *testing.T) {
	table := localTable(t)
	shown := onTerminal(t, `{"a":1}`, table("load")...)
	contains(t, shown, "Loaded 1 row into d.t", "The new table has 1 column: a bigint", "Query it with DuckDB")
	more := onTerminal(t, `{"b":1}`, table("load", "--if-exists", "append")...)
	contains(t, more, "Added 1 column: b bigint")
	contains(t, onTerminal(t, `{"a":1}`, localTable(t)("load", "--if-exists", "append")...), "The new table has 1 column: a bigint")
	shown += more + onTerminal(t, "", table("load")...) + onTerminal(t, "", table("undo")...) + onTerminal(t, "", table("recover")...)
	if strings.Contains(shown, `"status"`) {
		t.Errorf("a result is in:\n%s", shown)
	}
	contains(t, onTerminal(t, `{"a":2}`, table("load", "--if-exists", "append", "--json")...), `"status":"`+string(loader.StatusLoaded))
	contains(t, onTerminal(t, "", "load", "--zzzzzz", "--json"), `"status":"failed"`)
}
