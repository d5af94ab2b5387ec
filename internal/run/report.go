package run

import (
	"slices"

	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

// Status is how a command ended. Each [target.Skip] is one too.
type Status string

// The statuses that no table format reports.
const (
	Loaded    Status = "loaded"
	UpToDate  Status = "up-to-date"
	Undone    Status = "undone"
	Validated Status = "validated"
	Disabled  Status = "disabled"
	Planned   Status = "planned"
	Inferred  Status = "inferred"
	Staged    Status = "staged"
)

// Phase is what a load is doing.
type Phase string

// The phases.
const (
	Checking   Phase = "checking"
	Inferring  Phase = "inferring"
	Loading    Phase = "loading"
	Rewriting  Phase = "rewriting"
	Writing    Phase = "writing"
	Committing Phase = "committing"
	Verifying  Phase = "verifying"
)

// Progress is how far the current pass over the input has come.
type Progress struct {
	Phase             Phase
	Bytes, TotalBytes int64
	Rows, Rejected    int64
}

// Report is what a command found and did, as far as it came.
type Report struct {
	Status                                   Status
	Label, LoadID, Database, Table, Location string

	TableFormat string
	Traits      target.Traits
	// Format and Compression are those of the new files.
	Format      writers.Format
	Compression writers.Compression
	// Definition and DDL are the table's, with the load. Changes are how it differs from what it was.
	Definition target.Definition
	DDL        string
	Changes    []target.Difference
	// Created is set if the commit made the table.
	Created bool

	// Inputs counts the files and objects that were read, and SkippedInputs those that were not new.
	Inputs, SkippedInputs int

	// Filtered counts the records that shaping turned into no row.
	Filtered int64
	// Merged is set by an upsert or a load of a history.
	Merged *Merged
	// Rewritten counts the table's own files that were read and written anew.
	Rewritten *target.Replaced
	// Expired counts the earlier states of the table that were dropped.
	Expired int

	Rows, Rejected    int64
	Files, Partitions int
	Bytes             int64
	// Removed is the live data that the commit took out, and Replaces what a validation found that it would.
	Removed, Replaces *target.Replaced

	QueryID      string
	VerifiedRows *int64
	Preview      *Preview
	Warnings     []string

	// masker is set by the steps that come to know the names of inputs.
	masker *masker
}

// NewReport returns the report of a command that has done nothing yet.
func NewReport(s Settings, p Process) Report {
	report := Report{Label: s.Label, LoadID: s.LoadID, Database: s.Database, Table: s.Table, Location: withoutCredentials(s.Location)}
	report.setFormat(hive.Format())
	if p.TableFormat != nil {
		report.setFormat(p.TableFormat)
	}
	return report
}

func (r *Report) setFormat(format target.Format) {
	r.TableFormat, r.Traits = format.Name(), format.Traits()
}

// setTable takes a nil former for a new table.
func (r *Report) setTable(former *target.Definition, now target.Definition, ddl string) {
	r.Definition, r.DDL, r.Changes = now, ddl, nil
	if former != nil {
		r.Changes = target.Differences(*former, now)
	}
}

// skip reports that a racing load has left this one nothing to do.
func (r *Report) skip(status Status) {
	r.Status, r.Rows, r.Rejected, r.Files, r.Bytes, r.Partitions, r.Changes = status, 0, 0, 0, 0, 0, nil
	r.Filtered = 0
}

// warn adds the warnings that the report lacks.
func (r *Report) warn(warnings ...string) {
	had := map[string]bool{}
	for _, warning := range r.Warnings {
		had[warning] = true
	}
	// Clipping keeps a copy of the report, such as a validation's, from sharing what is added.
	r.Warnings = slices.Clip(r.Warnings)
	for _, warning := range warnings {
		if !had[warning] {
			had[warning], r.Warnings = true, append(r.Warnings, warning)
		}
	}
}

// describe fills in what a pass over the input has shown.
func (s *Session) describe(report *Report, d *declared, rows staged) {
	plan := rows.layout.plan
	report.Rows, report.Rejected, report.Filtered = rows.count.Rows, rows.count.Rejected, rows.count.Filtered
	report.Files, report.Bytes, report.Partitions = rows.files, rows.bytes, len(rows.partitions)
	report.Format, report.Compression = plan.Definition.Format, plan.Definition.Compression
	report.setTable(nil, plan.Definition, plan.DDL)
	report.warn(s.recordWarnings(d, rows.layout, rows.count)...)
	report.warn(plan.Warnings...)
	if !d.traits.HiddenPartitions && s.settings.Register != target.RegisterNone {
		report.warn(d.nullKeyWarnings(plan.Definition.PartitionKeys, rows.partitions)...)
	}
}
