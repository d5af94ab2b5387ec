package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/writers"
)

const (
	manifestBytes = 8 << 20
	// Once a spec has mergeCount small manifests of like size, a commit merges them. So many
	// small loads do not slow every query down, and a file is listed anew only a few times.
	mergeCount         = 16
	smallManifestBytes = 1 << 20
)

// manifestsOf lists the current snapshot's manifests that have live files.
func (s *icebergSite) manifestsOf(ctx context.Context, table *metadata.Table) ([]iceberg.ManifestFile, error) {
	return s.manifestsAt(ctx, table, table.Current())
}

func (s *icebergSite) manifestsAt(ctx context.Context, table *metadata.Table, snapshot *metadata.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.ManifestList == "" {
		return nil, s.unwritable(errors.New("its current snapshot has no manifest list, which format version 2 requires"))
	}
	manifests, err := s.readManifestList(ctx, snapshot.ManifestList)
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		if _, ok := table.Spec(int(manifest.PartitionSpecID())); !ok {
			return nil, fmt.Errorf("%s has a partition spec that table %s lacks", manifest.FilePath(), s.Name())
		}
	}
	return slices.DeleteFunc(manifests, func(m iceberg.ManifestFile) bool { return !m.HasAddedFiles() && !m.HasExistingFiles() }), nil
}

func (s *icebergSite) readManifestList(ctx context.Context, url string) ([]iceberg.ManifestFile, error) {
	data, err := s.read(ctx, url)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", url, err)
	}
	return manifests, nil
}

