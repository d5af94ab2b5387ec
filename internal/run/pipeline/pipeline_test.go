package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/write/route"
	"github.com/athenaload/athenaload/schema"
)

const lineCount = 300

var numberField = []schema.Field{{Name: "n", Type: schema.Type{Kind: schema.BigInt}}}

// numberedLines returns records that hold their line's number, but for the lines given.
func numberedLines(others map[int64]string) string {
	var text strings.Builder
	for _, line := range upTo(lineCount) {
		record, other := others[line]
		if !other {
			record = fmt.Sprintf(`{"n":%d}`, line)
		}
		text.WriteString(record + "\n")
	}
	return text.String()
}

// upTo returns the numbers from 1 to last, but for those left out.
func upTo(last int64, leftOut ...int64) (numbers []int64) {
	for n := int64(1); n <= last; n++ {
		if !slices.Contains(leftOut, n) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// trial is a pipeline over chunks of a few lines, and the sink that records what it is given.
type trial struct {
	Pipeline
	ctx context.Context
	// fields starts with the number of the line.
	fields []schema.Field
	// delay is how long the work on the chunk that starts at a line takes.
	delay func(line int64) time.Duration
	// failures holds the errors of Prepare, by line.
	failures map[int64]error

	// tally is what the next pass goes on from.
	tally Tally

	delivered, rejected []int64
}

// underEveryTiming runs a test with several numbers of workers, which end their chunks in input
// order, in the reverse, and at random. The clock is a fake, so those orders are exact and cost no time.
func underEveryTiming(t *testing.T, test func(t *testing.T, start func(...input.Source) *trial)) {
	delays := map[string]func(line int64) time.Duration{
		"in order": func(line int64) time.Duration { return time.Duration(line) },
		"reversed": func(line int64) time.Duration { return time.Duration(lineCount - line) },
	}
	for seed := range uint64(5) {
		delays[fmt.Sprint("seed ", seed)] = func(line int64) time.Duration {
			return time.Duration(rand.New(rand.NewPCG(seed, uint64(line))).IntN(1000))
		}
	}
	for name, delay := range delays {
		for _, workers := range []int{1, 2, 7, lineCount} {
			t.Run(fmt.Sprintf("%s with %d workers", name, workers), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					test(t, func(sources ...input.Source) *trial {
						tr := newTrial(t, sources...)
						tr.Workers, tr.delay = workers, delay
						return tr
					})
				})
			})
		}
	}
}

func newTrial(t *testing.T, sources ...input.Source) *trial {
	ctx, cancel := context.WithCancelCause(t.Context())
	reader, err := input.NewReader(ctx, input.ListOf(sources...), input.Options{ChunkSize: 64})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reader.Close() })
	tr := &trial{ctx: ctx, fields: numberField, delay: func(int64) time.Duration { return 0 }}
	tr.Pipeline = Pipeline{Reader: reader, Cancel: cancel, Declared: shred.Options{Tick: 1}, OnChunk: func(*Tally) {}}
	tr.OnRejects = func(rejects []RecordError, before int64) error {
		if before != int64(len(tr.rejected)) {
			t.Errorf("%d bad records are said to come before line %d, and %d did", before, rejects[0].Line, len(tr.rejected))
		}
		for _, r := range rejects {
			tr.rejected = append(tr.rejected, r.Line)
		}
		return nil
	}
	return tr
}

func source(text string) input.Source { return input.FromReader("in", strings.NewReader(text)) }

func (tr *trial) convert(extent Extent, guess *Guess) (Tally, error) {
	return tr.Convert(tr.ctx, Conversion{
		Shred: shred.Options{Fields: tr.fields}, Partitions: route.New(route.Rules{MaxPartitions: 1}), Sink: tr, Extent: extent, Guess: guess,
	}, tr.tally)
}

func (tr *trial) Worker() SinkWorker { return &trialWorker{tr, column.NewBatch(tr.fields)} }

type trialWorker struct {
	trial *trial
	batch *column.Batch
}

func (w *trialWorker) Batch() *column.Batch { return w.batch }

func (w *trialWorker) lines() []int64 { return w.batch.Columns[0].Words[:w.batch.Rows] }

