package loader_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

func TestUndoWalksBackThroughTheHistory(t *testing.T) {
	for _, remote := range []bool{false, true} {
		inEachFormat(t, remote, func(p *place) {
			hourly := p.in(loader.Append)
			hourly.OnlyNew = true
			loadNew := func(name, text string) loader.Result {
				result, err := loader.Load(p.Context(), hourly, loader.Path(filepath.Dir(p.write(name, text))))
				p.must(err)
				return result
			}
			undo := func(config loader.Config, entry int64, want loader.Status) {
				p.Helper()
				result, err := loader.Undo(p.Context(), config, loader.UndoOptions{Entry: entry})
				p.must(err)
				p.equal("status", string(result.Status), string(want))
			}
			loadNew("in/a.json", `{"a":1}`)
			loadNew("in/b.json", `{"a":2}{"a":3}`)
			named := p.in(loader.Append)
			named.LoadID = "fix"
			mustLoad(p.T, named, `{"a":4}`)

			var inputs []string
			for in, err := range loader.LoadedInputs(p.Context(), p.config, 2) {
				p.must(err)
				inputs = append(inputs, filepath.Base(in.Path))
			}
			p.equal("the second load's inputs", asJSON(inputs), `["b.json"]`)

			dry, before := p.config, p.state()
			dry.DryRun = true
			undo(dry, 0, loader.StatusValidated)
			p.equal("what the dry run left", p.state(), before)

			undo(p.config, 0, loader.StatusUndone)
			undo(named, 0, loader.StatusAlreadyUndone)
			undo(p.config, 0, loader.StatusUndone)
			p.equal("history", p.history(), "append rows=1 inputs=1; append rows=2 inputs=1 undone; append rows=1 inputs=0 undone; undo rows=0 inputs=0; undo rows=0 inputs=0")
			p.equal("the freed id", string(mustLoad(p.T, named, `{"a":4}`).Status), "loaded")
			p.equal("the freed input's rows", asJSON(loadNew("in/c.json", `{"a":5}`).Rows), "3")

			_, err := loader.Undo(p.Context(), p.config, loader.UndoOptions{Entry: 99})
			mustFail(p.T, err, loader.ErrConfig, "no entry 99")
		})
	}
}

func TestUndoAfterAnUnfinishedChangeTakesBackOnlyTheNewestLoad(t *testing.T) {
	const first, second = "append rows=1 inputs=0", "append rows=2 inputs=0"
	for name, crashUndo := range map[string]bool{"of the load": false, "of the undo": true} {
		t.Run(name, func(t *testing.T) {
			fake := fakeaws.Start(t, fakeaws.Options{})
			p := &place{T: t, fake: fake, config: loader.Config{
				Database: fakeaws.Database, Table: "t", Location: "s3://lake/t/", IfExists: loader.Append, Connection: fake.Connection("loader"),
			}}
			p.config.Connection.MaxRetries = -1
			mustLoad(t, p.config, `{"a":1}`)
			if crashUndo {
				mustLoad(t, p.config, `{"a":2}{"a":3}`)
			}
			// The definition is stored after the commit is decided, and before it is finished.
			fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
				if call.Operation == "PutObject" && strings.HasSuffix(call.Key, "_table.json") {
					return fakeaws.Fault{Fail: fakeaws.Denied}
				}
				return fakeaws.Fault{}
			})
			var err error
			if crashUndo {
				_, err = loader.Undo(t.Context(), p.config, loader.UndoOptions{})
			} else {
				_, err = loader.Load(t.Context(), p.config, piped(`{"a":2}{"a":3}`))
			}
			mustFail(t, err, loader.ErrPending, "")
			fake.SetHook(nil)
			_, err = loader.Undo(t.Context(), p.config, loader.UndoOptions{})
			p.must(err)
			p.equal("history", p.history(), first+"; "+second+" undone; undo rows=0 inputs=0")
		})
	}
}
