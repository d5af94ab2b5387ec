package sorter

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRecordsComeBackInOrderWhateverTheMemory(t *testing.T) {
	for _, memory := range []int64{0, 700, 50 << 10, 1 << 20} {
		if testing.Short() && memory == 0 { // It spills once for each record.
			continue
		}
		random, folder := rand.New(rand.NewPCG(1, uint64(memory))), t.TempDir()
		s := New(folder, memory)
		var want [][]byte
		for range 3 {
			for range 1500 {
				// Few distinct bytes make for equal heads, prefixes and repeats.
				record := make([]byte, random.IntN(20))
				for i := range record {
					record[i] = byte(random.IntN(2) * 255)
				}
				want = append(want, record)
				if err := s.Add(record); err != nil {
					t.Fatal(err)
				}
				if held := int64(len(s.arena) + entryBytes*len(s.entries)); len(s.entries) > 1 && held > memory {
					t.Fatalf("holds %d bytes with a limit of %d", held, memory)
				}
			}
			slices.SortFunc(want, bytes.Compare)
			cursor, err := s.Sorted(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			var got [][]byte
			for cursor.Next() {
				got = append(got, bytes.Clone(cursor.Record()))
			}
			if cursor.Err() != nil || !slices.EqualFunc(got, want, bytes.Equal) {
				t.Fatalf("memory %d: %d records of %d, or out of order: %v", memory, len(got), len(want), cursor.Err())
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
}

func TestAFolderThatCannotBeWrittenNamesTheFlag(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "absent"), 0)
	if err := errors.Join(s.Add([]byte("a")), s.Add([]byte("b"))); err == nil || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("got %v", err)
	}
}

func TestCancellationEndsACursor(t *testing.T) {
	s := New(t.TempDir(), 1<<24)
	for range 100_000 {
		if err := s.Add(nil); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cursor, err := s.Sorted(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for cursor.Next() {
		cancel()
	}
	cancel()
	if !errors.Is(cursor.Err(), context.Canceled) {
		t.Errorf("got %v", cursor.Err())
	}
}
