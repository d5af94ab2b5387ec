package hive

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

type entryKind string

const (
	loadKind entryKind = "load"
	// cancelKind bars silent loads from deciding, and needs no publishing.
	cancelKind entryKind = "cancel"
)

// recoverMode is that of an entry which recovery writes to mend something. It changes no row.
const recoverMode target.Mode = "recover"

// header is the first line of an entry.
type header struct {
	site.Versioned
	Number   int64     `json:"number"`
	Kind     entryKind `json:"kind"`
	Run      string    `json:"run"`
	Time     time.Time `json:"time"`
	Location string    `json:"location"`
	Database string    `json:"database"`
	Table    string    `json:"table"`
	Cancels  []string  `json:"cancels,omitempty"`
	// Prior leads to the journal's root for as long as this entry has not landed. The first release wrote none.
	Prior *rootLink `json:"prior,omitempty"`

	Mode     target.Mode `json:"mode,omitempty"`
	LoadID   string      `json:"load_id,omitempty"`
	Label    string      `json:"label,omitempty"`
	Rows     int64       `json:"rows,omitempty"`
	Rejected int64       `json:"rejected,omitempty"`
	// Creates is set if there was no table, and no file.
	Creates bool `json:"creates,omitempty"`
	// OnlyAdds is set if the change brought rows and took none out, so that deleting its own files undoes it.
	OnlyAdds bool `json:"only_adds,omitempty"`
	// Mends is set for an entry of recovery's, which is no change in the table's history.
	Mends bool `json:"mends,omitempty"`
	// Reshapes is set if the definition need not extend the one before, so that files staged for that one may not fit.
	Reshapes bool `json:"reshapes,omitempty"`
	// Swaps is set if each partition's new files hold the rows of its old ones, and can take their place alone.
	Swaps bool `json:"swaps,omitempty"`
	// Undoes is the entry that this one takes back, and Frees is that entry's load id.
	Undoes int64  `json:"undoes,omitempty"`
	Frees  string `json:"frees,omitempty"`
	// Journal is the journal's root, once this entry is finished.
	Journal json.RawMessage `json:"journal,omitempty"`
	// Catalog is "" unless the table is to be registered.
	Catalog    string            `json:"catalog,omitempty"`
	Definition target.Definition `json:"definition,omitzero"`
	// Properties are the table's projection settings to set, or with "" to remove.
	Properties map[string]string `json:"properties,omitempty"`
	// Before is nil if the catalog had no such table.
	Before *formerTable `json:"before,omitempty"`
}

// formerTable is what a roll-back puts back in the catalog.
type formerTable struct {
	Location   string            `json:"location"`
	Definition target.Definition `json:"definition"`
	// Properties holds those that the load may change, with "" for one that was not set.
	Properties map[string]string `json:"properties,omitempty"`
}

// stagedFile is a staged data file.
type stagedFile struct {
	store.Staged
	// Values are its partition's, as the catalog holds them.
	Values []string `json:"values,omitempty"`
	// Replaces is the version of the live object at its key. Deciding fills it in.
	Replaces string `json:"replaces,omitempty"`
	// Rewritten marks a file that holds earlier changes' rows, and so stays if this change is undone.
	Rewritten bool `json:"rewritten,omitempty"`
}

// place is a partition, and the folder beneath the location that holds it.
type place struct {
	Values []string `json:"values"`
	Folder string   `json:"folder"`
	// Format is set for a partition that is to keep a format other than the table's.
	Format writers.Format `json:"format,omitempty"`
}

// stalePartition is a catalog entry to remove. Its location may be anywhere.
type stalePartition struct {
	Values   []string `json:"values"`
	Location string   `json:"location"`
}

// entry is one record of the log: gzipped lines of JSON, so that a large one
// is never whole in memory as text.
type entry struct {
	header
	files []stagedFile
	// stale holds the objects to remove, at the versions that the load saw.
	stale []store.Object
	// added, updated and dropped are the changes to the catalog's partitions.
	added, updated []place
	dropped        []stalePartition
}

