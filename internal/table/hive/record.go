package hive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// newestVersion is that of a record whose definition remembers a setting. Every other has version 1.
const newestVersion = 2

// The places of our own records, beneath a table's location.
const (
	ownFolder       = "_athenaload/"
	definitionKey   = ownFolder + "_table.json"
	logFolder       = ownFolder + "_log/"
	heartbeatFolder = ownFolder + "_loads/"
	loadIDFolder    = ownFolder + "_ids/"
)

// errDamaged marks a record that cannot be trusted.
var errDamaged = errors.New("damaged record")

// versioned begins every record.
type versioned struct {
	Version int `json:"version"`
}

var thisVersion = versioned{1}

// versionFor returns the lowest version whose readers understand all of the definition.
func versionFor(definition target.Definition) versioned {
	if definition.Remembered.IsZero() {
		return thisVersion
	}
	return versioned{newestVersion}
}

// decode reads a record, once its version is known to be ours.
func decode[T any](url string, data []byte) (record T, err error) {
	var head versioned
	if err = json.Unmarshal(data, &head); err == nil && head.Version > newestVersion {
		return record, fault.Config("%s has format version %d, and this athenaload reads up to %d: upgrade it",
			url, head.Version, newestVersion)
	}
	if err == nil && head.Version < 1 {
		err = errors.New("it has no format version")
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	return record, damaged(url, err)
}

func damaged(url string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Mark(errDamaged, fmt.Errorf("%s is not a valid record: %w", url, err))
}

// readRecord returns a record and its object's version, which is "" if there is none.
func readRecord[T any](ctx context.Context, objects store.Store, key string) (record T, version string, err error) {
	data, object, err := objects.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return record, "", nil
	}
	if err != nil {
		return record, "", err
	}
	record, err = decode[T](objects.URL(key), data)
	return record, object.Version, err
}

func writeRecord[T any](ctx context.Context, objects store.Store, key string, record T, options store.PutOptions) (string, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return "", err
	}
	return objects.Put(ctx, key, append(data, '\n'), options)
}

// replacing is the condition that a key still holds that version, or still nothing.
func replacing(version string) store.Condition {
	return store.Condition{IfAbsent: version == "", IfVersion: version}
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// outlive returns a context that ends only a while after its parent.
func outlive(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		_ = sleep(ctx, grace)
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}

// repeat calls step at each interval until stop, which waits for it.
func repeat(parent context.Context, interval time.Duration, step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, interval) == nil {
			// A write that is cut short may still land, after its record was removed.
			stepCtx, end := outlive(ctx, interruptGrace)
			step(stepCtx)
			end()
		}
	}()
	return func() { cancel(); <-done }
}
