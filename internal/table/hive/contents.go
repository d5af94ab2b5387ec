package hive

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
)

// contents is the table's files as of its opening. They are listed only once they are asked for, so an append never pays for that.
type contents struct {
	table *openTable
	// reshaped is set once a definition was prepared that need not extend the table's.
	reshaped atomic.Bool

	mu     sync.Mutex
	listed *listing
	// homes holds, by their values as Files gives them, the partitions that have files.
	homes map[string]place
}

// list leaves out the files of the entries that followed the opening: those may have other
// columns, or yet be rolled back. Every file that it can have seen has its entry by then.
func (c *contents) list(ctx context.Context) (*listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed != nil {
		return c.listed, nil
	}
	t := c.table
	l, listErr := t.list(ctx, t.opened)
	head, err := t.head(ctx)
	if err != nil {
		return nil, cmp.Or(listErr, err)
	}
	for number := t.since + 1; number <= head; number++ {
		e, err := t.readEntry(ctx, number)
		switch {
		case err != nil:
			return nil, err
		case listErr != nil && (e.Reshapes || len(e.updated) > 0):
			return nil, conflict("table %s changed while its files were being listed", t.Name())
		case listErr == nil:
			for _, file := range e.files {
				delete(l.files, file.Key)
			}
		}
	}
	if listErr != nil {
		return nil, listErr
	}
	c.listed, c.homes = l, map[string]place{}
	for _, file := range l.files {
		values := homeKey(printedValues(t.opened.definition.PartitionKeys, file.folder.Values))
		if home, known := c.homes[values]; !known || file.folder.Folder < home.Folder {
			c.homes[values] = file.folder.place
		}
	}
	return l, nil
}

func homeKey(values []partition.Value) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Hive()
	}
	return identity(texts)
}

// home returns where the listed files of a partition lie, so that their rows stay there under any spelling of its values.
func (c *contents) home(values []partition.Value) (place, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	home, found := c.homes[homeKey(values)]
	return home, found
}

// file returns the file with that key, if the files have been listed and it is one. c may be nil.
func (c *contents) file(key string) (liveFile, bool) {
	if c == nil {
		return liveFile{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil {
		return liveFile{}, false
	}
	file, found := c.listed.files[key]
	return file, found
}

// Files implements [target.Contents].
func (c *contents) Files(ctx context.Context) iter.Seq2[target.DataFile, error] {
	return func(yield func(target.DataFile, error) bool) {
		l, err := c.list(ctx)
		if err != nil {
			yield(target.DataFile{}, err)
			return
		}
		for _, file := range l.inOrder() {
			if !yield(target.DataFile{
				URL: c.table.Objects.URL(file.Key), Size: file.Size, Format: file.folder.format, ByPosition: file.folder.byPosition,
				Partition: printedValues(c.table.opened.definition.PartitionKeys, file.folder.Values),
			}, nil) {
				return
			}
		}
	}
}

var findRun = regexp.MustCompile(runPattern).FindString

// inOrder returns the files by partition, older ones first. A name with a run tells its age better
// than a store's times do, and one without is from the load that began the partition, or another tool's.
func (l *listing) inOrder() []liveFile {
	runs := make(map[string]string, len(l.files))
	for key := range l.files {
		_, name := splitKey(key)
		runs[key] = findRun(name)
	}
	return slices.SortedFunc(maps.Values(l.files), func(a, b liveFile) int {
		age := strings.Compare(runs[a.Key], runs[b.Key])
		if age == 0 && runs[a.Key] == "" {
			age = a.Modified.Compare(b.Modified)
		}
		return cmp.Or(strings.Compare(a.folder.Folder, b.folder.Folder), age, strings.Compare(a.Key, b.Key))
	})
}

// Open implements [target.Contents].
func (c *contents) Open(ctx context.Context, file target.DataFile) (store.Reader, error) {
	key, _ := c.table.keyOf(file.URL)
	if _, listed := c.file(key); !listed {
		return nil, noLongerLive(file.URL)
	}
	reader, err := c.table.Objects.Open(ctx, key)
	if err != nil {
		return nil, asConflict(file.URL, err)
	}
	if reader.Size() != file.Size {
		return nil, errors.Join(noLongerLive(file.URL), reader.Close())
	}
	return liveReader{reader, file.URL}, nil
}

// liveReader reads a file that a racing change may replace or remove at any time.
type liveReader struct {
	store.Reader
	url string
}

func (r liveReader) ReadAt(data []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(data, offset)
	return n, asConflict(r.url, err)
}

func asConflict(url string, err error) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrPrecondition) {
		return noLongerLive(url)
	}
	return err
}

func noLongerLive(url string) error { return conflict("%q is no longer in the table", url) }

// Deleted implements [target.Contents]. A Hive table loses rows only with their files.
func (c *contents) Deleted(context.Context, target.DataFile) ([]int64, error) { return nil, nil }

// Reshape implements [target.Contents].
func (c *contents) Reshape(definition target.Definition) (target.Plan, error) {
	c.reshaped.Store(true)
	return c.table.fit(definition)
}
