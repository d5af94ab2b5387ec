package hive

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

var (
	oldTable = job{mode: target.Error, columns: "a bigint, p string", by: "p", files: []string{"x:old x", "y:old y", "z:old z"}, tweak: viaGlue}
	// overwrite replaces two partitions, adds one, drops one and changes the columns.
	overwrite = job{mode: target.Overwrite, columns: "b string, p string", by: "p", files: []string{"w:new w", "x:new x", "y:new y"}}
)

var (
	oldNested = byP(target.Error, "x:old x", "y:old y").of("s struct<a:int>, p string").with(viaGlue)
	// grown adds a field to the struct of oldNested.
	grown = byP(target.Append, "x:new x").of("s struct<a:int,b:int>, p string")
)

type scenario struct {
	name   string
	before []job
	load   job
}

var scenarios = []scenario{
	{"error", nil, job{mode: target.Error, columns: "a bigint, p string", by: "p", files: []string{"x:new x", "y:new y"}}},
	{"ignore", nil, job{mode: target.Ignore, files: []string{":new"}, tweak: func(r *target.Request) { r.Register, r.LoadID = target.RegisterGlue, "n" }}},
	{"overwrite", []job{oldTable.reading("/a")}, overwrite.reading("/b")},
	{"overwrite with other keys and format", []job{oldTable}, job{
		mode: target.Overwrite, columns: "a bigint, p string, q int", by: "p q", format: writers.ORC, files: []string{"x,1:new"},
		tweak: func(r *target.Request) { r.Projection = true },
	}},
	{"append", []job{oldTable}, job{mode: target.Append, columns: "a bigint, p string, b string", by: "p", files: []string{"w:new w", "x:new x"}, tweak: withID("n")}},
	{"append of many inputs", []job{single(target.Error, "old").with(viaGlue).reading(manyPaths("/a")...)}, single(target.Append, "new").reading(manyPaths("/b")...)},
	{"undo", []job{oldTable.reading("/a"), byP(target.Append, "w:bad", "x:bad").with(withID("n")).reading("/b")}, undoing(2)},
	{"append of a struct field", []job{oldNested}, grown},
	{"overwrite-partitions", []job{oldTable, {mode: target.Append, columns: "a bigint, p string", by: "p", files: []string{"x:more x"}}},
		job{mode: target.OverwritePartitions, columns: "a bigint, p string", by: "p", files: []string{"w:new w", "x:new x"}}},
	{"compaction", []job{oldTable.reading("/a"), moreRows}, compaction},
	{"reshape to new types", []job{oldTable}, retyping},
	{"reshape to new partition keys", []job{oldTable.with(withProjection)}, rekeying},
	{"widening append", []job{oldTable}, widening.with(withID("n")).reading("/b")},
}

func (s scenario) setUp(t *testing.T) *world {
	w := onAWS(t, fakeaws.Options{})
	w.fake.PutObject(fakeaws.Bucket, "sales_2023/sales.parquet", []byte("a neighbour's"))
	for _, j := range s.before {
		w.loaded(j)
	}
	w.fake.ResetCalls()
	return w
}

// injection is what happens to the chosen call, and to later ones of its operation.
type injection struct {
	name         string
	first, later fakeaws.Fault
	// retries lets the SDK repeat a request, as it does by default.
	retries, interrupt bool
	// changesOnly skips reads, for which another injection has the same effect.
	changesOnly bool
}

var injections = []injection{
	{name: "an error", first: fakeaws.Fault{Fail: fakeaws.Transient}},
	{name: "a denial from then on", first: fakeaws.Fault{Fail: fakeaws.Denied}, later: fakeaws.Fault{Fail: fakeaws.Denied}},
	{name: "a lost reply", first: fakeaws.Fault{LoseReply: true}, changesOnly: true},
	{name: "a lost reply and a retry", first: fakeaws.Fault{LoseReply: true}, retries: true, changesOnly: true},
	{name: "a crash before", first: fakeaws.Fault{Crash: true}},
	{name: "a crash after", first: fakeaws.Fault{Crash: true, LoseReply: true}, changesOnly: true},
	{name: "an interrupt", interrupt: true, changesOnly: true},
}

func isRead(operation string) bool {
	return slices.ContainsFunc([]string{"Get", "List", "Head", "BatchGet"}, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}

var anySegment = regexp.MustCompile(`-[a-z2-7]{10}\.inputs$`)

// callNames tells calls apart in a way that does not depend on how parallel ones interleave.
type callNames struct {
	mu   sync.Mutex
	seen map[string]int
}

func (n *callNames) next(c fakeaws.Call) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	name := c.Operation
	if c.Service == fakeaws.S3 {
		name += " " + anySegment.ReplaceAllString(anyRun.ReplaceAllString(c.Key, "RUN"), ".inputs")
	}
	if n.seen == nil {
		n.seen = map[string]int{}
	}
	n.seen[name]++
	return fmt.Sprintf("%s #%d", name, n.seen[name])
}

// inject arms the fault, and returns a function that reports whether it struck.
func (w *world) inject(client, call string, how injection, interrupt func()) (struck func() bool) {
	var names callNames
	var mu sync.Mutex
	var operation string
	w.fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case c.Client != client:
		case names.next(c) == call:
			operation = c.Operation
			if how.interrupt {
				return fakeaws.Fault{After: interrupt}
			}
			return how.first
		case c.Operation == operation:
			return how.later
		}
		return fakeaws.Fault{}
	})
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return operation != ""
	}
}

func (how injection) apply(j job) job {
	tweak := j.tweak
	j.tweak = func(r *target.Request) {
		if tweak != nil {
			tweak(r)
		}
		if !how.retries {
			r.Connection.MaxRetries = -1
		}
	}
	return j
}

