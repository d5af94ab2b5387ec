package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/columns/infer"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Infer reads the inputs, and reports the definition that they would give a new table. It needs no table.
func Infer(ctx context.Context, settings Settings, process Process, inputs []Input) (Report, []infer.Path, error) {
	settings.ExtraFields, settings.Rejects, process.OnReject = addExtra, "", nil
	if strings.EqualFold(settings.OnError, routeOnError) {
		settings.OnError = discardOnError
	}
	report := NewReport(settings, process)
	s, err := newSession(settings, process, &connection{settings: process.Connection})
	if err != nil {
		return report, nil, err
	}
	defer s.Close()
	s.settings.IfExists = target.Error // The mode of a load has no say here.
	d, err := newDeclared(s.settings, report.Traits, nil)
	if err != nil {
		return report, nil, err
	}
	in, err := s.findSources(ctx, inputs, &report)
	defer in.close()
	if err != nil {
		return report, nil, err
	}
	r, err := s.newReading(ctx, in.list, d, false)
	if err != nil {
		return report, nil, err
	}
	defer r.close()
	found, err := r.infer(ctx, shred.NoLimit)
	if err != nil {
		return report, nil, err
	}
	l, err := d.newLayout(nil, found, r.count())
	if err != nil {
		return report, nil, err
	}
	report.Definition, report.Rows, report.Rejected, report.Filtered = l.definition, r.tally.Rows, r.tally.Rejected, r.tally.Filtered
	report.warn(in.list.Warnings()...)
	report.warn(s.recordWarnings(d, l, r.count())...)
	return report, found.Paths, nil
}

// Describe reports the table as the next load would find it. If there is none, the error is athena.ErrNotFound.
func (s *Session) Describe(ctx context.Context) (Report, error) {
	report := NewReport(s.settings, s.process)
	table, _, err := s.look(ctx, &report)
	if err != nil {
		return report, err
	}
	definition := *table.State().Definition
	plan, err := table.Prepare(definition)
	report.setTable(nil, definition, plan.DDL)
	return report, err
}

// look opens a table that must exist, and writes nothing.
func (s *Session) look(ctx context.Context, report *Report) (target.Table, destination, error) {
	request, err := s.request(ctx)
	if err != nil {
		return nil, destination{}, err
	}
	request.Mode, request.LoadID, request.Projection, request.ReadOnly = target.Append, "", false, true
	if request.Register == target.RegisterAthena {
		request.Register = target.RegisterGlue // Only a new table needs Athena, and a place for its query results.
	}
	format, err := s.format(ctx, request, (*site.Site).TableFormat)
	if err != nil {
		return nil, destination{}, err
	}
	report.setFormat(format)
	table, err := format.Open(ctx, request)
	if err == nil && table.State().Definition == nil {
		err = fault.Mark(athena.ErrNotFound, fmt.Errorf("%s holds no table %s.%s", s.settings.Location, s.settings.Database, s.settings.Table))
	} else if err == nil {
		s.masker.learn(s.settings, table.State().Definition)
	}
	return table, destination{format, request}, err
}
