package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// Step names the records that one step leaves, one for each shard.
type Step string

// The steps.
const (
	inputs   Step = "inputs"
	Inferred Step = "inferred"
	Staged   Step = "staged"
)

func runFolder(run string) string { return root + "_" + run + "/" }

func stepFolder(run string, step Step) string { return runFolder(run) + "_" + string(step) + "/" }

func shardKey(run string, step Step, shard int) string {
	return fmt.Sprintf("%s_%05d.json", stepFolder(run, step), shard)
}

// RejectsKey is where an attempt keeps its bad records until the commit.
func RejectsKey(run string, part target.Part) string {
	return fmt.Sprintf("%s_rejects/_%05d-%s.ndjson", runFolder(run), part.Shard, part.Attempt)
}

// Count is what a pass over a shard found.
type Count struct {
	pipeline.Tally
	// FirstReject has no Text.
	FirstReject *pipeline.RecordError `json:"first_reject,omitempty"`
}

// Add adds the count of a later shard.
func (c *Count) Add(later Count) {
	c.Rows, c.Rejected, c.Filtered = c.Rows+later.Rows, c.Rejected+later.Rejected, c.Filtered+later.Filtered
	for _, note := range later.Notes {
		c.Note(note)
	}
	if c.FirstReject == nil {
		c.FirstReject = later.FirstReject
	}
}

// Inference is what a shard's records say of the schema.
type Inference struct {
	Count
	Root *infer.Node `json:"root"`
}

// Schema is what every shard is encoded with.
type Schema struct {
	// Fields and Warnings are those of inference, or of the declarations.
	Fields   []schema.Field `json:"fields"`
	Warnings []string       `json:"warnings,omitempty"`
	Plan     target.Plan    `json:"plan"`
}

// Output is a staged shard.
type Output struct {
	Count
	Part       target.Part         `json:"part"`
	Files      int                 `json:"files"`
	Bytes      int64               `json:"bytes"`
	Partitions [][]partition.Value `json:"partitions,omitempty"`
	// RejectsSize is the size of the object at [RejectsKey], if there is one.
	RejectsSize int64 `json:"rejects_size,omitempty"`
	// Digests has those of the shard's inputs, one after another. An earlier release left none.
	Digests []byte `json:"digests,omitempty"`
}

// ErrMissing means that a step has not left its record.
var ErrMissing = errors.New("there is no such record")

func readExisting[T any](ctx context.Context, f Folder, key string) (T, error) {
	record, version, err := read[T](ctx, f, key)
	if err == nil && version == "" {
		err = fmt.Errorf("%s: %w", f.Site.Objects.URL(key), ErrMissing)
	}
	return record, err
}

// PutInputs records a shard's sources.
func (f Folder) PutInputs(ctx context.Context, run string, shard int, sources []input.Source) error {
	return write(ctx, f, shardKey(run, inputs, shard), sources, store.Condition{})
}

func restampedKey(run string) string { return runFolder(run) + "_restamped.json" }

// PutRestamped records the new stamps of files that were delivered again, for the commit.
func (f Folder) PutRestamped(ctx context.Context, run string, files []target.Input) error {
	return write(ctx, f, restampedKey(run), files, store.Condition{})
}

// Restamped returns what PutRestamped recorded.
func (f Folder) Restamped(ctx context.Context, run string) ([]target.Input, error) {
	return readExisting[[]target.Input](ctx, f, restampedKey(run))
}

// Inputs returns a shard's sources.
func (f Folder) Inputs(ctx context.Context, run string, shard int) ([]input.Source, error) {
	key := shardKey(run, inputs, shard)
	sources, err := readExisting[[]input.Source](ctx, f, key)
	for _, s := range sources {
		if r := s.Range; s.Path == "" || s.Stream || s.Size < 0 || r != nil && (r.Start < 0 || r.Start > r.End || r.End > s.Size) {
			return nil, f.damaged(key, fmt.Errorf("the input %q is impossible", s.Name))
		}
	}
	return sources, err
}

// Inference returns a shard's inference.
func (f Folder) Inference(ctx context.Context, run string, shard int) (Inference, error) {
	key := shardKey(run, Inferred, shard)
	found, err := readExisting[Inference](ctx, f, key)
	if err == nil && (found.Root == nil || !whole(found.Root)) {
		err = f.damaged(key, errors.New("its tree has a gap"))
	}
	return found, err
}

func whole(n *infer.Node) bool {
	return n == nil || whole(n.Element) && whole(n.Values) &&
		!slices.ContainsFunc(n.Members, func(m *infer.Member) bool { return m == nil || !whole(&m.Node) })
}

// PutInference records a shard's inference. Every attempt finds the same, so any may stand.
func (f Folder) PutInference(ctx context.Context, run string, shard int, found Inference) error {
	return write(ctx, f, shardKey(run, Inferred, shard), found, store.Condition{})
}

