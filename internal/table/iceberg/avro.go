package iceberg

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/twmb/avro"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
)

// A manifest's Avro schema has a field for each partition field, and iceberg-go
// takes only ASCII names there. Readers go by the id, so any name will do.

var avroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func newManifestWriter(out io.Writer, table *metadata.Table, kind manifestKind, snapshot int64) (*iceberg.ManifestWriter, error) {
	spec, _ := table.Spec(int(kind.spec))
	fields := metadata.SpecFields(spec)
	for i, f := range fields {
		if !avroName.MatchString(f.Name) {
			fields[i].Name = "_partition_" + strconv.Itoa(f.FieldID)
		}
	}
	// An old spec may need a column that another engine has since dropped.
	for _, s := range slices.Backward(append(slices.Clone(table.Schemas), table.Schema())) {
		if !slices.ContainsFunc(fields, func(f iceberg.PartitionField) bool { _, ok := s.FindTypeByID(f.SourceID()); return !ok }) {
			return iceberg.NewManifestWriter(metadata.FormatVersion, out, iceberg.NewPartitionSpecID(spec.ID(), fields...),
				s, snapshot, iceberg.WithManifestWriterContent(kind.content))
		}
	}
	return nil, fmt.Errorf("no schema of the table has the columns of its partition spec %d", spec.ID())
}

const avroMagic = "Obj\x01"

var beyondASCII = regexp.MustCompile(`[^\x00-\x7f]`)

// withASCIINames respells the letters that Java allows in a manifest's schema.
// What it cannot parse it leaves for the manifest's reader to report.
func withASCIINames(manifest []byte) io.Reader {
	codec, header := avro.MustParse(`{"type":"map","values":"bytes"}`), map[string][]byte{}
	blocks, err := codec.Decode(bytes.TrimPrefix(manifest, []byte(avroMagic)), &header)
	if err != nil || !beyondASCII.Match(header["avro.schema"]) {
		return bytes.NewReader(manifest)
	}
	header["avro.schema"] = beyondASCII.ReplaceAllFunc(header["avro.schema"], func(letter []byte) []byte { return fmt.Appendf(nil, "_x%X", letter) })
	respelled, err := codec.AppendEncode([]byte(avroMagic), header)
	if err != nil {
		return bytes.NewReader(manifest)
	}
	return io.MultiReader(bytes.NewReader(respelled), bytes.NewReader(blocks))
}

// withEmptyBounds mends a manifest's summary. iceberg-go writes a bound that is
// the empty string as null, and engines then skip the whole manifest in a filter.
func withEmptyBounds(m iceberg.ManifestFile) iceberg.ManifestFile {
	summaries := m.Partitions()
	for _, summary := range summaries {
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return iceberg.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).KeyMetadata(m.KeyMetadata()).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).
		Partitions(summaries).Build()
}
