package hive

import (
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/internal/store"
)

// singleWriter sends no conditions to a store that lacks them. It looks before
// it writes instead, which is as good while loads never overlap.
type singleWriter struct{ store.Store }

func (s singleWriter) holds(ctx context.Context, key string, condition store.Condition) error {
	if condition == (store.Condition{}) {
		return nil
	}
	object, err := s.Stat(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if replacing(object.Version) != condition {
		return fmt.Errorf("%s: %w", s.URL(key), store.ErrPrecondition)
	}
	return nil
}

func (s singleWriter) Put(ctx context.Context, key string, data []byte, options store.PutOptions) (string, error) {
	if err := s.holds(ctx, key, options.Condition); err != nil {
		return "", err
	}
	return s.Store.Put(ctx, key, data, store.PutOptions{Volatile: options.Volatile})
}

func (s singleWriter) Complete(ctx context.Context, staged store.Staged, condition store.Condition) error {
	if err := s.holds(ctx, staged.Key, condition); err != nil {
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
