// Package store is the contract of an object store: S3, or a local folder.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

// The failures that callers tell apart, with errors.Is. After any other error
// from a write, the write may or may not have happened.
var (
	// ErrNotFound means that the key holds no object. A denial, a throttled
	// request or a missing bucket is never reported this way.
	ErrNotFound = errors.New("no such object")
	// ErrPrecondition means that a [Condition] did not hold. A store retries, so
	// the write that broke the condition may be the caller's own, its reply lost.
	ErrPrecondition = errors.New("the object is not in the expected state")
	// ErrUploadGone means that an upload is not open: it was completed, aborted
	// or expired. [Store.Owns] tells the first from the others.
	ErrUploadGone = errors.New("the upload is no longer open")
	// ErrRefused marks an answer that repeating the request would not change:
	// access denied, no such bucket, an invalid part or key.
	ErrRefused = errors.New("the store refused the request")
)

// MaxKeyBytes is the longest key that S3 takes, the location's own path included.
const MaxKeyBytes = 1024

// Store holds the objects beneath one location. Keys are relative to it and
// separated by "/"; no call reaches outside it. Reads and listings are strongly
// consistent. A Store is safe for concurrent use, and needs no closing.
// Transient faults are retried inside it, and callers add no retries of their own.
type Store interface {
	// URL returns the key's s3:// URL or absolute path. URL("") is the location,
	// with its final separator.
	URL(key string) string

	// Get returns a whole small object, and the version of those very bytes.
	Get(ctx context.Context, key string) ([]byte, Object, error)
	// Read streams a whole object of any size, with one request and little memory.
	// After a broken connection it goes on where it stopped, and gives ErrPrecondition
	// if the object has been replaced since. io.EOF comes only after the last byte.
	// Its reads use ctx, and come from one goroutine at a time.
	Read(ctx context.Context, key string) (io.ReadCloser, error)
	// Stat describes an object.
	Stat(ctx context.Context, key string) (Object, error)
	// Open gives random access to an object. Its reads use ctx.
	Open(ctx context.Context, key string) (Reader, error)
	// List yields objects at any depth, in the byte order of their keys, and stops
	// after an error. It fetches a page only when the caller reaches it. Nothing
	// staged or half written is listed. S3's folder markers are, as the objects they
	// are: the one for the location itself has the key "".
	List(ctx context.Context, options ListOptions) iter.Seq2[Object, error]

	// Put writes a small object in one step, durably, and returns its version.
	// S3's 409 ConditionalRequestConflict is retried and is not ErrPrecondition.
	Put(ctx context.Context, key string, data []byte, options PutOptions) (version string, err error)
	// Create streams an object of any size, which appears whole and durable when
	// the writer is published, replacing what was there. Its writes use ctx.
	Create(ctx context.Context, key string) (Writer, error)
	// Delete removes any number of objects, in batches. A missing one counts as
	// removed. Where the store allows, one with a Version is removed only if it still
	// has it: otherwise it stays, the rest are removed, and the error is
	// ErrPrecondition unless there is a worse one. A failure of one key inside a
	// successful batch is an error.
	Delete(ctx context.Context, objects ...Object) error

	// Stage starts an upload that stays invisible, even at the key of a live
	// object, until Complete. Its writes use ctx. On S3 it makes no request itself:
	// the upload starts with the first full part or with Finish, so that a caller
	// can finish many small files at once. started, if not nil, is called once, from
	// any goroutine, as soon as the upload has an ID and before a part is sent.
	// The request that starts an upload is seen through even if ctx is cancelled,
	// since its ID would otherwise be lost.
	Stage(ctx context.Context, key string, started func(Upload)) (StageWriter, error)
	// Complete makes a staged upload the object at its key, in one step, from any
	// process. Repeated, it gives ErrUploadGone, or ErrPrecondition, or nil. Nor does
	// nil prove that the object is there: on S3 a write or delete of the key since the
	// upload started may win over it. Only Owns settles the matter. S3's 409 for a
	// conditional completion is ErrPrecondition.
	Complete(ctx context.Context, staged Staged, condition Condition) error
	// Owns reports whether the object now at the key came from that upload.
	// A missing object gives false and no error.
	Owns(ctx context.Context, staged Staged) (bool, error)
	// Abort discards an upload. It is no error if the upload is not open, and an
	// object that it became is left alone.
	Abort(ctx context.Context, upload Upload) error
	// IsOpen reports whether the upload can still be completed.
	IsOpen(ctx context.Context, upload Upload) (bool, error)
	// Uploads yields every process's open uploads whose keys start with prefix, in
	// any order. MinIO finds none by a partial key, but does list a whole bucket's.
	Uploads(ctx context.Context, prefix string) iter.Seq2[Upload, error]

	// Sync makes every Finish, Complete and Delete that has returned survive a
	// power cut. On S3 they already do, and it makes no request.
	Sync(ctx context.Context) error
}