// EachInference visits every shard's inference in order, holding few at a time.
func (f Folder) EachInference(ctx context.Context, p Plan, visit func(Inference) error) error {
	const inferencesAtOnce = 32
	read := func(shard int) (Inference, error) { return f.Inference(ctx, p.Run, shard) }
	return eachShard(f, p, inferencesAtOnce, read, func(_ int, found Inference) error { return visit(found) })
}

// EachInputs visits every shard's sources in order, holding few at a time.
func (f Folder) EachInputs(ctx context.Context, p Plan, visit func(shard int, sources []input.Source) error) error {
	return eachShard(f, p, f.InputsAtOnce(p), func(shard int) ([]input.Source, error) { return f.Inputs(ctx, p.Run, shard) }, visit)
}

// InputsAtOnce is the number of shards whose sources may be in memory together.
func (f Folder) InputsAtOnce(p Plan) int {
	const mostSources = 20_000
	return max(1, min(f.Site.Workers, mostSources/(p.Inputs/p.Shards+1)))
}

func eachShard[T any](f Folder, p Plan, atOnce int, read func(shard int) (T, error), visit func(shard int, record T) error) error {
	for first := 0; first < p.Shards; first += atOnce {
		batch := make([]T, min(atOnce, p.Shards-first))
		err := site.Each(f.Site.Workers, batch, func(i int, _ T) (err error) {
			batch[i], err = read(first + i)
			return err
		})
		for i := 0; err == nil && i < len(batch); i++ {
			err = visit(first+i, batch[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func schemaKey(run string) string { return runFolder(run) + "_schema.json" }

// Schema returns the job's schema.
func (f Folder) Schema(ctx context.Context, run string) (Schema, error) {
	found, err := readExisting[Schema](ctx, f, schemaKey(run))
	if err == nil && len(found.Plan.Definition.Fields) == 0 {
		err = f.damaged(schemaKey(run), errors.New("it has no columns"))
	}
	return found, err
}

// ProposeSchema offers the job's schema, and returns the one that stands.
func (f Folder) ProposeSchema(ctx context.Context, run string, proposed Schema) (Schema, error) {
	return create(ctx, f, schemaKey(run), proposed)
}

// Output returns a staged shard.
func (f Folder) Output(ctx context.Context, run string, shard int) (Output, error) {
	key := shardKey(run, Staged, shard)
	found, err := readExisting[Output](ctx, f, key)
	if err == nil && (found.Part.Shard != shard || !isName(found.Part.Attempt) || min(found.Rows, found.Rejected, found.Bytes, found.RejectsSize) < 0) {
		err = f.damaged(key, errors.New("its shard, attempt or counts are impossible"))
	}
	return found, err
}

// Claim offers an attempt's output as its shard's, and returns the one that counts.
// After an error it is unknown which will.
func (f Folder) Claim(ctx context.Context, run string, output Output) (Output, error) {
	return create(ctx, f, shardKey(run, Staged, output.Part.Shard), output)
}

// Missing returns the shards that have not finished a step.
func (f Folder) Missing(ctx context.Context, p Plan, step Step) ([]int, error) {
	done := map[string]bool{}
	for object, err := range f.Site.Objects.List(ctx, store.ListOptions{Prefix: stepFolder(p.Run, step)}) {
		if err != nil {
			return nil, err
		}
		done[object.Key] = true
	}
	missing := []int{}
	for shard := range p.Shards {
		if !done[shardKey(p.Run, step, shard)] {
			missing = append(missing, shard)
		}
	}
	return missing, nil
}

// Intent is there before any commit of a job can decide, and after its rejects are in place.
type Intent struct {
	// Attempts holds by shard the attempt that is committed, or "" if its files are not needed.
	Attempts []string `json:"attempts"`
}

func intentKey(run string) string { return runFolder(run) + "_commit.json" }

// Intent returns the job's intent to commit.
func (f Folder) Intent(ctx context.Context, run string) (Intent, error) {
	return readExisting[Intent](ctx, f, intentKey(run))
}

// Intend records the intent. An earlier commit must have meant the same files.
func (f Folder) Intend(ctx context.Context, run string, intent Intent) error {
	found, err := create(ctx, f, intentKey(run), intent)
	if err == nil && !slices.Equal(found.Attempts, intent.Attempts) {
		err = fault.Mark(fault.ErrConflict, errors.New("a shard was staged anew after a commit of the job had begun"))
	}
	return err
}

// Name words a sorted list of shards: "shard 3", or "shards 0-4, 7".
func Name(shards []int) string {
	const mostRuns = 20
	if len(shards) == 1 {
		return fmt.Sprintf("shard %d", shards[0])
	}
	var runs []string
	for len(shards) > 0 && len(runs) < mostRuns {
		n := 1
		for n < len(shards) && shards[n] == shards[0]+n {
			n++
		}
		run := fmt.Sprint(shards[0])
		if n > 1 {
			run += fmt.Sprintf("-%d", shards[n-1])
		}
		runs, shards = append(runs, run), shards[n:]
	}
	if len(shards) > 0 {
		return fmt.Sprintf("shards %s and %d more", strings.Join(runs, ", "), len(shards))
	}
	return "shards " + strings.Join(runs, ", ")
}
