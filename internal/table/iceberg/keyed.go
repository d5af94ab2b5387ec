package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// MayHold implements [target.Keyed].
func (c *contents) MayHold(ctx context.Context, ranges target.Ranges) (map[string]bool, error) {
	urls, err := c.mayHold(ctx, c.opened.table, ranges)
	return urls, c.conflictIfExpired(ctx, err)
}

// Deletes implements [target.Keyed].
func (c *contents) Deletes(ctx context.Context) iter.Seq2[[]byte, error] {
	return c.openedHistory.Deletes(ctx)
}

func (s *icebergSite) mayHold(ctx context.Context, table *metadata.Table, ranges target.Ranges) (map[string]bool, error) {
	manifests, err := s.manifestsOf(ctx, table)
	if err != nil {
		return nil, err
	}
	manifests = slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return m.ManifestContent() != iceberg.ManifestContentData })
	urls := map[string]bool{}
	return urls, s.eachEntry(ctx, manifests, func(entry iceberg.ManifestEntry) error {
		if mayBeIn(entry.DataFile(), ranges) {
			urls[plainURL(entry.DataFile().FilePath())] = true
		}
		return nil
	})
}

// mayBeIn reports whether a file's bounds leave room for a row within the ranges.
func mayBeIn(file iceberg.DataFile, ranges target.Ranges) bool {
	lowers, uppers := file.LowerBoundValues(), file.UpperBoundValues()
	for _, r := range ranges {
		lower, upper, t := lowers[r.Field.ID], uppers[r.Field.ID], r.Field.Type
		switch {
		case lower == nil || upper == nil || t.Kind == schema.Decimal:
		case t.Variant == schema.UUID: // Writers disagree on the order of UUIDs.
		case t.Kind == schema.String || t.Kind == schema.Binary:
			if bytes.Compare(r.Last, lower) < 0 || bytes.Compare(r.First, upper) > 0 {
				return false
			}
		default:
			least, ok := boundWord(lower)
			greatest, alsoOK := boundWord(upper)
			if ok && alsoOK && (r.Greatest < least || r.Least > greatest) {
				return false
			}
		}
	}
	return true
}

// boundWord goes by length, since a column that was an int keeps its old bounds.
func boundWord(bound []byte) (int64, bool) {
	switch len(bound) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(bound))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(bound)), true
	}
	return 0, false
}

// checkUnchanged applies Conditions.Unchanged to the version that the commit will follow.
func (st *stage) checkUnchanged(ctx context.Context, base sighting, ranges target.Ranges) error {
	switch {
	case base.table == nil:
		return nil
	case st.contents == nil || base.table.UUID != st.opened.table.UUID:
		return st.conflict(errors.New("another load has made it"))
	case !base.history.HasDeletesOf(st.openedHistory.Journal):
		return st.conflict(errors.New("it remembers other deletes"))
	case reflect.DeepEqual(base.table.SnapshotID, st.opened.table.SnapshotID):
		return nil
	}
	searched, err := st.contents.MayHold(ctx, ranges)
	if err != nil {
		return err
	}
	toSearch, err := st.mayHold(ctx, base.table, ranges)
	if err != nil {
		return err
	}
	if !maps.Equal(searched, toSearch) {
		return st.conflict(errors.New("other files may hold the same keys"))
	}
	atOpen, err := st.contents.inventory(ctx)
	if err != nil {
		return err
	}
	now, err := st.inventoryOf(ctx, base.table)
	if err != nil {
		return err
	}
	for url := range searched {
		if err := st.checkSameDeletes(ctx, atOpen, now, now.dataByURL[url]); err != nil {
			return err
		}
	}
	return nil
}