// Object describes a stored object.
type Object struct {
	Key  string `json:"key"`
	Size int64  `json:"size,omitempty"`
	// Version is opaque: the ETag on S3. It is the same from every call, and differs
	// once the content does. Writing the same bytes again may or may not change it.
	Version  string    `json:"version,omitempty"`
	Modified time.Time `json:"-"`
}

// ListOptions narrows a listing.
type ListOptions struct {
	// Prefix is the start of the keys, and need not end at a "/".
	Prefix string
	// After, if set, skips the keys up to and including it.
	After string
	// PageSize, if positive, is how many objects to ask for at a time.
	PageSize int
	// AnyOrder lets the store yield the keys as it finds them. A local folder
	// then need not be read whole for a caller that stops early.
	AnyOrder bool
	// Unwanted, if set, is a folder's key. A local store leaves out what is in it, while S3 cannot.
	Unwanted string
}

// Condition makes a write depend on what the key holds. The zero value always holds.
type Condition struct {
	// IfAbsent is If-None-Match: *.
	IfAbsent bool
	// IfVersion is If-Match. A missing object gives ErrPrecondition, except on
	// MinIO, where the write succeeds: never rely on a deletion to stop a writer.
	IfVersion string
}

// PutOptions qualifies a Put.
type PutOptions struct {
	Condition
	// Volatile spares a local disk the sync. After a power cut the object may be
	// missing, older or empty.
	Volatile bool
}

// Reader reads one object. ReadAt is safe for concurrent use.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Writer is an object being streamed, by one goroutine at a time.
type Writer interface {
	io.Writer
	// Publish makes the object visible. If it fails, it leaves no upload behind.
	Publish() error
	// Discard drops what was written, even if the context is cancelled.
	// After Publish it does nothing.
	Discard() error
}

// StageWriter is an upload being written, by one goroutine at a time. Parts go
// out in the background. Write may wait for those, but never for another open
// writer to finish, however many there are.
type StageWriter interface {
	io.Writer
	// Finish sends the rest and waits for it. An empty upload is valid. If Finish
	// fails, it tries to leave no upload behind.
	Finish() (Staged, error)
	// Discard drops the upload, even if the context is cancelled, and returns once
	// no request of it is running. After Finish it does nothing.
	Discard() error
}

// Upload names an open upload.
type Upload struct {
	Key string `json:"key"`
	ID  string `json:"id"`
}

// Staged is a finished upload: all that another process needs to complete it,
// abort it, or recognise the object that it became.
type Staged struct {
	Upload
	Size int64 `json:"size"`
	// Mark is what Owns looks for: on S3, a random token in the object's metadata.
	Mark string `json:"mark"`
	// Parts are numbered from one, in order. A local folder has none.
	Parts []Part `json:"parts,omitempty"`
}

// Part is an uploaded part, as a completion must name it.
type Part struct {
	ETag  string `json:"etag"`
	CRC32 string `json:"crc32,omitempty"`
}
