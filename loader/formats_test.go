package loader_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// place is where a test's table lives: a local folder, or the fake AWS.
type place struct {
	*testing.T
	config loader.Config
	// home holds the local table, its inputs and its rejects.
	home string
	fake *fakeaws.Server
}

// inEachFormat runs a test for a Hive and for an Iceberg table.
func inEachFormat(t *testing.T, remote bool, test func(*place)) {
	for _, format := range []loader.TableFormat{hive.Format(), iceberg.Format()} {
		t.Run(fmt.Sprintf("%s,s3=%t", format.Name(), remote), func(t *testing.T) {
			t.Parallel()
			p := &place{T: t, home: t.TempDir()}
			p.config = loader.Config{Database: fakeaws.Database, Table: "t", Location: p.path("t"), TableFormat: format, Workers: 1}
			if remote {
				p.fake = fakeaws.Start(t, fakeaws.Options{})
				p.config.Location, p.config.Connection = "s3://"+fakeaws.Bucket+"/t", p.fake.Connection("loader")
				p.config.Register = loader.RegisterGlue // The fake runs no Iceberg DDL.
			}
			test(p)
		})
	}
}

func (p *place) path(name string) string { return filepath.Join(p.home, name) }

func (p *place) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *place) equal(what, got, want string) {
	p.Helper()
	if got != want {
		p.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// write makes a local file whole, and returns its path.
func (p *place) write(name, text string) string {
	p.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o644))
	return p.path(name)
}

// put makes a file in the table's location, as another tool would.
func (p *place) put(key, text string) {
	if p.fake == nil {
		p.write("t/"+key, text)
		return
	}
	p.fake.PutObject(fakeaws.Bucket, "t/"+key, []byte(text))
}

func (p *place) in(mode loader.IfExists) loader.Config {
	config := p.config
	config.IfExists = mode
	return config
}

// state describes all that a refused load must leave as it was.
func (p *place) state() string {
	if p.fake != nil {
		return fmt.Sprint(p.fake.Keys(fakeaws.Bucket, ""), p.fake.Uploads(), p.fake.Databases(), p.fake.Tables(fakeaws.Database))
	}
	var files []string
	p.must(filepath.WalkDir(p.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			files = append(files, fmt.Sprint(path, len(data)))
		}
		return err
	}))
	return strings.Join(files, "\n")
}

// history lists the table's changes, oldest first.
func (p *place) history() string {
	p.Helper()
	var entries []string
	for e, err := range loader.History(p.Context(), p.config) {
		p.must(err)
		entries = append(entries, fmt.Sprintf("%s rows=%d inputs=%d", e.Mode, e.Rows, e.Inputs)+map[bool]string{true: " undone"}[e.Undone])
	}
	slices.Reverse(entries)
	return strings.Join(entries, "; ")
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
