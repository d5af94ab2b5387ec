package disk_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/disk"
)

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{New: func(t *testing.T) func(string) store.Store {
		root := t.TempDir()
		return func(name string) store.Store { return disk.New(filepath.Join(root, name)) }
	}})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stage(t *testing.T, s store.Store, key string) store.Staged {
	t.Helper()
	w, err := s.Stage(t.Context(), key, nil)
	check(t, err)
	_, err = w.Write([]byte("rows"))
	check(t, err)
	staged, err := w.Finish()
	check(t, err)
	return staged
}

// tree lists the files and folders beneath root.
func tree(t *testing.T, root string) []string {
	t.Helper()
	var paths []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

func TestStagedFilesAreHiddenAndLeaveNothing(t *testing.T) {
	root := t.TempDir()
	s := disk.New(filepath.Join(root, "new", "table"))
	long := strings.Repeat("é", 120) + "/" + strings.Repeat("a=b ", 60) + "/t.orc"
	uploads := []store.Upload{stage(t, s, long).Upload, stage(t, s, "p=1/t.parquet").Upload}
	for _, path := range tree(t, filepath.Join(root, "new", "table")) {
		if extension := filepath.Ext(path); !strings.HasPrefix(filepath.Base(path), "_") || extension == ".parquet" || extension == ".orc" {
			t.Errorf("%s could be taken for data", path)
		}
	}
	for upload, err := range s.Uploads(t.Context(), "") {
		check(t, err)
		uploads = slices.DeleteFunc(uploads, func(u store.Upload) bool { return u == upload })
		check(t, s.Abort(t.Context(), upload))
	}
	if left := tree(t, root); len(uploads) > 0 || len(left) > 0 {
		t.Errorf("not listed: %v; left on disk: %v", uploads, left)
	}
}

func TestEmptyFoldersGoButNotTheUsersOwn(t *testing.T) {
	root := t.TempDir()
	s := disk.New(root)
	check(t, s.Complete(t.Context(), stage(t, s, "a=1/b=2/t.parquet"), store.Condition{IfAbsent: true}))
	check(t, s.Sync(t.Context()))
	if got, want := tree(t, root), []string{"a=1", "a=1/b=2", "a=1/b=2/t.parquet"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	check(t, s.Delete(t.Context(), store.Object{Key: "a=1/b=2/t.parquet"}))
	if left := tree(t, root); len(left) > 0 {
		t.Errorf("left on disk: %v", left)
	}
}

func TestNothingOutsideTheRootIsChanged(t *testing.T) {
	outside, root := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "t.parquet"), []byte("theirs"), 0o600))
	check(t, os.Symlink(outside, filepath.Join(root, "p=1")))
	s := disk.New(root)
	_, putErr := s.Put(t.Context(), "../x", nil, store.PutOptions{})
	_, stageErr := s.Stage(t.Context(), strings.Repeat("x", 256)+"/t.parquet", nil)
	for i, err := range []error{
		putErr, stageErr,
		s.Complete(t.Context(), stage(t, s, "p=1/t.parquet"), store.Condition{}),
		s.Delete(t.Context(), store.Object{Key: "p=1/t.parquet"}),
	} {
		if !errors.Is(err, store.ErrRefused) {
			t.Errorf("call %d: got %v, want a refusal", i, err)
		}
	}
	check(t, s.Delete(t.Context(), store.Object{Key: "p=1"}))
	if data, err := os.ReadFile(filepath.Join(outside, "t.parquet")); string(data) != "theirs" {
		t.Errorf("the file outside holds %q (%v)", data, err)
	}
}

func TestAStagedFileThatWasCutShortIsNotPublished(t *testing.T) {
	root := t.TempDir()
	s := disk.New(root)
	staged := stage(t, s, "t.parquet")
	paths := tree(t, root)
	check(t, os.Truncate(filepath.Join(root, paths[len(paths)-1]), 1))
	if err := s.Complete(t.Context(), staged, store.Condition{}); !errors.Is(err, store.ErrRefused) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAListingInAnyOrderReadsOnlyAsFarAsItsCaller(t *testing.T) {
	root := t.TempDir()
	s := disk.New(root)
	check(t, os.Mkdir(filepath.Join(root, "unwanted"), 0o750))
	check(t, os.WriteFile(filepath.Join(root, "unwanted", "file"), nil, 0o600))
	want := make([]string, 1024)
	for i := range want {
		want[i] = fmt.Sprintf("%04d", i)
		check(t, os.WriteFile(filepath.Join(root, want[i]), nil, 0o600))
	}
	list := func(most int) (keys []string) {
		for object, err := range s.List(t.Context(), store.ListOptions{AnyOrder: true, Unwanted: "unwanted/"}) {
			check(t, err)
			if keys = append(keys, object.Key); len(keys) == most {
				break
			}
		}
		return keys
	}
	if got := slices.Sorted(slices.Values(list(2 * len(want)))); !slices.Equal(got, want) {
		t.Errorf("listed %d keys, want %d", len(got), len(want))
	}
	// Each entry that is read costs at least one allocation.
	if allocations := testing.AllocsPerRun(3, func() { list(1) }); allocations > float64(len(want)/2) {
		t.Errorf("the first key took %v allocations", allocations)
	}
}
