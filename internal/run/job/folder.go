// Package job keeps the records through which the steps of a sharded load share state.
//
// A job has one mutable record, its [Plan], whose every write is conditional.
// The others are written once: of two attempts at a shard, the first to create
// the shard's record is the one that counts.
package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

const root = site.RecordsFolder + "_jobs/"

// The format versions. Only a plan has the second, which says that the job's commit
// records things in the table that a release of the first would leave out.
const (
	recordVersion = 1
	planVersion   = 2
)

// Folder is the records of the jobs with one load id, at one location.
type Folder struct {
	Site   *site.Site
	LoadID string
}

// envelope is every record's stored form. Sum covers the record's URL too, so one
// that was copied from another shard, job or location is refused like an edited one.
// Links are followed first, since each step may reach a local folder by another.
type envelope struct {
	site.Versioned
	Sum    string          `json:"sha256"`
	Record json.RawMessage `json:"record"`
}

func (f Folder) sum(key string, record []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte(f.Site.Location.Real().String()+key+"\n"), record...)))
}

func (f Folder) damaged(key string, reason error) error {
	return withRemedy(site.Damaged(f.Site.Objects.URL(key), reason))
}

func withRemedy(err error) error {
	if errors.Is(err, site.ErrDamaged) {
		return fmt.Errorf("%w; remove it, and repeat the step that wrote it", err)
	}
	return err
}

// read returns a record and its object's version, which is "" if there is none.
func read[T any](ctx context.Context, f Folder, key string) (record T, version string, _ error) {
	stored, object, err := site.ReadRecord[envelope](ctx, f.Site.Objects, key, planVersion)
	if err != nil || object.Version == "" {
		return record, "", withRemedy(err)
	}
	if stored.Sum != f.sum(key, stored.Record) {
		return record, "", f.damaged(key, errors.New("it was changed, or copied from elsewhere"))
	}
	if err := json.Unmarshal(stored.Record, &record); err != nil {
		return record, "", f.damaged(key, err)
	}
	return record, object.Version, nil
}

func seal[T any](f Folder, key string, record T) (envelope, error) {
	body, err := json.Marshal(record)
	sealed := envelope{site.Versioned{Version: recordVersion}, f.sum(key, body), body}
	if key == f.planKey() {
		sealed.Version = planVersion
	}
	return sealed, err
}

func write[T any](ctx context.Context, f Folder, key string, record T, condition store.Condition) error {
	sealed, err := seal(f, key, record)
	if err == nil {
		_, err = site.WriteRecord(ctx, f.Site.Objects, key, sealed, store.PutOptions{Condition: condition})
	}
	return err
}

// create writes a record unless there is one, and returns the one that stands.
// After an error the write may yet land.
func create[T any](ctx context.Context, f Folder, key string, record T) (T, error) {
	err := write(ctx, f, key, record, site.Replacing(""))
	if err == nil {
		return record, nil
	}
	// A lost reply looks like a lost race, so the stored record has the last word.
	found, version, readErr := read[T](ctx, f, key)
	if version == "" {
		return found, errors.Join(err, readErr)
	}
	return found, nil
}
