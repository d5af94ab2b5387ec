package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/columns/declare"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/rewrite"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/words"
)

// The statuses of the commands that rewrite. One that finds nothing to do is UpToDate.
const (
	Altered   Status = "altered"
	Compacted Status = "compacted"
)

// rewrittenFileSize is the size at which a rewrite starts a new file, unless the settings give one.
const rewrittenFileSize = 512 * mebibyte

// rewriting is a change of a table, with the files that it writes anew.
type rewriting struct {
	change rewrite.Change
	files  []target.DataFile
}

func (r *rewriting) count() *target.Replaced { return new(r.change.Count(r.files)) }

func (r *rewriting) urls() []string {
	urls := make([]string, len(r.files))
	for i, file := range r.files {
		urls[i] = file.URL
	}
	return urls
}

func (s Settings) rewrittenFileSize() int64 {
	return min(cmp.Or(s.MaxFileSize, rewrittenFileSize), s.maxFileSize())
}

// rewriteFiles adds the rewritten files to a stage. With a nil stage it only checks that their rows convert.
func (s *Session) rewriteFiles(ctx context.Context, r *rewriting, stage target.Stage) (rewrite.Totals, error) {
	total := r.count().Bytes
	if len(r.files) > 0 {
		s.logger.InfoContext(ctx, "Reading "+words.Plural(len(r.files), "file")+" of the table to rewrite", "files", len(r.files), "bytes", total)
	}
	d := declared{settings: s.settings, traits: r.change.Traits, definition: r.change.To, times: r.change.Times}
	return r.change.Write(ctx, r.files, rewrite.Options{
		Stage: stage, Budget: s.budget, MaxFileSize: s.settings.rewrittenFileSize(), TempDir: s.process.TempDir, Rules: d.routeRules(),
		OnProgress: func(rows, bytes int64) {
			s.progress(Progress{Phase: Rewriting, Rows: rows, Bytes: bytes, TotalBytes: total})
		},
	})
}

// opened is a table that exists, opened for a command that rewrites it.
type opened struct {
	target.Table
	old rewrite.Table
	// change lacks the files to remove.
	change target.Change
}

// withOpenTable opens the table for a mode and calls try, and does both again after a conflict.
func (s *Session) withOpenTable(ctx context.Context, mode target.Mode, try func(*Session, opened, *Report) error) (Report, error) {
	own := *s
	own.settings.IfExists, own.settings.Key, own.settings.LoadID, own.settings.Rejects = mode, nil, "", ""
	own.settings.CreateDatabase, own.settings.Projection, own.settings.Force = false, false, false
	return s.againAfterConflicts(ctx, isConflict, func() (Report, error) {
		report := NewReport(own.settings, own.process)
		table, err := own.openToRewrite(ctx, &report)
		if err == nil {
			err = try(&own, table, &report)
		}
		return report, err
	})
}

func (s *Session) openToRewrite(ctx context.Context, report *Report) (opened, error) {
	s.progress(Progress{Phase: Checking})
	to, err := s.destination(ctx)
	if err != nil {
		return opened{}, err
	}
	report.setFormat(to.format)
	if to.request.Register == target.RegisterAthena {
		to.request.Register = target.RegisterGlue // Only a new table needs Athena, and a place for its query results.
	}
	table, err := to.format.Open(ctx, to.request)
	if err != nil {
		return opened{}, err
	}
	state := table.State()
	if state.Definition == nil {
		return opened{}, fault.Mark(athena.ErrNotFound, fmt.Errorf("%s holds no table %s.%s", s.settings.Location, s.settings.Database, s.settings.Table))
	}
	report.warn(state.Warnings...)
	return opened{table, rewrite.Table{Contents: state.Contents, Definition: *state.Definition, Traits: to.format.Traits()}, to.request.Change()}, nil
}

// describeRewrite reports a rewrite as planned.
func describeRewrite(report *Report, r *rewriting, plan target.Plan) {
	report.Format, report.Compression, report.Rewritten = plan.Definition.Format, plan.Definition.Compression, r.count()
	report.setTable(&r.change.Definition, plan.Definition, plan.DDL)
	report.warn(plan.Warnings...)
}

// commitRewrite writes the files anew, and commits them in place of the old ones.
func (s *Session) commitRewrite(ctx context.Context, table opened, r *rewriting, report *Report) (target.Outcome, error) {
	stage, err := table.Begin(ctx, r.change.To)
	if err != nil {
		return target.Outcome{}, err
	}
	totals, err := s.rewriteFiles(ctx, r, stage)
	if err != nil {
		return target.Outcome{}, errors.Join(err, stage.Abort(ctx))
	}
	report.Rows, report.Files, report.Bytes, report.Partitions = totals.Rows, totals.Files, totals.Bytes, totals.Partitions
	change := table.change
	change.Remove.Files, change.Notes.Rows = r.urls(), totals.Rows
	return s.commit(ctx, stage, change, report)
}

// command returns a subcommand of athenaload with the flags that name and reach the table, for a shell.
func (s *Session) command(name string) string {
	command, c := s.settings.command(name), s.process.Connection
	if !location.Parse(s.settings.Location).OnS3() {
		return command
	}
	for _, flag := range [][2]string{
		{"region", c.Region}, {"profile", c.Profile}, {"role-arn", c.RoleARN}, {"catalog", c.Catalog}, {"endpoint-url", withoutCredentials(c.EndpointURL)},
		{"sse", c.SSE}, {"kms-key", c.KMSKey}, {"expected-bucket-owner", c.ExpectedBucketOwner},
	} {
		if flag[1] != "" {
			command += " --" + flag[0] + " " + declare.ShellWord(flag[1])
		}
	}
	return command
}

// command is Session.command without the connection.
func (s Settings) command(name string) string {
	command := fmt.Sprintf("athenaload %s --database %s --table %s --location %s",
		name, declare.ShellWord(s.Database), declare.ShellWord(s.Table), declare.ShellWord(s.Location))
	if s.Register != target.RegisterAthena && location.Parse(s.Location).OnS3() {
		command += " --register " + string(s.Register)
	}
	if s.SingleWriter {
		command += " --single-writer"
	}
	return command
}

// adviseOnUnknown says how to deal with a file's column that the table lacks.
func (s *Session) adviseOnUnknown(unknown *rewrite.UnknownColumnError) string {
	return fmt.Sprintf("%v; to keep them, run %s --column %s, or to give them up, run it with --drop %s",
		unknown, s.command("alter"), declare.ShellWord(unknown.Path+" TYPE"), declare.ShellWord(unknown.Path))
}