// isDurable reports whether each of the files is an object, or may be an open upload.
func (w *world) isDurable(files []string, orUploads bool) bool {
	live := w.data()
	return !slices.ContainsFunc(files, func(file string) bool {
		return !slices.Contains(live, file) && (!orUploads || !slices.ContainsFunc(w.fake.Uploads(), func(u fakeaws.Upload) bool {
			return u.Parts > 0 && strings.HasPrefix(prefix+file, anyRun.ReplaceAllString(u.Key, "RUN")+"=")
		}))
	})
}

var everyFault = flag.Bool("every-fault", false, "run every case of the fault sweeps, not a sample")

// sampled reports whether the nth case of a sweep runs. The strides are prime, so that each kind of fault gets its turn.
func sampled(n int) bool {
	if testing.Short() {
		return n%29 == 0
	}
	return *everyFault || n%11 == 0
}

// sweep runs the test once for each call and each kind of fault.
func sweep(t *testing.T, calls []fakeaws.Call, kinds []injection, test func(t *testing.T, call string, how injection)) {
	var names callNames
	for i, c := range calls {
		call := names.next(c)
		for k, how := range kinds {
			if (!how.changesOnly || !isRead(c.Operation)) && sampled(i*len(kinds)+k) {
				t.Run(how.name+" at "+call, func(t *testing.T) {
					t.Parallel()
					test(t, call, how)
				})
			}
		}
	}
}

// stateAndJournal is the table's state, with the changes and inputs that it records.
func (w *world) stateAndJournal() string { return w.state() + "\n" + strings.Join(w.recorded(), "\n") }

func TestEveryFaultAtEveryCallOfALoad(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			clean := s.setUp(t)
			oldState, oldFiles := clean.stateAndJournal(), clean.data()
			clean.fake.ResetCalls()
			clean.loaded(s.load)
			calls := clean.fake.Calls()
			newState, newFiles := clean.stateAndJournal(), clean.data()

			sweep(t, calls, injections, func(t *testing.T, call string, how injection) {
				w := s.setUp(t)
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				struck := w.inject("loader", call, how, interrupt)
				_, err := w.loadIn(ctx, how.apply(s.load))
				if !struck() {
					t.Fatal("the call was never made")
				}
				if !w.isDurable(oldFiles, false) && !w.isDurable(newFiles, true) {
					t.Errorf("neither table is whole: %q", w.data())
				}
				if how.retries && err != nil {
					t.Errorf("one lost reply failed the load: %v", err)
				}
				allowed := []string{oldState}
				switch {
				case err == nil:
					allowed = []string{newState}
				case errors.Is(err, fault.ErrPending):
					allowed = append(allowed, newState)
				}
				if len(allowed) == 1 && w.stateAndJournal() != allowed[0] {
					t.Errorf("after the error %v, the table is\n%s\nand should be\n%s", err, w.stateAndJournal(), allowed[0])
				}
				if litter := w.litter(); how.interrupt && len(allowed) == 1 && len(litter) > 0 {
					t.Errorf("an interrupt left %q", litter)
				}
				w.recovered()
				if !slices.Contains(allowed, w.stateAndJournal()) {
					t.Errorf("after the error %v and recovery, the table is\n%s\nand should be\n%s", err, w.stateAndJournal(), strings.Join(allowed, "\nor\n"))
				}
				if litter := w.litter(); len(litter) > 0 {
					t.Errorf("after the error %v, recovery left %q", err, litter)
				}
				if _, kept := w.fake.Object(fakeaws.Bucket, "sales_2023/sales.parquet"); !kept {
					t.Error("a neighbour's object is gone")
				}
			})
		})
	}
}

func TestEveryFaultAtEveryCallOfARecovery(t *testing.T) {
	s := scenario{before: []job{oldTable.reading("/a")}, load: overwrite.reading(manyPaths("/b")...)}
	reference := s.setUp(t)
	oldState := reference.stateAndJournal()
	reference.loaded(s.load)
	newState := reference.stateAndJournal()
	kinds := []injection{injections[0], injections[2], injections[5]}

	for name, death := range map[string]struct {
		operation, key string
		expire         string
		want           string
	}{
		"of an undecided load":       {"PutObject", entrySuffix, "none", oldState},
		"of a decided load":          {"ListParts", "", "none", newState},
		"that must roll a load back": {"CompleteMultipartUpload", "", prefix + "p=w", oldState},
	} {
		die := func(t *testing.T) *world {
			w := s.setUp(t)
			w.on("loader", death.operation, death.key, fakeaws.Fault{Crash: true})
			_, err := w.load(s.load)
			w.fails(err, fault.ErrPending, "recover")
			w.fake.ExpireUploads(death.expire)
			w.fake.ResetCalls()
			return w
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clean := die(t)
			clean.recovered()
			sweep(t, clean.fake.Calls(), kinds, func(t *testing.T, call string, how injection) {
				w := die(t)
				struck := w.inject("first", call, how, nil)
				j := how.apply(job{client: "first", term: hasty})
				_, err := j.hive().Recover(t.Context(), w.request(j), false)
				// How often a recovery polls and renews varies, so a repeat of a call may never be made.
				if !struck() && strings.HasSuffix(call, " #1") {
					t.Fatal("the call was never made")
				}
				w.recovered()
				if litter := w.litter(); w.stateAndJournal() != death.want || len(litter) > 0 {
					t.Errorf("after the error %v, the table is\n%s\nwith %q, and should be\n%s", err, w.stateAndJournal(), litter, death.want)
				}
			})
		})
	}
}
