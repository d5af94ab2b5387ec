package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/site"
)

// registry holds the pointer to a table's current metadata file.
type registry interface {
	// current returns the zero pointer if there is no table.
	current(ctx context.Context) (pointer, error)
	// proposalKey names the metadata file that an attempt writes to follow base.
	proposalKey(base pointer, attempt string) string
	// swap makes the proposal current if the table is still at its base. Any
	// process may repeat it. Only errRefused says that it certainly did not happen.
	swap(ctx context.Context, p proposal, table *metadata.Table, data []byte) (swapReport, error)
	// finish does what remains after a swap that succeeded. It can be repeated.
	finish(ctx context.Context, p proposal) error
}

// swapReport is what a swap has to tell.
type swapReport struct {
	queryID  string
	warnings []string
}

// pointer names a metadata file, with the registry's token for that state.
type pointer struct {
	File  string `json:"file"`
	Token string `json:"token"`
}

// proposal is a commit that lacks only its swap.
type proposal struct {
	Attempt int     `json:"attempt"`
	Base    pointer `json:"base"`
	// Key is the new metadata file.
	Key        string `json:"key"`
	TableUUID  string `json:"table_uuid"`
	SnapshotID int64  `json:"snapshot_id"`
	Sequence   int64  `json:"sequence_number"`
	// Athena has DDL create the table.
	Athena bool `json:"athena,omitempty"`
	// Frees has the data files deleted that only the snapshots use which it expires. A release that overlooks it leaves them.
	Frees bool `json:"frees,omitempty"`
}

func (p proposal) creates() bool { return p.Base.File == "" }

var (
	errRefused    = errors.New("the catalog refused the commit")
	errContended  = errors.New("the table is being changed")
	errNotIceberg = errors.New("not an Iceberg table")
)

// folderRegistry needs no server. Version N is metadata/vN.metadata.json, which
// is created only if it is absent, and version-hint.text leads readers to it.
type folderRegistry struct{ *icebergSite }

const hintKey = metadataFolder + "version-hint.text"

func versionKey(n int) string { return metadataFolder + "v" + strconv.Itoa(n) + ".metadata.json" }

func (r folderRegistry) current(ctx context.Context) (pointer, error) {
	n, err := r.hint(ctx)
	if err == nil && n == 0 {
		n, err = r.highestListed(ctx)
	}
	if err == nil {
		n, err = r.lastFrom(ctx, n)
	}
	if err != nil || n == 0 {
		return pointer{}, err
	}
	return pointer{r.url(versionKey(n)), strconv.Itoa(n)}, nil
}

// hint returns zero unless the hint names a version that exists.
func (r folderRegistry) hint(ctx context.Context) (int, error) {
	text, _, err := r.Objects.Get(ctx, hintKey)
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err == nil {
		_, err = r.Objects.Stat(ctx, versionKey(n))
	}
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	}
	return n, err
}

func (r folderRegistry) highestListed(ctx context.Context) (highest int, _ error) {
	const prefix = metadataFolder + "v"
	for object, err := range r.Objects.List(ctx, store.ListOptions{Prefix: prefix}) {
		if err != nil {
			return 0, err
		}
		digits, _, _ := strings.Cut(object.Key[len(prefix):], ".")
		if n, _ := strconv.Atoi(digits); object.Key == versionKey(n) {
			highest = max(highest, n)
		}
	}
	return highest, nil
}

func (r folderRegistry) lastFrom(ctx context.Context, n int) (int, error) {
	for ; ; n++ {
		_, err := r.Objects.Stat(ctx, versionKey(n+1))
		if errors.Is(err, store.ErrNotFound) {
			return n, nil
		}
		if err != nil {
			return 0, err
		}
	}
}

// proposalKey gives a name that readers who look for metadata files pass over.
func (folderRegistry) proposalKey(_ pointer, attempt string) string {
	return metadataFolder + attempt + ".proposal"
}

func (r folderRegistry) swap(ctx context.Context, p proposal, _ *metadata.Table, data []byte) (swapReport, error) {
	base, _ := strconv.Atoi(p.Base.Token)
	// An absent file proves nothing if old versions have been cleared away.
	at, err := r.current(ctx)
	if err != nil {
		return swapReport{}, fault.Mark(errRefused, err)
	}
	if at.Token != p.Base.Token {
		return swapReport{}, errContended
	}
	_, err = r.Objects.Put(ctx, versionKey(base+1), data, store.PutOptions{Condition: site.Replacing("")})
	switch {
	case errors.Is(err, store.ErrPrecondition):
		return swapReport{}, fault.Mark(errContended, err)
	case errors.Is(err, store.ErrRefused) || err != nil && !r.Remote(): // A local write does not land later.
		return swapReport{}, fault.Mark(errRefused, err)
	case err != nil:
		return swapReport{}, err
	}
	// After a long stall the name may have been free again, because later commits had deleted that version.
	latest, err := r.hint(ctx)
	if err == nil && latest > base+1 {
		err = errContended
	}
	return swapReport{}, err
}

// finish writes the hint until it names the last version, since a slow writer
// may have put an older one over a newer.
func (r folderRegistry) finish(ctx context.Context, p proposal) error {
	for written := ""; ; {
		at, err := r.current(ctx)
		if err == nil && at.Token == written {
			break
		}
		if err == nil {
			_, err = r.Objects.Put(ctx, hintKey, []byte(at.Token), store.PutOptions{})
		}
		if err != nil {
			return fmt.Errorf("update %s: %w", r.url(hintKey), err)
		}
		written = at.Token
	}
	return r.Objects.Delete(ctx, store.Object{Key: p.Key})
}
