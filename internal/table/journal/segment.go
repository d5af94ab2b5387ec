package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

const (
	// maxSegments bounds each of the three lists, and so the requests that it takes to read one.
	maxSegments = 4
	// growth is how many times larger than the newer ones a segment must be to be left out of a merge.
	growth = 8
	// keptReplaced is how many segments stay after they were merged into others.
	keptReplaced = 5 * maxSegments
)

// segment is an object in Folder.
type segment struct {
	Name string `json:"name"`
	contents
}

// inline is what a segment would hold, kept in the root instead.
type inline struct {
	contents
	Blocks []byte `json:"blocks"`
}

var segmentKeys = regexp.MustCompile(`^` + Folder + `_(\d{1,18})-[a-z2-7]{10}\.(?:entries|inputs|deletes)$`)

// numberOf returns the number of the entry whose commit wrote the segment at a key.
func numberOf(key string) (number int64, isSegment bool) {
	match := segmentKeys.FindStringSubmatch(key)
	if match == nil {
		return 0, false
	}
	number, _ = strconv.ParseInt(match[1], 10, 64) // at most 18 digits
	return number, true
}

// toMerge returns how many of the newest segments to merge with that many new items.
func toMerge(segments []segment, items int64) int {
	n := 0
	for n < len(segments) && (segments[n].Count < growth*items || len(segments)-n >= maxSegments) {
		items += segments[n].Count
		n++
	}
	return n
}

// writeSegment stores what fill adds as a segment that takes the place of the first merged of the list.
func (j *Journal) writeSegment(ctx context.Context, kind string, list []segment, merged int, fill func(*blockWriter) error) ([]segment, error) {
	name := fmt.Sprintf("_%d-%s.%s", j.root.Newest, strings.ToLower(rand.Text()[:10]), kind)
	object, err := j.objects.Create(ctx, Folder+name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Discard() }() // Sweep removes what this leaves
	blocks := newBlockWriter(object, name)
	if err := fill(blocks); err != nil {
		return nil, err
	}
	if err := blocks.flush(); err != nil {
		return nil, err
	}
	// A write that fails may have landed all the same.
	j.written = append(j.written, name)
	if err := object.Publish(); err != nil {
		return nil, err
	}
	replaced := slices.Clone(j.root.Replaced)
	for _, s := range list[:merged] {
		replaced = append(replaced, s.Name)
	}
	j.root.Replaced = replaced[max(0, len(replaced)-keptReplaced):]
	return slices.Concat([]segment{{name, blocks.contents}}, list[merged:]), nil
}

// itemReader reads the items of a segment, or those in the root.
type itemReader struct {
	blocks *blockReader
	close  func()
	// explain turns a failure into the error that the caller sees.
	explain func(error) error
}

// next returns an item that is valid until the next call, or false after the last.
func (r itemReader) next() (item []byte, found bool, _ error) {
	item, err := r.blocks.next()
	switch {
	case err == nil:
		return item, true, nil
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a connection's, not the segment's
		return nil, false, nil
	}
	return nil, false, r.explain(err)
}

func (j *Journal) readInline() itemReader {
	return itemReader{
		blocks:  newBlockReader(bytes.NewReader(j.root.Inputs.Blocks), "", j.root.Inputs.contents),
		close:   func() {},
		explain: func(err error) error { return Damaged(j.where, err) },
	}
}

func (j *Journal) readSegment(ctx context.Context, s segment) (itemReader, error) {
	explain := func(err error) error {
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrPrecondition) {
			return j.missing(ctx, s)
		}
		if _, flawed := errors.AsType[flaw](err); flawed {
			return Damaged(j.objects.URL(Folder+s.Name), err)
		}
		return err
	}
	object, err := j.objects.Read(ctx, Folder+s.Name)
	if err != nil {
		return itemReader{}, explain(err)
	}
	return itemReader{newBlockReader(object, s.Name, s.contents), func() { _ = object.Close() }, explain}, nil
}

// missing explains why a segment is not there: it was lost, or this root is so old that later commits have removed it.
// That takes several commits, each of which wrote a segment under its own number. Runs that died
// also leave segments, but only under the one number that they all tried to take.
func (j *Journal) missing(ctx context.Context, s segment) error {
	later := map[int64]bool{}
	for object, err := range j.objects.List(ctx, store.ListOptions{Prefix: Folder}) {
		if err != nil {
			return err
		}
		if number, _ := numberOf(object.Key); number > j.root.Newest {
			later[number] = true
		}
	}
	// A replaced segment stays until keptReplaced more are replaced. This root's three lists give at most 3*maxSegments
	// of those. Later commits wrote the rest, at most three each.
	if len(later) > (keptReplaced-3*maxSegments)/3 {
		return fault.Mark(fault.ErrConflict, errors.New(
			"other loads changed the table's record of its loads while it was being read; nothing was changed, and the command can be run again"))
	}
	return Damaged(j.objects.URL(Folder+s.Name), errors.New("it is missing"))
}

// eachItem visits a segment's items for as long as visit returns true.
func (j *Journal) eachItem(ctx context.Context, s segment, visit func(item []byte) (more bool, _ error)) error {
	items, err := j.readSegment(ctx, s)
	if err != nil {
		return err
	}
	defer items.close()
	for {
		item, found, err := items.next()
		if !found {
			return err
		}
		if more, err := visit(item); !more || err != nil {
			return items.explain(err)
		}
	}
}