// ownFiles returns the files with the rows that the change itself brought.
func (e *entry) ownFiles() []stagedFile { return ownFiles(e.files) }

func ownFiles(files []stagedFile) []stagedFile {
	return slices.DeleteFunc(slices.Clone(files), func(file stagedFile) bool { return file.Rewritten })
}

// fileCount is the number of files that the table's history gives: the change's own, or if it has none, those it rewrote.
func (e *entry) fileCount() int { return cmp.Or(len(e.ownFiles()), len(e.files)) }

func (e *entry) allFiles() []*stagedFile {
	fresh, replacers := e.split()
	return append(fresh, replacers...)
}

// line is each line after the header, with one member set.
type line struct {
	File    *stagedFile     `json:"file,omitempty"`
	Remove  *store.Object   `json:"remove,omitempty"`
	Added   *place          `json:"add_partition,omitempty"`
	Updated *place          `json:"update_partition,omitempty"`
	Dropped *stalePartition `json:"drop_partition,omitempty"`
}

func (s *tableSite) newEntry(number int64, kind entryKind, run string) *entry {
	return &entry{header: header{
		Versioned: firstVersion, Number: number, Kind: kind, Run: run, Time: time.Now().UTC(),
		Location: s.Request.Location, Database: s.Request.Database, Table: s.Request.Table,
	}}
}

func (s *tableSite) newCancellation(number int64, prior *rootLink, runs []string) *entry {
	e := s.newEntry(number, cancelKind, newRun())
	e.Prior, e.Cancels = prior, runs
	return e
}

func (e *entry) encode() ([]byte, error) {
	var data bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(compressor)
	err = encoder.Encode(e.header)
	write := func(l line) {
		if err == nil {
			err = encoder.Encode(l)
		}
	}
	for i := range e.files {
		write(line{File: &e.files[i]})
	}
	for i := range e.stale {
		write(line{Remove: &e.stale[i]})
	}
	for i := range e.added {
		write(line{Added: &e.added[i]})
	}
	for i := range e.updated {
		write(line{Updated: &e.updated[i]})
	}
	for i := range e.dropped {
		write(line{Dropped: &e.dropped[i]})
	}
	err = errors.Join(err, compressor.Close())
	return data.Bytes(), err
}

// decodeHeader unpacks the whole entry, for the sake of its checksum, but decodes only the first line.
func decodeHeader(url string, data []byte) (header, error) {
	var first json.RawMessage
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(text).Decode(&first)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, text)
	}
	if err != nil {
		return header{}, site.Damaged(url, err)
	}
	return site.Decode[header](url, first, newestVersion)
}

func decodeEntry(url string, data []byte) (*entry, error) {
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, site.Damaged(url, err)
	}
	decoder := json.NewDecoder(text)
	var first json.RawMessage
	if err := decoder.Decode(&first); err != nil {
		return nil, site.Damaged(url, err)
	}
	e := new(entry)
	if e.header, err = site.Decode[header](url, first, newestVersion); err != nil {
		return nil, err
	}
	for {
		var l line
		switch err := decoder.Decode(&l); {
		case errors.Is(err, io.EOF):
			return e, nil
		case err != nil:
			return nil, site.Damaged(url, err)
		case l.File != nil:
			e.files = append(e.files, *l.File)
		case l.Remove != nil:
			e.stale = append(e.stale, *l.Remove)
		case l.Added != nil:
			e.added = append(e.added, *l.Added)
		case l.Updated != nil:
			e.updated = append(e.updated, *l.Updated)
		case l.Dropped != nil:
			e.dropped = append(e.dropped, *l.Dropped)
		default:
			return nil, site.Damaged(url, errors.New("it has a line of no known kind"))
		}
	}
}

