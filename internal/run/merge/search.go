package merge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math/bits"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

const (
	// readerBytes is about what one open file takes.
	readerBytes = 20 << 20
	// A plain upsert reads all of a file, to spare equal rows, only if the file is
	// under comparedBytes or the load has the key of one row in comparedShare.
	comparedBytes = 4 << 20
	comparedShare = 16
)

// file is a data file of the table.
type file struct {
	target.DataFile
	number uint32
	// rows is known once the file has been searched.
	rows rewrite.Rows
	// ties counts the rows that have a record's key and sequence, and closes those that get a new ValidTo.
	ties, closes int64
	lost         positions
	// replaced is set if the file leaves the table.
	replaced bool
}

// searcher finds the table's events that may have one of the load's keys.
type searcher struct {
	*Merge
	// filter is nil if every key is wanted.
	filter filter
	// mu guards Merge.stored and Merge.Now.
	mu sync.Mutex
}

func (m *Merge) search(ctx context.Context) error {
	listed, err := m.Change.Files(ctx)
	if err != nil {
		return err
	}
	for i, f := range listed {
		m.files = append(m.files, &file{DataFile: f, number: uint32(i + 1)})
	}
	if m.rows == 0 && !m.DeleteMissing {
		return nil
	}
	mayHold, err := m.Keyed.MayHold(ctx, m.ranges)
	if err != nil {
		return err
	}
	narrow, err := m.columns.narrow(m.Change.To.Remembered)
	if err != nil {
		return err
	}
	s := &searcher{Merge: m}
	if err := s.fillFilter(ctx); err != nil {
		return err
	}
	if err := s.searchDeletes(ctx); err != nil {
		return err
	}
	if err := s.searchFiles(ctx, narrow, false, func(f *file) bool { return mayHold[f.URL] }); err != nil {
		return err
	}
	if err := s.countTies(ctx); err != nil {
		return err
	}
	// A row that is read again, for its digest, sorts just after itself.
	return s.searchFiles(ctx, m.columns, true, func(f *file) bool {
		return f.ties > 0 && (m.sequenced || m.history || f.Size < comparedBytes || f.ties*comparedShare >= f.rows.Stored)
	})
}

func (s *searcher) fillFilter(ctx context.Context) error {
	if s.DeleteMissing {
		return nil
	}
	loaded, err := sortedEvents(ctx, s.loaded)
	if err != nil {
		return err
	}
	s.filter = make(filter, max(min(s.rows, s.Budget.Sort/4/8), 1))
	for ; loaded.more(); loaded.next() {
		s.filter.add(loaded.key)
	}
	return loaded.cursor.Err()
}

func (s *searcher) searchDeletes(ctx context.Context) error {
	if !s.sequenced {
		return nil
	}
	var e event
	var record []byte
	for remembered, err := range s.Keyed.Deletes(ctx) {
		if err == nil {
			e, err = parseDelete(e.key, s.seeds[0], remembered)
		}
		if err == nil && s.filter.mayHave(e.key) {
			record = e.append(record[:0])
			err = s.stored.Add(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *searcher) searchFiles(ctx context.Context, c columns, digests bool, wanted func(*file) bool) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(int(max(1, min(int64(2*s.Budget.Workers), 2*s.Budget.Uploads/readerBytes))))
	for _, f := range s.files {
		if wanted(f) && groupCtx.Err() == nil {
			group.Go(func() error { return s.searchFile(groupCtx, f, c, digests) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (s *searcher) searchFile(ctx context.Context, f *file, c columns, digests bool) (err error) {
	var only []schema.Field
	if !digests {
		only = c.fields
	}
	reader := s.newEventReader(c, digests)
	var record []byte
	f.rows, err = s.Change.Scan(ctx, f.DataFile, only, func(batch *column.Batch, position func(int) int64) error {
		reader.start(batch)
		for row := range batch.Rows {
			e := reader.read(row)
			// A version that has ended, and has no sequence, is past changing.
			isPast := len(e.validTo) > 0 && (!s.sequenced || e.sequence[0] == null)
			if e.kind == noEvent || isPast || !s.filter.mayHave(e.key) {
				continue
			}
			e.place = place{f.number, position(row)}
			if digests {
				e.digest = reader.digest(row)
			}
			record = e.append(record[:0])
			if err := s.add(record, reader.validFrom); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (s *searcher) add(record, validFrom []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A version must end after it began, even if an earlier load's clock was ahead of this one's.
	if !s.sequenced && len(validFrom) > 1 {
		if began := flipSign(wordAt(validFrom[1:])); began >= s.Now.UnixMicro() {
			s.Now = time.UnixMicro(began + 1)
		}
	}
	return s.stored.Add(record)
}

func (s *searcher) countTies(ctx context.Context) error {
	loaded, stored, err := s.sortedBoth(ctx)
	if err != nil {
		return err
	}
	for loaded.more() && stored.more() {
		order := cmp.Or(bytes.Compare(loaded.key, stored.key), bytes.Compare(loaded.sequence, stored.sequence))
		if order < 0 || order == 0 && loaded.kind == deleteEvent {
			loaded.next()
			continue
		}
		if order == 0 && stored.kind == rowEvent {
			s.files[stored.file-1].ties++
		}
		stored.next()
	}
	return cmp.Or(loaded.cursor.Err(), stored.cursor.Err())
}

func (m *Merge) sortedBoth(ctx context.Context) (loaded, stored *events, err error) {
	if loaded, err = sortedEvents(ctx, m.loaded); err == nil {
		stored, err = sortedEvents(ctx, m.stored)
	}
	return loaded, stored, err
}

// filter is a Bloom filter of the load's keys. It spares most of the table's rows the
// sorting; with too many keys for its memory, it merely spares fewer.
type filter []uint64

func (f filter) locate(key []byte) (word *uint64, mask uint64) {
	hash := binary.BigEndian.Uint64(key)
	index, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[index], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) add(key []byte) {
	word, mask := f.locate(key)
	*word |= mask
}

func (f filter) mayHave(key []byte) bool {
	if f == nil {
		return true
	}
	word, mask := f.locate(key)
	return *word&mask == mask
}
