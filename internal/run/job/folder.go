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

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

const (
	formatVersion = 1
	root          = "_athenaload/_jobs/"
	// parallelRequests is how many records are read or written at once.
	parallelRequests = 32
)

// ErrDamaged marks a record that cannot be trusted.
var ErrDamaged = errors.New("damaged record")

// Folder is the records of the jobs with one load id, at one location.
type Folder struct {
	Objects store.Store
	LoadID  string
	// SingleWriter looks before it writes, for a store without conditional writes.
	SingleWriter bool
}

// envelope is every record's stored form. Sum covers the record's URL too, so one
// that was copied from another shard, job or location is refused like an edited one.
// Links are followed first, since each step may reach a local folder by another.
type envelope struct {
	Version int             `json:"version"`
	Sum     string          `json:"sha256"`
	Record  json.RawMessage `json:"record"`
}

func (f Folder) sum(key string, record []byte) string {
	hash := sha256.New()
	hash.Write([]byte(store.RealLocation(f.Objects.URL("")) + key + "\n"))
	hash.Write(record)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (f Folder) damaged(key string, reason error) error {
	return fault.Mark(ErrDamaged, fmt.Errorf("%s is not a valid record: %w; remove it, and repeat the step that wrote it", f.Objects.URL(key), reason))
}

// read returns a record and its version, which is "" if there is none.
func read[T any](ctx context.Context, f Folder, key string) (record T, version string, err error) {
	data, object, err := f.Objects.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return record, "", nil
	} else if err != nil {
		return record, "", err
	}
	var stored envelope
	switch err = json.Unmarshal(data, &stored); {
	case stored.Version > formatVersion:
		return record, "", fault.Config("%s has format version %d, and this athenaload reads only %d: upgrade it", f.Objects.URL(key), stored.Version, formatVersion)
	case err != nil:
	case stored.Version != formatVersion:
		err = errors.New("it has no format version")
	case stored.Sum != f.sum(key, stored.Record):
		err = errors.New("it was changed, or copied from elsewhere")
	default:
		err = json.Unmarshal(stored.Record, &record)
	}
	if err != nil {
		return record, "", f.damaged(key, err)
	}
	return record, object.Version, nil
}

func write[T any](ctx context.Context, f Folder, key string, record T, condition store.Condition) error {
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if f.SingleWriter && condition != (store.Condition{}) {
		object, err := f.Objects.Stat(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if replacing(object.Version) != condition {
			return store.ErrPrecondition
		}
		condition = store.Condition{}
	}
	data := fmt.Appendf(nil, `{"version":%d,"sha256":%q,"record":%s}`+"\n", formatVersion, f.sum(key, body), body)
	_, err = f.Objects.Put(ctx, key, data, store.PutOptions{Condition: condition})
	return err
}

// replacing is the condition that a key still holds that version, or still nothing.
func replacing(version string) store.Condition {
	return store.Condition{IfAbsent: version == "", IfVersion: version}
}

// create writes a record unless there is one, and returns the one that stands.
// After an error the write may yet land.
func create[T any](ctx context.Context, f Folder, key string, record T) (T, error) {
	err := write(ctx, f, key, record, replacing(""))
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

// Each runs step for the numbers from 0 up to n, several at once, until one fails.
func Each(ctx context.Context, n int, step func(i int) error) error {
	group, unfailed := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := 0; i < n && unfailed.Err() == nil; i++ {
		group.Go(func() error { return step(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
