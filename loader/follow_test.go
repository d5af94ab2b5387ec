package loader_test

import (
	"context"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// following is a call of Follow in the background.
type following struct {
	commits chan loader.Result
	stop    context.CancelFunc
	done    chan error
}

func follow(t *testing.T, config loader.Config, interval time.Duration, input loader.Input) following {
	ctx, stop := context.WithCancel(t.Context())
	f := following{make(chan loader.Result, 100), stop, make(chan error, 1)}
	go func() {
		_, err := loader.Follow(ctx, config, loader.FollowOptions{Interval: interval, OnCommit: func(r loader.Result) { f.commits <- r }}, input)
		close(f.commits)
		f.done <- err
	}()
	return f
}

func (p *place) send(to io.Writer, text string) {
	p.Helper()
	_, err := io.WriteString(to, text)
	p.must(err)
}

func TestFollowingAFolderLoadsEachFileOnce(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.write("in/09.json", `{"a":1}`)
		f := follow(p.T, p.config, 20*time.Millisecond, loader.Path(p.path("in")))
		<-f.commits
		p.must(os.Rename(p.write("08.json", `{"a":2}{"a":3}`), p.path("in/08.json")))
		<-f.commits
		f.stop()
		p.must(<-f.done)
		p.equal("history", p.history(), "append rows=1 inputs=1; append rows=2 inputs=1")
	})
}

func TestFollowingLeavesAFileUntilItHasStayedTheSame(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.write("in/x.json", `{"a":`)
		scans := make(chan struct{}, 1)
		config := p.config
		config.OnProgress = func(loader.Progress) {
			select {
			case scans <- struct{}{}:
			default:
			}
		}
		f := follow(p.T, config, time.Hour, loader.Path(p.path("in")))
		<-scans
		f.stop()
		p.must(<-f.done)
		if result, committed := <-f.commits; committed {
			p.Errorf("a file that was just seen was loaded: %+v", result)
		}
	})
}

func TestFollowingAPipeKeepsItsRecordsAndLines(t *testing.T) {
	for name, c := range map[string]struct{ first, second, rows string }{
		"lines":     {"{\"a\":1}\n\n{\"a\":2}\n", "\n{\"a\":3}\n{\"a\":", "1@1 2@3 3@5"},
		"documents": {"{\n\"a\":1}\n{\n\"a\":2}\n", "{\"a\":3}\n{\"a\":", "1@1 2@3 3@5"},
		"an array":  {"[{\"a\":1},\n{\"a\":2},\n", "{\"a\":3},\n{\"a\":", "1@1 2@2 3@3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &place{T: t, config: inNewFolder(t, loader.Config{Provenance: true})}
			pipe, feed := io.Pipe()
			f := follow(t, p.config, 20*time.Millisecond, loader.Reader("stdin", pipe))
			p.send(feed, c.first)
			<-f.commits // while the pipe is still open
			p.send(feed, c.second)
			f.stop()
			p.must(<-f.done)
			rows := regexp.MustCompile(`\{a:(\d),\S*_source_line:(\d)\S*`).ReplaceAllString(strings.Join(storedRows(t, p.config.Location), " "), "$1@$2")
			p.equal("rows", rows, c.rows)
		})
	}
}

func TestFollowingKeepsWhatAFailedCommitHadRead(t *testing.T) {
	config := inNewFolder(t, loader.Config{TempDir: t.TempDir()})
	err := <-follow(t, config, time.Hour, piped(`{"a":1}`, `{"a":`, `{"a":3}`)).done
	mustFail(t, err, loader.ErrBadRecord, "line 2")
	mustFail(t, err, loader.ErrBadRecord, "load them with --load-id follow-")
	path := err.Error()[strings.LastIndex(err.Error(), " from ")+len(" from "):]
	if kept, err := os.ReadFile(path); string(kept) != "{\"a\":1}\n{\"a\":\n{\"a\":3}\n" {
		t.Errorf("kept %q, %v", kept, err)
	}
}

func TestFollowingOutlastsAnOutageAtAnyRequest(t *testing.T) {
	inEachFormat(t, true, func(p *place) {
		for start, reached := int64(1), true; reached && !p.Failed(); start += 3 {
			p.inBubble(func(p *place) {
				config := p.in(loader.Append)
				config.Connection.MaxRetries = -1
				mustLoad(p.T, config, `{"a":0}`)
				var calls atomic.Int64
				p.fake.SetHook(func(fakeaws.Call) fakeaws.Fault {
					n := calls.Add(1)
					return fakeaws.Fault{LoseReply: n >= start && n < start+3}
				})
				p.must(<-follow(p.T, config, time.Millisecond, piped(`{"a":1}`)).done)
				reached = calls.Load() >= start
				p.fake.SetHook(nil)
				p.equal("history", p.history(), "append rows=1 inputs=0; append rows=1 inputs=0")
			})
		}
	})
}

func TestWrongSettingsForFollowing(t *testing.T) {
	for words, config := range map[string]loader.Config{
		"append, upsert or scd2": {IfExists: loader.Overwrite}, "--load-id": {LoadID: "x"}, "without --only-new": {OnlyNew: true},
	} {
		mustFail(t, <-follow(t, inNewFolder(t, config), time.Second, piped(`{"a":1}`)).done, loader.ErrConfig, words)
	}
}
