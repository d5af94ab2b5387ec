package iceberg

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/writers"
)

// liveFile is what a rewrite needs of a manifest's entry.
type liveFile struct {
	// url is plain, and listedURL is as the manifest spells it.
	url, listedURL string
	size, rows     int64
	format         writers.Format
	spec           int
	partition      partitionID
	sequence       int64

	// equalityIDs are the fields that an equality delete file compares.
	equalityIDs []int
	// firstTarget and lastTarget, unless empty, bound the URLs in a position delete file.
	firstTarget, lastTarget string
}

func (f *liveFile) isEquality() bool { return f.equalityIDs != nil }

func (f *liveFile) hasSoleTarget() bool { return f.firstTarget != "" && f.firstTarget == f.lastTarget }

// inventory is the live files of one snapshot.
type inventory struct {
	// data has the oldest first.
	data, deletes []*liveFile
	dataByURL     map[string]*liveFile
	values        map[partitionID]tuple

	// Each delete file is in one of these: it is for one data file, for one partition, or for all.
	forFile      map[string][]*liveFile
	forPartition map[partitionID][]*liveFile
	forAll       []*liveFile
}

// inventoryOf reads every manifest of the table's current snapshot.
func (s *icebergSite) inventoryOf(ctx context.Context, table *metadata.Table) (*inventory, error) {
	manifests, err := s.manifestsOf(ctx, table)
	if err != nil {
		return nil, err
	}
	v := &inventory{
		dataByURL: map[string]*liveFile{}, values: map[partitionID]tuple{},
		forFile: map[string][]*liveFile{}, forPartition: map[partitionID][]*liveFile{},
	}
	err = s.eachEntry(ctx, manifests, func(entry iceberg.ManifestEntry) error {
		v.add(table, entry)
		return nil
	})
	slices.SortFunc(v.data, func(a, b *liveFile) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.url, b.url))
	})
	return v, err
}

func (v *inventory) add(table *metadata.Table, entry iceberg.ManifestEntry) {
	file := entry.DataFile()
	f := &liveFile{
		url: plainURL(file.FilePath()), listedURL: file.FilePath(), size: file.FileSizeBytes(), rows: file.Count(), format: formatOf(file),
		spec: int(file.SpecID()), partition: partitionOf(table, file), sequence: entry.SequenceNum(),
	}
	switch file.ContentType() {
	case iceberg.EntryContentData:
		v.data, v.dataByURL[f.url], v.values[f.partition] = append(v.data, f), f, file.Partition()
		return
	case iceberg.EntryContentEqDeletes:
		f.equalityIDs = append([]int{}, file.EqualityFieldIDs()...)
		slices.Sort(f.equalityIDs)
	case iceberg.EntryContentPosDeletes:
		sole := soleTarget(file)
		f.firstTarget = cmp.Or(sole, string(file.LowerBoundValues()[pathFieldID]))
		f.lastTarget = cmp.Or(sole, string(file.UpperBoundValues()[pathFieldID]))
	}
	v.deletes = append(v.deletes, f)
	switch spec, _ := table.Spec(f.spec); {
	case f.hasSoleTarget():
		url := plainURL(f.firstTarget)
		v.forFile[url] = append(v.forFile[url], f)
	case f.isEquality() && spec.IsUnpartitioned():
		v.forAll = append(v.forAll, f)
	default:
		v.forPartition[f.partition] = append(v.forPartition[f.partition], f)
	}
}

func formatOf(file iceberg.DataFile) writers.Format {
	return writers.Format(strings.ToLower(string(file.FileFormat())))
}

// deletesOf returns the delete files that may remove rows of a data file. By the specification, position
// deletes reach the files of their own commit and of earlier ones, and equality deletes only the earlier.
func (v *inventory) deletesOf(data *liveFile) []*liveFile {
	return slices.DeleteFunc(slices.Concat(v.forFile[data.url], v.forPartition[data.partition], v.forAll), func(d *liveFile) bool {
		switch {
		case d.isEquality():
			return d.sequence <= data.sequence
		case d.sequence < data.sequence:
			return true
		case d.hasSoleTarget():
			return false
		}
		return data.listedURL < d.firstTarget || d.lastTarget != "" && data.listedURL > d.lastTarget
	})
}
