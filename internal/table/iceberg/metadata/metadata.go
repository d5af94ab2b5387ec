// Package metadata reads and changes an Iceberg table's metadata file.
//
// Schemas and partition specs are iceberg-go's. Its package table, which has the
// document around them, is not used: importing it adds 46 MB to the binary, and
// 30 MiB and a tenth of a second to the start of every command.
package metadata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// FormatVersion is the only version that is read and written, and the one that Athena needs.
const FormatVersion = 2

// VersionError is metadata of another format version.
type VersionError int

func (v VersionError) Error() string {
	return fmt.Sprintf("it has Iceberg format version %d, and only version %d can be written", int(v), FormatVersion)
}

// Table is a metadata file. What it does not model, it keeps as it was read.
type Table struct {
	FormatVersion      int                     `json:"format-version"`
	UUID               string                  `json:"table-uuid"`
	Location           string                  `json:"location"`
	LastSequenceNumber int64                   `json:"last-sequence-number"`
	LastUpdated        int64                   `json:"last-updated-ms"`
	LastColumnID       int                     `json:"last-column-id"`
	Schemas            []*iceberg.Schema       `json:"schemas"`
	SchemaID           int                     `json:"current-schema-id"`
	Specs              []iceberg.PartitionSpec `json:"partition-specs"`
	SpecID             int                     `json:"default-spec-id"`
	LastPartitionID    int                     `json:"last-partition-id"`
	SortOrders         []sortOrder             `json:"sort-orders"`
	SortOrderID        int                     `json:"default-sort-order-id"`
	Properties         iceberg.Properties      `json:"properties"`
	SnapshotID         *int64                  `json:"current-snapshot-id,omitempty"`
	Snapshots          []Snapshot              `json:"snapshots"`
	Refs               map[string]ref          `json:"refs"`
	SnapshotLog        []snapshotLogEntry      `json:"snapshot-log"`
	MetadataLog        []metadataLogEntry      `json:"metadata-log"`

	read map[string]json.RawMessage
}

// Snapshot is one state of the table's rows.
type Snapshot struct {
	ID             int64             `json:"snapshot-id"`
	ParentID       *int64            `json:"parent-snapshot-id,omitempty"`
	SequenceNumber int64             `json:"sequence-number"`
	Timestamp      int64             `json:"timestamp-ms"`
	ManifestList   string            `json:"manifest-list,omitempty"`
	Summary        map[string]string `json:"summary,omitempty"`
	SchemaID       *int              `json:"schema-id,omitempty"`
	// Manifests stands for ManifestList in the earliest snapshots of version 1.
	Manifests []string `json:"manifests,omitempty"`

	read json.RawMessage
}

// plainSnapshot lacks the methods, which would otherwise call themselves.
type plainSnapshot Snapshot

// UnmarshalJSON keeps the text as well.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	s.read = bytes.Clone(data)
	return json.Unmarshal(data, (*plainSnapshot)(s))
}

// MarshalJSON writes a snapshot that was read as it was, since none ever changes.
func (s *Snapshot) MarshalJSON() ([]byte, error) {
	if s.read != nil {
		return s.read, nil
	}
	return json.Marshal((*plainSnapshot)(s))
}

const mainBranch = "main"

type ref struct {
	SnapshotID     int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MinSnapshots   *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxRefAge      *int64 `json:"max-ref-age-ms,omitempty"`
}

type snapshotLogEntry struct {
	SnapshotID int64 `json:"snapshot-id"`
	Timestamp  int64 `json:"timestamp-ms"`
}

type metadataLogEntry struct {
	File      string `json:"metadata-file"`
	Timestamp int64  `json:"timestamp-ms"`
}

// New returns a table that has yet to get a schema and a spec.
func New() *Table {
	return &Table{
		FormatVersion:   FormatVersion,
		UUID:            uuid.NewString(),
		LastPartitionID: iceberg.PartitionDataIDStart - 1,
		SortOrders:      []sortOrder{{Fields: []json.RawMessage{}}},
		Properties:      iceberg.Properties{},
		Refs:            map[string]ref{},
		MetadataLog:     []metadataLogEntry{},
	}
}

// Parse reads a metadata file, plain or compressed.
func Parse(data []byte) (*Table, error) {
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(unzipped); err != nil {
			return nil, err
		}
	}
	t := &Table{}
	if err := json.Unmarshal(data, &t.read); err != nil {
		return nil, err
	}
	if json.Unmarshal(t.read["format-version"], &t.FormatVersion) != nil {
		return nil, errors.New("it has no format-version")
	}
	if t.FormatVersion != FormatVersion {
		return nil, VersionError(t.FormatVersion)
	}
	if err := json.Unmarshal(data, t); err != nil {
		return nil, err
	}
	if t.SnapshotID != nil && *t.SnapshotID == -1 {
		t.SnapshotID = nil
	}
	if slices.Contains(t.Schemas, nil) || t.Schema() == nil {
		return nil, errors.New("its current schema is missing")
	}
	if _, ok := t.Spec(t.SpecID); !ok {
		return nil, errors.New("its default partition spec is missing")
	}
	if t.SnapshotID != nil && t.Current() == nil {
		return nil, errors.New("its current snapshot is missing")
	}
	return t, nil
}

// Marshal returns the file's content.
func (t *Table) Marshal() ([]byte, error) {
	modelled, err := json.Marshal(t)
	if err != nil || t.read == nil {
		return modelled, err
	}
	members := maps.Clone(t.read)
	// Version 1's copies of the current schema and spec would go stale.
	delete(members, "schema")
	delete(members, "partition-spec")
	if err := json.Unmarshal(modelled, &members); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

// Schema returns the current schema, or nil if the table is new.
func (t *Table) Schema() *iceberg.Schema {
	for _, s := range t.Schemas {
		if s.ID == t.SchemaID {
			return s
		}
	}
	return nil
}

// Spec returns the partition spec with that id.
func (t *Table) Spec(id int) (iceberg.PartitionSpec, bool) {
	for _, spec := range t.Specs {
		if spec.ID() == id {
			return spec, true
		}
	}
	return iceberg.PartitionSpec{}, false
}

// HasRenamed reports whether a field has ever changed its name, or a name its field.
func (t *Table) HasRenamed() bool {
	names, ids := map[int]string{}, map[string]int{}
	for _, s := range t.Schemas {
		byID, _ := iceberg.IndexNameByID(s)
		for id, name := range byID {
			if cmp.Or(names[id], name) != name || cmp.Or(ids[name], id) != id {
				return true
			}
			names[id], ids[name] = name, id
		}
	}
	return false
}

// Current returns the snapshot that readers see, or nil if there is none.
func (t *Table) Current() *Snapshot {
	if t.SnapshotID == nil {
		return nil
	}
	return t.Snapshot(*t.SnapshotID)
}

// Snapshot returns the snapshot with that id, or nil.
func (t *Table) Snapshot(id int64) *Snapshot {
	for i := range slices.Backward(t.Snapshots) {
		if t.Snapshots[i].ID == id {
			return &t.Snapshots[i]
		}
	}
	return nil
}
