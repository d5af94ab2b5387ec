package run

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/partition"
)

// Compaction says what to compact. Each field means what that of its name in loader.CompactOptions does.
type Compaction struct {
	Partitions []string
	Expire     time.Time
}

// Compact merges each partition's small files, and applies the deletes of its files, in one commit.
func (s *Session) Compact(ctx context.Context, compaction Compaction) (Report, error) {
	return s.withOpenTable(ctx, target.Compact, func(s *Session, table opened, report *Report) error {
		return s.compact(ctx, table, compaction, report)
	})
}

func (s *Session) compact(ctx context.Context, table opened, compaction Compaction, report *Report) error {
	if !compaction.Expire.IsZero() && !table.old.Traits.KeepsStates {
		return fault.Config("--expire is for Iceberg tables; a Hive table keeps no earlier snapshots, so leave it out")
	}
	definition := table.old.Definition
	if !definition.Format.Takes(definition.Compression) {
		definition.Compression = table.old.Traits.Compression
	}
	plan, err := table.Prepare(definition)
	if err != nil {
		return err
	}
	files, err := s.filesToCompact(ctx, table.old, compaction.Partitions, report)
	if err != nil {
		return err
	}
	r := &rewriting{change: rewrite.Change{Table: table.old, To: plan.Definition}, files: files}
	describeRewrite(report, r, plan)
	if s.settings.readOnly() {
		report.Status = Validated
		return nil
	}
	if len(files) > 0 || !compaction.Expire.IsZero() {
		table.change.Remove.StatesBefore = compaction.Expire
		outcome, err := s.commitRewrite(ctx, table, r, report)
		if err != nil {
			return err
		}
		report.Expired = outcome.Expired
	}
	report.Status = Compacted
	if len(files) == 0 && report.Expired == 0 {
		report.Status = UpToDate
	}
	return nil
}

func (s *Session) filesToCompact(ctx context.Context, table rewrite.Table, partitions []string, report *Report) ([]target.DataFile, error) {
	filters, err := parsePartitionFilters(partitions, table.Definition)
	if err != nil {
		return nil, err
	}
	// A file is ended when the next row group would not fit, so what a compaction has filled is not small.
	small, matched := s.settings.rewrittenFileSize()/2, false
	var files []target.DataFile
	for file, err := range table.Contents.Files(ctx) {
		if err != nil {
			return nil, err
		}
		wanted := len(filters) == 0 || slices.ContainsFunc(filters, func(f partitionFilter) bool { return f.matches(file) })
		matched = matched || wanted
		if wanted && (file.Size < small || file.HasDeletes || table.IsInOtherFormat(file)) {
			files = append(files, file)
		}
	}
	if len(filters) > 0 && !matched {
		report.warn("--partition: the table has no file in " + strings.Join(partitions, " or "))
	}
	files = withoutLoneFiles(table, files)
	unknown, err := table.Unknown(ctx, files)
	if err != nil {
		return nil, err
	}
	var whole []target.DataFile
	var first *rewrite.UnknownColumnError
	for i, file := range files {
		if len(unknown[i]) == 0 {
			whole = append(whole, file)
		} else if first == nil {
			first = &rewrite.UnknownColumnError{URL: file.URL, Path: unknown[i][0]}
		}
	}
	if first != nil {
		report.warn(fmt.Sprintf("%s left alone: %s", words.Plural(len(files)-len(whole), "file"), s.adviseOnUnknown(first)))
	}
	return withoutLoneFiles(table, whole), nil
}

// withoutLoneFiles leaves out each file that would be written just as it is.
func withoutLoneFiles(table rewrite.Table, files []target.DataFile) []target.DataFile {
	counts := map[string]int{}
	for _, file := range files {
		counts[table.PartitionName(file.Partition)]++
	}
	return slices.DeleteFunc(files, func(file target.DataFile) bool {
		return !file.HasDeletes && !file.EarlierPartitioning && counts[table.PartitionName(file.Partition)] == 1
	})
}

// partitionFilter has the wanted values of some of the table's keys, by each key's index.
type partitionFilter map[int]string

// parsePartitionFilters reads texts such as "dt=2024-11-03/country=NZ".
func parsePartitionFilters(texts []string, table target.Definition) ([]partitionFilter, error) {
	var names []string
	for _, key := range table.PartitionKeys {
		names = append(names, key.Name)
	}
	var filters []partitionFilter
	for _, text := range texts {
		if len(names) == 0 {
			return nil, fault.Config("--partition %s: the table has no partitions; leave the flag out", text)
		}
		filter := partitionFilter{}
		for pair := range strings.SplitSeq(strings.Trim(text, "/"), "/") {
			name, escaped, paired := strings.Cut(pair, "=")
			value, err := url.PathUnescape(escaped)
			key := slices.IndexFunc(names, func(key string) bool { return strings.EqualFold(key, name) })
			if !paired || key < 0 || err != nil {
				return nil, fault.Config("--partition %s: write KEY=VALUE, with / between several and %%2F or %%25 for a / or %% in a value; the keys are %s",
					text, strings.Join(names, ", "))
			}
			filter[key] = value
		}
		filters = append(filters, filter)
	}
	return filters, nil
}

func (f partitionFilter) matches(file target.DataFile) bool {
	if file.EarlierPartitioning {
		return false
	}
	for key, wanted := range f {
		if value := file.Partition[key]; value.Null != (wanted == partition.HiveNull) || !value.Null && value.Text != wanted {
			return false
		}
	}
	return true
}

// adviseCompaction names the command once a load has left many small files in a partition.
func (s *Session) adviseCompaction(outcome target.Outcome, report *Report) {
	if outcome.SmallFiles > target.ManySmallFiles {
		report.warn(fmt.Sprintf("over %d small files lie side by side in the table, which slows its queries; to merge them, run %s", target.ManySmallFiles, s.command("compact")))
	}
}
