package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

const stagedVersion = 1

// Staged describes, as JSON, files that one process wrote for another to commit.
// No lease covers them, so recovery leaves them alone: they end with
// [Format.Commit] or [Format.Discard].
type Staged struct {
	Version int `json:"version"`
	// Definition is the prepared one that the files were written with.
	Definition target.Definition `json:"definition"`
	Files      []File            `json:"files"`
}

// Detach ends a stage of this format, in place of Commit, and describes its files.
// If it fails, they are removed. An upsert's stage cannot be detached.
func Detach(ctx context.Context, from target.Stage) (Staged, error) {
	st, ok := from.(*stage)
	if !ok {
		return Staged{}, errors.Join(errShardedUpsert, from.Abort(ctx))
	}
	staged := Staged{Version: stagedVersion, Definition: st.definition}
	err := st.uploads.wait(ctx)
	if err == nil {
		err = st.objects.Sync(ctx)
	}
	if err == nil {
		err = st.ledger.each(ctx, func(_ int, file File) error {
			for i, c := range file.Stats.Columns {
				file.Stats.Columns[i].Lower, file.Stats.Columns[i].Upper = bytes.Clone(c.Lower), bytes.Clone(c.Upper)
			}
			staged.Files = append(staged.Files, file)
			return nil
		})
	}
	if err == nil && st.namePrefix == "" {
		// A renewal shows that no recovery has begun to remove the files.
		_, err = st.lease.propose(ctx, nil)
	}
	if err == nil {
		st.lease.stop()
		err = st.dropLease(ctx, st.lease.load)
	}
	if err != nil {
		return Staged{}, errors.Join(err, st.Abort(ctx))
	}
	st.close()
	return staged, nil
}

var errShardedUpsert = fault.Config("--if-exists upsert must see every row in one process, so it cannot be split into shards")

// Commit makes one snapshot of detached files, as their stages' Commit would have.
// All parts must have one definition. Request.LoadID makes it safe to repeat.
// Whatever comes of it, it removes none of the files.
func (f Format) Commit(ctx context.Context, request target.Request, parts ...Staged) (target.Outcome, error) {
	if request.Mode == target.Upsert {
		return target.Outcome{}, errShardedUpsert
	}
	if len(parts) == 0 {
		return target.Outcome{}, errors.New("there is nothing staged to commit")
	}
	if _, err := keysOfParts(parts); err != nil {
		return target.Outcome{}, err
	}
	definition := parts[0].Definition
	for _, part := range parts {
		if numbered(part.Definition) != numbered(definition) {
			return target.Outcome{}, fault.Mark(fault.ErrConflict, errors.New("the parts were staged with different definitions of the table"))
		}
	}
	t, err := f.open(ctx, request)
	if err != nil {
		return target.Outcome{}, err
	}
	if t.state.Skip != "" {
		return t.skipped(t.state.Skip, t.opened.table), nil
	}
	if f.job.run != "" {
		t.state.Definition = f.job.base
	}
	st, err := t.begin(ctx, definition)
	if err != nil {
		return target.Outcome{}, err
	}
	if f.job.proceed != nil {
		if err := f.job.proceed(ctx, t); err != nil {
			return target.Outcome{}, errors.Join(err, st.Abort(ctx))
		}
	}
	for _, part := range parts {
		for _, file := range part.Files {
			if err := st.ledger.add(file); err != nil {
				return target.Outcome{}, errors.Join(err, st.Abort(ctx))
			}
		}
	}
	outcome, err := st.Commit(ctx, request.Change())
	outcome.Warnings = append(t.state.Warnings, outcome.Warnings...)
	return outcome, err
}

// Discard removes detached files. The caller must know that no commit of them
// has succeeded or is pending.
func (f Format) Discard(ctx context.Context, request target.Request, parts ...Staged) error {
	keys, err := keysOfParts(parts)
	if err != nil {
		return err
	}
	s, err := f.connect(request)
	if err != nil {
		return err
	}
	return s.remove(ctx, keys)
}

// keysOfParts checks descriptions, which are data from elsewhere, and returns their files' keys.
func keysOfParts(parts []Staged) (keys []string, _ error) {
	seen := map[string]bool{}
	for _, part := range parts {
		if part.Version != stagedVersion {
			return nil, fmt.Errorf("a list of staged files has format version %d, and this athenaload reads only %d", part.Version, stagedVersion)
		}
		for _, file := range part.Files {
			key := file.Key
			if path.Clean(key) != key || !strings.HasPrefix(key, dataFolder+loadPattern.FindString(key)+"/") || seen[key] {
				return nil, fmt.Errorf("%q is not a staged file's key, or is listed twice", key)
			}
			seen[key] = true
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// numbered is equal for two definitions whose files can stand side by side.
func numbered(d target.Definition) string {
	var text strings.Builder
	text.WriteString(string(d.Format) + shape(d))
	walk(d.Fields, nil, func(f *schema.Field, _ []string) { fmt.Fprint(&text, " ", f.ID) })
	return text.String()
}
