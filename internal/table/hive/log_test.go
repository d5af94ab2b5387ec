package hive

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// listingCounter counts the listings for which a local store reads a whole folder that grows, and the objects taken from any.
type listingCounter struct {
	store.Store
	mu            sync.Mutex
	sorted, taken int
}

func (c *listingCounter) List(ctx context.Context, options store.ListOptions) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		counted := options.AnyOrder
		for object, err := range c.Store.List(ctx, options) {
			c.mu.Lock()
			c.taken++
			if !counted && !strings.HasPrefix(options.Prefix, heartbeatFolder) {
				c.sorted++
			}
			counted = true
			c.mu.Unlock()
			if !yield(object, err) {
				return
			}
		}
	}
}

func TestALocalAppendReadsOneFolderOfTheLogAndFewDataFiles(t *testing.T) {
	w := onDisk(t)
	w.loaded(single(target.Error, "1"))
	for i := range 3 * target.ManySmallFiles {
		w.put(fmt.Sprintf("sales_%05d.parquet", i), "2")
	}
	counter, next := new(listingCounter), single(target.Append, "3")
	next.wrap = func(objects store.Store) store.Store {
		counter.Store = objects
		return counter
	}
	if small := w.loaded(next).SmallFiles; small <= target.ManySmallFiles || counter.sorted != 1 || counter.taken > target.ManySmallFiles+10 {
		t.Errorf("counted %d small files, with %d sorted listings and %d objects listed", small, counter.sorted, counter.taken)
	}
}
