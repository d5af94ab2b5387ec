//go:build unix

package manual

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// TestCommands runs each page's shell blocks in order, in a folder and against a stand-in for AWS of the page's own.
func TestCommands(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the manual's commands need bash")
	}
	for name, page := range pages(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t)
			for _, block := range page.Blocks {
				r.follow(name+":"+strconv.Itoa(block.Line), block)
			}
		})
	}
}

// reader does what a page says.
type reader struct {
	*testing.T
	aws *fakeaws.Server
	// programs is the whole PATH, so that a block which lacks its mark cannot start a client of the real AWS.
	folder, programs string
	printed          string
}

func newReader(t *testing.T) *reader {
	r := &reader{T: t, aws: fakeaws.Start(t, fakeaws.Options{Execute: answer}), folder: t.TempDir(), programs: t.TempDir()}
	// The manual's examples take these for granted.
	r.aws.CreateBucket("my-lake")
	r.aws.CreateBucket("my-results")
	r.aws.CreateDatabase("shop")
	r.aws.PutWorkgroup("primary", fakeaws.Workgroup{OutputLocation: "s3://my-results/athena/"})
	must(t, os.CopyFS(filepath.Join(r.folder, "fixtures"), os.DirFS(root+"/fixtures")))
	must(t, os.Symlink(binary, filepath.Join(r.programs, "athenaload")))
	for _, program := range []string{"cat", "cp", "find", "grep", "gzip", "head", "ls", "mkdir", "sed", "seq", "sort"} {
		r.provide(program)
	}
	return r
}

// answer stands in for Athena's engine. The engine tests judge what queries return.
func answer(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
	return fakeaws.Result{Columns: []fakeaws.Column{{Name: "_col0", Type: "bigint"}}}, nil
}

func (r *reader) provide(program string) {
	path, err := exec.LookPath(program)
	if err != nil {
		r.Skipf("the rest of the page needs %s", program)
	}
	if err := os.Symlink(path, filepath.Join(r.programs, program)); !errors.Is(err, os.ErrExist) {
		must(r.T, err)
	}
}

func (r *reader) follow(place string, block Block) {
	switch {
	case block.Mark == File:
		must(r.T, os.WriteFile(filepath.Join(r.folder, block.Argument), []byte(block.Text), 0o600))
	case block.Mark == Output:
		for line := range strings.Lines(block.Text) {
			if line = strings.TrimSpace(line); !strings.Contains(r.printed, line) {
				r.Errorf("%s: the output lacks %q:\n%s", place, line, r.printed)
			}
		}
	case block.Mark == NotRun:
		r.printed = ""
	case block.Shell():
		wanted := "0"
		if block.Mark == Exit {
			wanted = block.Argument
		} else if block.Mark == Needs {
			r.provide(block.Argument)
		}
		if code := r.run(place, block.Text); strconv.Itoa(code) != wanted {
			r.Fatalf("%s: exit %d, want %s; mend the block, or mark it as package manual describes:\n%s\n%s", place, code, wanted, block.Text, r.printed)
		}
	}
}

var (
	webAddress = regexp.MustCompile(`https?://[^\s'"]+`)
	emulator   = regexp.MustCompile(`^http://(localhost|127\.0\.0\.1):\d+/?$`)
)

func (r *reader) run(place, script string) int {
	script = strings.ReplaceAll(script, "go run ./cmd/athenaload", "athenaload")
	script = webAddress.ReplaceAllStringFunc(script, func(address string) string {
		if !emulator.MatchString(address) {
			r.Fatalf("%s: a test cannot reach %s; mark the block as not run", place, address)
		}
		return r.aws.URL()
	})
	shell := exec.CommandContext(r.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Dir = r.folder
	shell.Env = append(r.aws.Env("reader"), "PATH="+r.programs, "HOME="+r.folder, "TMPDIR="+os.TempDir())
	printed, err := shell.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(r.T, err)
	}
	r.printed = string(printed)
	return shell.ProcessState.ExitCode()
}
