package spill

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/dev/columntest"
)

func TestFileReadsAcrossMemoryAndDisk(t *testing.T) {
	dir := t.TempDir()
	file := NewFile(dir, 10)
	for range 2 {
		const want = "abcdefghijklmnopqrstuvwxyz"
		for _, piece := range []string{want[:4], want[4:9], want[9:12], want[12:13], want[13:]} {
			if _, err := file.Write([]byte(piece)); err != nil {
				t.Fatal(err)
			}
		}
		for start := range len(want) {
			if got, err := io.ReadAll(io.NewSectionReader(file, int64(start), 100)); err != nil || string(got) != want[start:] {
				t.Fatalf("from %d: %q, %v", start, got, err)
			}
		}
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 || file.Size() > 0 {
			t.Fatalf("left %v and %d bytes", left, file.Size())
		}
	}
}

func TestFileNamesTheRemedy(t *testing.T) {
	_, err := NewFile(filepath.Join(t.TempDir(), "absent"), 1).Write(bytes.Repeat([]byte("x"), 2))
	if err == nil || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("got %v", err)
	}
}

func TestEveryLevelKeepsEachPartitionsOrder(t *testing.T) {
	for seed, partitions := range []int{3, fanOut, fanOut + 1, 700, fanOut*fanOut + 200} {
		r, file := columntest.Rand(seed), NewFile(t.TempDir(), 5000)
		fields := columntest.Fields(r, 2)
		got, want := map[uint32][]string{}, map[uint32][]string{}
		sorter := NewSorter(file, fields)
		var runs []Run
		spill := func(runs *[]Run, batch *column.Batch, ids []uint32, first uint32, level int) error {
			run, err := sorter.Write(batch, ids, first, level)
			*runs = append(*runs, run)
			return err
		}
		const live = 2
		for _, batch := range columntest.Batches(r, fields, 900, 0, 1, 600) {
			var ids []uint32
			for _, row := range columntest.Render(fields, []*column.Batch{batch}, time.Microsecond) {
				id := uint32(r.IntN(partitions))
				ids = append(ids, id)
				if id >= live {
					want[id] = append(want[id], row)
				}
			}
			if err := spill(&runs, batch, ids, live, 0); err != nil {
				t.Fatal(err)
			}
		}
		for queue := Buckets(runs, 0, 0); len(queue) > 0; queue = queue[1:] {
			b := queue[0]
			var inner []Run
			err := NewReader(fields).Read(b, 200, func(batch *column.Batch, ids []uint32) error {
				if !b.Single(partitions) {
					return spill(&inner, batch, ids, 0, b.Level+1)
				}
				got[b.Lowest] = append(got[b.Lowest], columntest.Render(fields, []*column.Batch{batch}, time.Microsecond)...)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			queue = append(queue, Buckets(inner, b.Level+1, b.Lowest)...)
		}
		if err := file.Close(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%d partitions: the rows differ (%v)", partitions, err)
		}
	}
}