// checkEntry checks an entry before it is acted on. It is data, and may have been
// copied from another table or written by hand.
func (s *tableSite) checkEntry(e *entry, number int64) error {
	url := s.Objects.URL(entryKey(number))
	if !s.Location.Is(location.Parse(e.Location)) {
		return site.Damaged(url, fmt.Errorf("it was written for the location %q", e.Location))
	}
	if err := e.check(number); err != nil {
		return site.Damaged(url, err)
	}
	if _, err := journal.Open(s.Objects, url, e.Journal); err != nil {
		return err
	}
	if e.Database != s.Request.Database || e.Table != s.Request.Table {
		return fault.Config("%s holds an unfinished load of table %q in database %q, not of %s: run `athenaload recover` with that --database and --table",
			s.Request.Location, e.Table, e.Database, s.Name())
	}
	if e.Catalog != "" && (!s.Remote() || !strings.EqualFold(e.Catalog, s.catalogName())) {
		return fault.Config("%s holds an unfinished load into the catalog %q: run `athenaload recover` with that --catalog", s.Request.Location, e.Catalog)
	}
	return nil
}

func (s *tableSite) catalogName() string {
	return cmp.Or(s.Request.Connection.Catalog, "AwsDataCatalog")
}

func (e *entry) check(number int64) error {
	if e.Number != number || e.Kind != loadKind || !isRun(e.Run) {
		return fmt.Errorf("it calls itself %q number %d, of run %q", e.Kind, e.Number, e.Run)
	}
	written := make(map[string]struct{}, len(e.files))
	for _, file := range e.files {
		if _, twice := written[file.Key]; twice || !isDataKey(file.Key) || file.ID == "" {
			return fmt.Errorf("it cannot write the key %q", file.Key)
		}
		written[file.Key] = struct{}{}
	}
	for _, object := range e.stale {
		if _, kept := written[object.Key]; kept || !isDataKey(object.Key) || object.Version == "" {
			return fmt.Errorf("it cannot remove the key %q", object.Key)
		}
	}
	for _, p := range slices.Concat(e.added, e.updated) {
		if !isDataKey(p.Folder) || len(p.Values) != len(e.Definition.PartitionKeys) || p.Format != "" && p.Format != writers.Parquet && p.Format != writers.ORC {
			return fmt.Errorf("it cannot register the partition %q at %q", p.Values, p.Folder)
		}
	}
	if e.Swaps {
		if _, whole := e.byPartition(); !whole {
			return errors.New("its old and new files do not pair up by partition")
		}
	}
	for name := range e.Properties {
		if !isProjectionProperty(name) {
			return fmt.Errorf("it cannot set the property %q", name)
		}
	}
	if e.Before != nil {
		if e.Catalog == "" {
			return errors.New("it has a former table but no catalog")
		}
		if err := checkTypes(e.Before.Definition); err != nil {
			return err
		}
	}
	return checkTypes(e.Definition)
}

const locationTemplate = "storage.location.template"

func isProjectionProperty(name string) bool {
	return strings.HasPrefix(name, "projection.") || name == locationTemplate
}

// checkTypes vets the parts of a definition that DDL cannot quote.
func checkTypes(definition target.Definition) error {
	if definition.Format != writers.Parquet && definition.Format != writers.ORC {
		return fmt.Errorf("the format %q is unknown", definition.Format)
	}
	fields := slices.Clone(definition.Fields)
	for _, key := range definition.PartitionKeys {
		fields = append(fields, schema.Field{Name: key.Name, Type: key.Type})
	}
	return checkFields(fields)
}

func checkFields(fields []schema.Field) error {
	for _, field := range fields {
		t := field.Type
		var sound bool
		switch t.Kind {
		case schema.Array:
			sound = len(t.Fields) == 1
		case schema.Map:
			sound = len(t.Fields) == 2
		case schema.Struct:
			sound = len(t.Fields) > 0
		default:
			parsed, err := schema.ParseType(t.String())
			sound = err == nil && parsed.Kind == t.Kind
		}
		if !sound {
			return fmt.Errorf("%q cannot have the type %.80q", field.Name, t)
		}
		if err := checkFields(t.Fields); err != nil {
			return err
		}
	}
	return nil
}
