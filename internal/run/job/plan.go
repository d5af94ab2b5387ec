package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// MaxShards is the most shards in a job, and also the size of AWS Batch's largest array.
const MaxShards = 10_000

// State is how far a job has come.
//
//	open -> committed
//	   \-> aborting -> aborted, or committed if a commit got there first
type State string

// The states.
const (
	Open      State = "open"
	Aborting  State = "aborting"
	Aborted   State = "aborted"
	Committed State = "committed"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Aborted || s == Committed }

// Plan is a job's settings and state. It outlives the job.
type Plan struct {
	target.Job
	State State `json:"state"`
	// Skip is why an aborted job had nothing to do, if nobody asked for the abort.
	Skip target.Skip `json:"skip,omitempty"`
	// Kept holds by shard the attempt whose files an ended job must not remove, or "".
	Kept []string `json:"kept,omitempty"`

	Settings json.RawMessage `json:"settings"`
	// Digest is equal for two plans of the same settings and inputs.
	Digest     string `json:"digest"`
	Shards     int    `json:"shards"`
	Inputs     int    `json:"inputs"`
	InputBytes int64  `json:"input_bytes"`
	// SkippedInputs counts the files that were not new.
	SkippedInputs int `json:"skipped_inputs,omitempty"`
	// Infers is set if the schema waits for every shard's inference.
	Infers bool `json:"infers,omitempty"`
	// ReusesNames is set if another job's files could have the same keys.
	ReusesNames bool `json:"reuses_names,omitempty"`
	// LoadedAt is the _loaded_at of every shard's rows. It is set only with provenance.
	LoadedAt time.Time `json:"loaded_at,omitzero"`

	// NewAfter is the journal's entry that the inputs were found to be new after, and NewSince the time for the table to remember.
	NewAfter *int64    `json:"new_after,omitempty"`
	NewSince time.Time `json:"new_since,omitzero"`
	// Restamps is set if the job has a record of files that were delivered again.
	Restamps bool `json:"restamps,omitempty"`

	version string
}

// Keeps reports whether the files of that attempt at a shard must stay.
func (p Plan) Keeps(part target.Part) bool {
	return part.Shard < len(p.Kept) && p.Kept[part.Shard] == part.Attempt
}

var isName = regexp.MustCompile(`^[a-z0-9-]{8,64}$`).MatchString

func (f Folder) planKey() string {
	return fmt.Sprintf("%s_plans/_%x.json", root, sha256.Sum256([]byte(f.LoadID)))
}

// Plan returns the job's plan. Its Run is "" if there is none.
func (f Folder) Plan(ctx context.Context) (Plan, error) {
	p, version, err := read[Plan](ctx, f, f.planKey())
	if err != nil || version == "" {
		return Plan{}, err
	}
	p.version = version
	if !isName(p.Run) || p.Shards < 1 || p.Shards > MaxShards || !p.State.Ended() && p.State != Open && p.State != Aborting {
		return Plan{}, f.damaged(f.planKey(), errors.New("its run, state or number of shards is impossible"))
	}
	return p, nil
}

// marker lists a job as open, so that the open ones are found without reading every plan.
type marker struct {
	LoadID string `json:"load_id"`
}

const markerFolder = root + "_open/"

func markerKey(run string) string { return markerFolder + "_" + run + ".json" }

// Mark lists a job as open. It and each shard's inputs must be there before a plan is.
func (f Folder) Mark(ctx context.Context, run string) error {
	mark, err := seal(f, markerKey(run), marker{f.LoadID})
	if err == nil {
		_, err = site.WriteRecord(ctx, f.Site.Objects, markerKey(run), mark, store.PutOptions{})
	}
	if err == nil {
		err = site.RequireConditions(ctx, f.Site, markerKey(run), mark)
	}
	return err
}

// Replace stores next in the place of old, which may be no plan. It returns the
// plan that then stands, which is another's if that came first.
func (f Folder) Replace(ctx context.Context, old, next Plan) (Plan, error) {
	err := write(ctx, f, f.planKey(), next, site.Replacing(old.version))
	now, readErr := f.Plan(ctx)
	if readErr != nil || now.version == old.version {
		return old, errors.Join(err, readErr)
	}
	return now, nil
}

// Advance changes the plan, unless its job has ended, and returns it as it then is.
func (f Folder) Advance(ctx context.Context, p Plan, change func(*Plan)) (Plan, error) {
	for run := p.Run; ; {
		next := p
		change(&next)
		if p.State.Ended() || next.State == p.State {
			return p, nil
		}
		now, err := f.Replace(ctx, p, next)
		if err != nil {
			return p, err
		}
		if now.Run != run {
			return p.Superseded(), nil
		}
		p = now
	}
}

// Superseded returns the plan of a job whose load id has been planned again, as only an aborted one's can be.
func (p Plan) Superseded() Plan {
	p.State = Aborted
	return p
}

// Alone reports whether no open job other than that run reuses file names.
func (f Folder) Alone(ctx context.Context, run string) (bool, error) {
	for object, err := range f.Site.Objects.List(ctx, store.ListOptions{Prefix: markerFolder}) {
		if err != nil {
			return false, err
		}
		if object.Key == markerKey(run) || !strings.HasSuffix(object.Key, ".json") {
			continue
		}
		listed, _, err := read[marker](ctx, f, object.Key)
		var other Plan
		if err == nil {
			other, err = Folder{Site: f.Site, LoadID: listed.LoadID}.Plan(ctx)
		}
		if err != nil && !errors.Is(err, site.ErrDamaged) {
			return false, err
		}
		if other.ReusesNames && !other.State.Ended() {
			return false, nil
		}
	}
	return true, nil
}

// Clear removes a run's records, but for its plan.
func (f Folder) Clear(ctx context.Context, run string) error {
	records := []store.Object{{Key: markerKey(run)}}
	for object, err := range f.Site.Objects.List(ctx, store.ListOptions{Prefix: runFolder(run)}) {
		if err != nil {
			return err
		}
		records = append(records, store.Object{Key: object.Key})
	}
	return f.Site.Objects.Delete(ctx, records...)
}

// AbortUploads aborts the rejects that killed workers were writing.
func (f Folder) AbortUploads(ctx context.Context, run string) error {
	for upload, err := range f.Site.Objects.Uploads(ctx, runFolder(run)) {
		if err == nil {
			err = f.Site.Objects.Abort(ctx, upload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
