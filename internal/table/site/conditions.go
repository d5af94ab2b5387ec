package site

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// Replacing is the condition that a key still holds that version, or for "" still nothing.
func Replacing(version string) store.Condition {
	return store.Condition{IfAbsent: version == "", IfVersion: version}
}

// RequireConditions refuses a store that would let two loads both create one object.
// It tries to create a record that the caller has just written at the key.
func RequireConditions[T any](ctx context.Context, s *Site, key string, record T) error {
	if !s.Remote() || s.Request.SingleWriter {
		return nil
	}
	const remedy = "overlapping loads could lose data; pass --single-writer if no two loads of this table, or steps of a job, ever overlap"
	_, err := WriteRecord(ctx, s.Objects, key, record, store.PutOptions{Condition: Replacing("")})
	switch {
	case err == nil:
		return fault.Config("the store at %s ignores If-None-Match, so %s", s.Location, remedy)
	case errors.Is(err, store.ErrPrecondition):
		return nil
	case errors.Is(err, store.ErrRefused):
		return fault.Config("the store at %s refuses If-None-Match (%v); without it %s", s.Location, err, remedy)
	}
	return err
}

// singleWriter sends no conditions to a store that lacks them. It looks before
// it writes instead, which is as good while loads never overlap.
type singleWriter struct{ store.Store }

func (s singleWriter) check(ctx context.Context, key string, condition store.Condition) error {
	if condition == (store.Condition{}) {
		return nil
	}
	object, err := s.Stat(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if Replacing(object.Version) != condition {
		return fmt.Errorf("%s: %w", s.URL(key), store.ErrPrecondition)
	}
	return nil
}

func (s singleWriter) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	if err := s.check(ctx, key, options.Condition); err != nil {
		return "", err
	}
	return s.Store.Put(ctx, key, data, store.PutOptions{Volatile: options.Volatile})
}

func (s singleWriter) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	if err := s.check(ctx, staged.Key, condition); err != nil {
		return err
	}
	return s.Store.Complete(ctx, staged, store.Condition{})
}

func (s singleWriter) Delete(ctx context.Context, objects ...store.Object) error {
	keys := make([]store.Object, len(objects))
	for i, object := range objects {
		keys[i].Key = object.Key
	}
	return s.Store.Delete(ctx, keys...)
}
