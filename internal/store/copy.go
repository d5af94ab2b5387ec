package store

import (
	"context"
	"errors"
	"io"
)

// Write streams an object of any size, which appears whole or not at all.
func Write(ctx context.Context, objects Store, key string, contents io.Reader) error {
	w, err := objects.Create(ctx, key)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, contents); err != nil {
		return errors.Join(err, w.Discard())
	}
	return w.Publish()
}

// Copy writes the bytes of one object to another key.
func Copy(ctx context.Context, objects Store, from, to string) error {
	contents, err := objects.Read(ctx, from)
	if err != nil {
		return err
	}
	defer contents.Close()
	return Write(ctx, objects, to, contents)
}