func (w *trialWorker) Prepare([]uint32) error {
	for i, line := range w.lines() {
		if i == 0 {
			time.Sleep(w.trial.delay(line))
		}
		if err := w.trial.failures[line]; err != nil {
			return err
		}
	}
	return nil
}

func (w *trialWorker) Deliver() error {
	w.trial.delivered = append(w.trial.delivered, w.lines()...)
	return nil
}

// checkStoppedBefore requires that the rows delivered are all those before the chunk that holds a line.
func (tr *trial) checkStoppedBefore(t *testing.T, line int64) {
	t.Helper()
	const mostLinesInAChunk = 10
	if count := int64(len(tr.delivered)); count >= line || count < line-mostLinesInAChunk || !slices.Equal(tr.delivered, upTo(count)) {
		t.Errorf("a pass that ended at line %d delivered %v", line, tr.delivered)
	}
}

func TestRowsAndRejectsComeInInputOrder(t *testing.T) {
	bad := map[int64]string{2: `{"n":}`, 3: `{"n":"x"}`, 41: `[]`, 150: `{"m":1}`, 170: `{"n":}`, lineCount: `{"n":"x"}`}
	badLines := []int64{2, 3, 41, 150, 170, lineCount}
	underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
		tr := start(source(numberedLines(bad)))
		tally, err := tr.convert(Everything, nil)
		if err != nil || tally.Rows != lineCount-6 || tally.Rejected != 6 {
			t.Errorf("got %+v, %v", tally, err)
		}
		if !slices.Equal(tr.delivered, upTo(lineCount, badLines...)) || !slices.Equal(tr.rejected, badLines) {
			t.Errorf("delivered %v and rejected %v", tr.delivered, tr.rejected)
		}
	})
}

func TestTheFirstErrorInInputOrderEndsThePass(t *testing.T) {
	first, later := errors.New("first"), errors.New("later")
	broken := func(err error) input.Source { return input.FromReader("broken", iotest.ErrReader(err)) }
	t.Run("of the sink", func(t *testing.T) {
		underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
			tr := start(source(numberedLines(map[int64]string{110: `{"n":}`})), broken(later))
			tr.failures = map[int64]error{100: first, 120: later, 290: later}
			if _, err := tr.convert(Everything, nil); !errors.Is(err, first) || errors.Is(err, later) || len(tr.rejected) > 0 {
				t.Errorf("got %v, and the bad records %v", err, tr.rejected)
			}
			tr.checkStoppedBefore(t, 100)
		})
	})
	t.Run("of a bad record", func(t *testing.T) {
		underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
			tr := start(source(numberedLines(map[int64]string{100: `{"n":}`, 110: `{"n":}`})), broken(later))
			tr.failures = map[int64]error{120: later}
			tr.OnRejects = func(rejects []RecordError, _ int64) error { return fmt.Errorf("line %d", rejects[0].Line) }
			if _, err := tr.convert(Everything, nil); err == nil || err.Error() != "line 100" {
				t.Errorf("got %v", err)
			}
			tr.checkStoppedBefore(t, 100)
		})
	})
	t.Run("of the input", func(t *testing.T) {
		underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
			tr := start(source(numberedLines(nil)), broken(first))
			if _, err := tr.convert(Everything, nil); !errors.Is(err, first) || !slices.Equal(tr.delivered, upTo(lineCount)) {
				t.Errorf("got %v after %v", err, tr.delivered)
			}
		})
	})
}

// onRead is an empty reader that tells of its being read.
type onRead func()

func (f onRead) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestAFailedPassDoesNotWaitForAStalledStream(t *testing.T) {
	stalled, writer := io.Pipe()
	defer writer.Close()
	reading, failure := make(chan struct{}), errors.New("failure")
	tr := newTrial(t, source(`{"n":1}`), input.FromReader("pipe", io.MultiReader(onRead(func() { close(reading) }), stalled)))
	tr.Workers, tr.failures = 2, map[int64]error{1: failure}
	tr.delay = func(int64) time.Duration {
		<-reading
		return 0
	}
	// This turns a pass that would hang into a failure.
	giveUp := time.AfterFunc(time.Minute, func() { _ = writer.Close() })
	if _, err := tr.convert(Everything, nil); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if !giveUp.Stop() {
		t.Error("the pass waited for the stream")
	}
}