// eachEntry visits the live files of the manifests.
func (s *icebergSite) eachEntry(ctx context.Context, manifests []iceberg.ManifestFile, visit func(iceberg.ManifestEntry) error) error {
	for _, manifest := range manifests {
		data, err := s.read(ctx, manifest.FilePath())
		if err == nil {
			err = decodeEntries(manifest, data, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func decodeEntries(manifest iceberg.ManifestFile, data []byte, visit func(iceberg.ManifestEntry) error) error {
	reader, err := iceberg.NewManifestReader(manifest, withASCIINames(data))
	if err != nil {
		return fmt.Errorf("read %s: %w", manifest.FilePath(), err)
	}
	defer func() { _ = reader.Close() }()
	for live := 0; ; {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			// A manifest cut off between two blocks reads as a whole one.
			if live >= int(manifest.AddedDataFiles()+manifest.ExistingDataFiles()) {
				return nil
			}
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", manifest.FilePath(), err)
		}
		if entry.Status() != iceberg.EntryStatusDELETED {
			live++
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
}

// snapshotWriter writes the manifests of one attempt to commit.
type snapshotWriter struct {
	*icebergSite
	table *metadata.Table
	// attempt is part of the name of everything in written.
	attempt string
	id      int64
	written []string

	open           map[manifestKind]*openManifest
	manifests      []iceberg.ManifestFile
	added, removed tally
	removedData    removedData
}

// manifestKind is what the files of one manifest have in common.
type manifestKind struct {
	spec    int32
	content iceberg.ManifestContent
	// uuidSigns is set only for a manifest that is being written.
	uuidSigns string
}

// uuidSigns has the top bit of both halves of each UUID among a partition's values. Iceberg's Java
// library orders the halves as signed and the others as unsigned, so a manifest's bounds
// hold for every reader only if its UUIDs agree in these bits.
func uuidSigns(spec iceberg.PartitionSpec, values tuple) string {
	var signs []byte
	for _, f := range spec.Fields() {
		if id, ok := values[f.FieldID].(uuid.UUID); ok {
			signs = fmt.Append(signs, f.FieldID, id[0]>>7, id[8]>>7)
		}
	}
	return string(signs)
}

// mergeClass is what manifests that are merged with each other have in common.
type mergeClass struct {
	manifestKind
	// tier goes up by one for each time that the number of files is mergeCount times as large.
	tier int
}

func classOf(m iceberg.ManifestFile) mergeClass {
	class := mergeClass{manifestKind: manifestKind{spec: m.PartitionSpecID(), content: m.ManifestContent()}}
	for files := m.AddedDataFiles() + m.ExistingDataFiles(); files >= mergeCount; files /= mergeCount {
		class.tier++
	}
	return class
}

type openManifest struct {
	*iceberg.ManifestWriter
	data bytes.Buffer
}

func newSnapshotWriter(s *icebergSite, table *metadata.Table, attempt string) *snapshotWriter {
	return &snapshotWriter{icebergSite: s, table: table, attempt: attempt, id: 1 + rand.Int64N(math.MaxInt64), open: map[manifestKind]*openManifest{}}
}

func (w *snapshotWriter) put(ctx context.Context, key string, data []byte) (url string, _ error) {
	w.written = append(w.written, key)
	_, err := w.Objects.Put(ctx, key, data, store.PutOptions{})
	return w.url(key), err
}

// add lists a new file.
func (w *snapshotWriter) add(ctx context.Context, spec iceberg.PartitionSpec, values tuple,
	content iceberg.ManifestEntryContent, format writers.Format, file stagedFile,
) error {
	fileFormat, err := iceberg.FileFormatFromString(string(format))
	if err != nil {
		return err
	}
	builder, err := iceberg.NewDataFileBuilder(spec, content, w.url(file.Key), fileFormat, values, nil, nil, file.Stats.Rows, file.Stats.Bytes)
	if err != nil {
		return err
	}
	if file.sortOrderID != 0 {
		builder.SortOrderID(file.sortOrderID)
	}
	size := len(file.Stats.Columns)
	counts, nulls, nans := make(map[int]int64, size), make(map[int]int64, size), map[int]int64{}
	lower, upper := make(map[int][]byte, size), make(map[int][]byte, size)
	for _, c := range file.Stats.Columns {
		counts[c.ID], nulls[c.ID] = file.Stats.Rows, c.Nulls
		switch t, _ := w.table.Schema().FindTypeByID(c.ID); t.(type) {
		case iceberg.Float32Type, iceberg.Float64Type:
			nans[c.ID] = c.NaNs
		}
		if c.Lower != nil {
			lower[c.ID] = c.Lower
		}
		if c.Upper != nil {
			upper[c.ID] = c.Upper
		}
	}
	added := builder.ValueCounts(counts).NullValueCounts(nulls).NaNValueCounts(nans).LowerBoundValues(lower).UpperBoundValues(upper).Build()
	w.added.count(added)
	return w.write(ctx, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.id, nil, nil, added), (*iceberg.ManifestWriter).Add)
}

// carry takes the old manifests over, and rewrites those that lose files or are merged.
func (w *snapshotWriter) carry(ctx context.Context, old []iceberg.ManifestFile, removes selector) error {
	small := map[mergeClass]int{}
	for _, manifest := range old {
		if manifest.Length() < smallManifestBytes {
			small[classOf(manifest)]++
		}
	}
	errLoses := errors.New("the manifest loses a file")
	for _, manifest := range old {
		merge := manifest.Length() < smallManifestBytes && small[classOf(manifest)] >= mergeCount
		if removes == nil && !merge {
			w.manifests = append(w.manifests, manifest)
			continue
		}
		data, err := w.read(ctx, manifest.FilePath())
		if err == nil && !merge {
			err = decodeEntries(manifest, data, func(entry iceberg.ManifestEntry) error {
				if removes(entry.DataFile()) {
					return errLoses
				}
				return nil
			})
		}
		switch {
		case err == nil && !merge:
			w.manifests = append(w.manifests, manifest)
		case err == nil || errors.Is(err, errLoses):
			err = decodeEntries(manifest, data, func(entry iceberg.ManifestEntry) error {
				if removes == nil || !removes(entry.DataFile()) {
					return w.write(ctx, entry, (*iceberg.ManifestWriter).Existing)
				}
				// Expiry learns from this entry that the file can go.
				w.removed.count(entry.DataFile())
				w.removedData.count(w.table, entry.DataFile())
				return w.writeDeleted(ctx, entry)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeDeleted lists a removed data file without its bounds, which would keep some of its values after it has expired.
func (w *snapshotWriter) writeDeleted(ctx context.Context, entry iceberg.ManifestEntry) error {
	if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData {
		spec, _ := w.table.Spec(int(file.SpecID()))
		bare, err := iceberg.NewDataFileBuilder(spec, file.ContentType(), file.FilePath(), file.FileFormat(), file.Partition(), nil, nil, file.Count(), file.FileSizeBytes())
		// The builder refuses a file without rows, which has no bounds either.
		if err == nil {
			entry = iceberg.NewManifestEntry(iceberg.EntryStatusDELETED, &w.id, new(entry.SequenceNum()), entry.FileSequenceNum(), bare.Build())
		}
	}
	return w.write(ctx, entry, (*iceberg.ManifestWriter).Delete)
}

func (w *snapshotWriter) write(ctx context.Context, entry iceberg.ManifestEntry, as func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error) error {
	file := entry.DataFile()
	spec, _ := w.table.Spec(int(file.SpecID()))
	kind := manifestKind{file.SpecID(), iceberg.ManifestContentData, uuidSigns(spec, file.Partition())}
	if file.ContentType() != iceberg.EntryContentData {
		kind.content = iceberg.ManifestContentDeletes
	}
	manifest := w.open[kind]
	if manifest == nil {
		manifest = &openManifest{}
		var err error
		if manifest.ManifestWriter, err = newManifestWriter(&manifest.data, w.table, kind, w.id); err != nil {
			return err
		}
		w.open[kind] = manifest
	}
	if err := as(manifest.ManifestWriter, entry); err != nil {
		return fmt.Errorf("list %s in a manifest: %w", file.FilePath(), err)
	}
	if manifest.data.Len() >= manifestBytes {
		return w.flush(ctx, kind)
	}
	return nil
}

func (w *snapshotWriter) flush(ctx context.Context, kind manifestKind) error {
	open := w.open[kind]
	delete(w.open, kind)
	if err := open.Close(); err != nil {
		return err
	}
	url, err := w.put(ctx, fmt.Sprintf("%s%s-m%d.avro", metadataFolder, w.attempt, len(w.manifests)), open.data.Bytes())
	if err != nil {
		return err
	}
	manifest, err := open.ToManifestFile(url, int64(open.data.Len()))
	w.manifests = append(w.manifests, manifest)
	return err
}

// writeList ends the manifests, and returns the URL of their list.
func (w *snapshotWriter) writeList(ctx context.Context, parent *int64, sequence int64) (string, error) {
	for kind := range w.open {
		if err := w.flush(ctx, kind); err != nil {
			return "", err
		}
	}
	for i, manifest := range w.manifests {
		w.manifests[i] = withEmptyBounds(manifest)
	}
	var list bytes.Buffer
	if err := iceberg.WriteManifestList(metadata.FormatVersion, &list, w.id, parent, &sequence, 0, w.manifests); err != nil {
		return "", err
	}
	return w.put(ctx, fmt.Sprintf("%ssnap-%d-%s.avro", metadataFolder, w.id, w.attempt), list.Bytes())
}
