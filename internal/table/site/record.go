package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// ErrDamaged marks a record that cannot be trusted.
var ErrDamaged = errors.New("damaged record")

// Damaged marks the reason why the record at url cannot be trusted. A nil reason gives nil.
func Damaged(url string, reason error) error {
	if reason == nil {
		return nil
	}
	return fault.Mark(ErrDamaged, fmt.Errorf("%s is not a valid record: %w", url, reason))
}

// Versioned begins every record. Versions count from 1.
type Versioned struct {
	Version int `json:"version"`
}

// Decode reads a JSON record of a version up to newest. A later version is
// fault.ErrConfig, and anything else that is wrong with it is ErrDamaged.
func Decode[T any](url string, data []byte, newest int) (record T, _ error) {
	var head Versioned
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return record, Damaged(url, err)
	case head.Version > newest:
		return record, fault.Config("%s has format version %d, and this athenaload reads only up to %d: upgrade it", url, head.Version, newest)
	case head.Version < 1:
		return record, Damaged(url, errors.New("it has no format version"))
	}
	err := json.Unmarshal(data, &record)
	return record, Damaged(url, err)
}

// ReadRecord returns a record and its object, whose Version is "" if there is none.
func ReadRecord[T any](ctx context.Context, objects store.Store, key string, newest int) (record T, _ store.Object, _ error) {
	data, object, err := objects.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return record, store.Object{}, nil
	}
	if err != nil {
		return record, store.Object{}, err
	}
	record, err = Decode[T](objects.URL(key), data, newest)
	return record, object, err
}

// WriteRecord stores a record as one line of JSON, and returns its object's version.
func WriteRecord[T any](ctx context.Context, objects store.Store, key string, record T, options store.PutOptions) (string, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return "", err
	}
	return objects.Put(ctx, key, append(data, '\n'), options)
}
