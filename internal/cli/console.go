package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"
)

// console is stderr: everything that is meant for people. It is safe for concurrent use.
type console struct {
	out   io.Writer
	json  *slog.Logger // with --log-format json
	quiet bool
	label string
	// width is the terminal's, and zero for plain lines.
	width int
	color bool

	mutex    sync.Mutex
	progress progress
	warned   map[string]bool
}

const (
	red    = "31"
	green  = "32"
	yellow = "33"
)

func newConsole(process Process, s *settings) *console {
	c := &console{out: process.Stderr, quiet: s.quiet, label: s.config.Label, warned: map[string]bool{}}
	if s.logFormat == "json" {
		c.json = slog.New(slog.NewJSONHandler(jsonWriter{c.out}, nil))
		if c.label != "" {
			c.json = c.json.With("label", c.label)
		}
	} else if name, _ := process.Getenv("TERM"); name != "dumb" {
		noColor, _ := process.Getenv("NO_COLOR")
		c.width = terminalWidth(c.out)
		c.color = c.width > 0 && noColor == ""
	}
	return c
}

// terminalWidth returns zero for anything but a terminal.
func terminalWidth(stream any) int {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

func (c *console) paint(color, text string) string {
	if !c.color {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// write prints text that is already printable, clear of the progress bar.
func (c *console) write(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.progress.clear()
	fmt.Fprintln(c.out, text)
}

// line is write with the load's label, which tells apart the loads in one log.
func (c *console) line(text string) {
	if c.label != "" {
		text = "[" + printable(c.label) + "] " + text
	}
	c.write(text)
}

// step reports an event, in a sentence that needs no attrs. On a terminal the progress bar stands in for it.
func (c *console) step(message string, attrs ...slog.Attr) {
	switch {
	case c.quiet || c.width > 0:
	case c.json != nil:
		c.json.LogAttrs(context.Background(), slog.LevelInfo, message, attrs...)
	default:
		c.line(printable(withCause(message, attrs)))
	}
}

// outcome reports how a command ended: as a sentence, and for programs also as attrs.
func (c *console) outcome(sentence string, attrs ...slog.Attr) {
	switch {
	case c.quiet:
	case c.json != nil:
		c.json.LogAttrs(context.Background(), slog.LevelInfo, sentence, attrs...)
	default:
		c.line(c.paint(green, printable(sentence)))
	}
}

// detail prints a titled passage that only people need.
func (c *console) detail(title, body string) {
	if !c.quiet && c.json == nil {
		c.write(printable(title) + "\n  " + strings.ReplaceAll(printableLines(strings.TrimRight(body, "\n")), "\n", "\n  "))
	}
}

// warn prints the warnings that have not been printed yet.
func (c *console) warn(warnings ...string) {
	const mostRemembered = 10_000 // With --follow the console lives for months.
	c.mutex.Lock()
	if len(c.warned) > mostRemembered {
		clear(c.warned)
	}
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(warning string) bool {
		repeated := c.warned[warning]
		c.warned[warning] = true
		return repeated
	})
	c.mutex.Unlock()
	switch {
	case c.quiet:
	case c.json != nil:
		for _, warning := range warnings {
			c.json.Warn(warning)
		}
	default:
		for _, line := range groupWarnings(warnings) {
			c.line(c.paint(yellow, "warning:") + " " + printable(line))
		}
	}
}

func (c *console) failure(message string, code int) {
	c.endProgress()
	if c.json != nil {
		c.json.Error(message, "exit", code)
		return
	}
	// Indented, a line break in data cannot pass for a message of its own.
	message = strings.ReplaceAll(strings.TrimSpace(message), "\t", "  ")
	c.line(c.paint(red, "error:") + " " + strings.ReplaceAll(printableLines(message), "\n", "\n  "))
}

// withCause ends a message with the error among its attrs, if there is one. The other attrs are for programs.
func withCause(message string, attrs []slog.Attr) string {
	for _, attr := range attrs {
		if err, ok := attr.Value.Any().(error); ok {
			return message + ": " + err.Error()
		}
	}
	return message
}

// logHandler passes the library's log to the console.
type logHandler struct {
	console *console
	attrs   []slog.Attr
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h logHandler) WithGroup(string) slog.Handler                    { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.console, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var own []slog.Attr
	record.Attrs(func(attr slog.Attr) bool {
		own = append(own, attr)
		return true
	})
	if record.Level >= slog.LevelWarn {
		h.console.warn(withCause(record.Message, own))
		return nil
	}
	// The console adds the label itself.
	h.console.step(record.Message, slices.DeleteFunc(slices.Concat(h.attrs, own), func(attr slog.Attr) bool { return attr.Key == "label" })...)
	return nil
}