func TestALimitedPassTakesTheFirstRecords(t *testing.T) {
	underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
		tr := start(source(numberedLines(map[int64]string{7: `{"n":}`, 51: `{"n":}`})))
		_, err := tr.convert(Extent{Limit: shred.Limit{Rows: lineCount, Records: 50}}, nil)
		if err != nil || !slices.Equal(tr.delivered, upTo(50, 7)) || !slices.Equal(tr.rejected, []int64{7}) {
			t.Errorf("delivered %v and rejected %v: %v", tr.delivered, tr.rejected, err)
		}
	})
}

// wrongGuess makes a pass under a guess from the first chunk, which line 100 proves wrong.
func (tr *trial) wrongGuess(t *testing.T) *infer.Tree {
	t.Helper()
	tree := infer.New(infer.Options{Declared: declare.New(nil), Tick: 1})
	_, err := tr.Observe(tr.ctx, tree, &Tally{}, Extent{Limit: shred.NoLimit, Bytes: 300})
	guessed, resolveErr := tree.Resolve()
	if err := errors.Join(err, resolveErr, tr.Rewind()); err != nil {
		t.Fatal(err)
	}
	if tr.tally, err = tr.convert(Everything, NewGuess(tree, guessed)); !errors.Is(err, ErrWrongGuess) || tr.tally.Rows != int64(len(tr.delivered)) {
		t.Fatalf("got %+v and %v", tr.tally, err)
	}
	tr.checkStoppedBefore(t, 100)
	return tree
}

func TestThePassAfterAWrongGuessMissesNoRecord(t *testing.T) {
	text := numberedLines(map[int64]string{100: `{"n":100,"z":1}`, 120: `{"n":120,"a":1}`, 200: `{"n":}`})
	t.Run("to infer", func(t *testing.T) {
		underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
			tr := start(source(text))
			tree := tr.wrongGuess(t)
			if _, err := tr.Observe(tr.ctx, tree, &tr.tally, Everything); err != nil || tr.tally.Rows != lineCount-1 || !slices.Equal(tr.rejected, []int64{200}) {
				t.Errorf("got %+v and %v, and the bad records %v", tr.tally, err, tr.rejected)
			}
			whole, err := tree.Resolve()
			if got := schema.StructOf(whole.Fields...).String(); err != nil || got != "struct<n:bigint,z:bigint,a:bigint>" {
				t.Errorf("inferred %s, %v", got, err)
			}
		})
	})
	t.Run("to convert", func(t *testing.T) {
		underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
			tr := start(source(text))
			tree := tr.wrongGuess(t)
			for err := ErrWrongGuess; err != nil; {
				grown, resolveErr := tree.Resolve()
				if !errors.Is(err, ErrWrongGuess) || resolveErr != nil {
					t.Fatal(err, resolveErr)
				}
				tr.fields = grown.Fields
				tr.tally, err = tr.convert(Everything, NewGuess(tree, grown))
			}
			if tr.tally.Rows != lineCount-1 || !slices.Equal(tr.delivered, upTo(lineCount, 200)) || !slices.Equal(tr.rejected, []int64{200}) {
				t.Errorf("got %+v, delivered %v and rejected %v", tr.tally, tr.delivered, tr.rejected)
			}
		})
	})
}

func TestTheHeadIsNotReadTwice(t *testing.T) {
	underEveryTiming(t, func(t *testing.T, start func(...input.Source) *trial) {
		// The reader keeps no copy of this stream, so it could not go back.
		tr, tree := start(input.FromReader("pipe", io.MultiReader(strings.NewReader(numberedLines(nil))))), infer.New(infer.Options{Declared: declare.New(nil), Tick: 1})
		var head Tally
		ended, err := tr.Observe(tr.ctx, tree, &head, Extent{Limit: shred.NoLimit, Bytes: 1000})
		if err := errors.Join(err, tr.Rewind()); err != nil || ended || head.Rows < 100 || head.Rows > 120 {
			t.Fatalf("the head has %d rows: %v", head.Rows, err)
		}
		if _, err := tr.convert(Everything, nil); err != nil || !slices.Equal(tr.delivered, upTo(lineCount)) {
			t.Errorf("delivered %v: %v", tr.delivered, err)
		}
		if tr.Rewind() == nil {
			t.Error("the whole stream was kept")
		}
	})
}
