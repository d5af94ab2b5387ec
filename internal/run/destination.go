package run

import (
	"context"
	"slices"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// formats holds the table formats that the program links, by name. It changes only while the program starts.
var formats = map[string]target.Format{hive.Format().Name(): hive.Format()}

// AddFormat lets a table of that format be loaded without naming the format. Only an init function may call it.
func AddFormat(format target.Format) { formats[format.Name()] = format }

// destination is a table's format, and what to ask of it.
type destination struct {
	format  target.Format
	request target.Request
}

// destination finds the format of the table, and checks the settings against it.
func (s *Session) destination(ctx context.Context) (destination, error) {
	request, err := s.request(ctx)
	if err != nil {
		return destination{}, err
	}
	format, err := s.format(ctx, request, (*site.Site).TableFormat)
	if err != nil {
		return destination{}, err
	}
	return destination{format, request}, s.checkAgainst(format.Traits())
}

// format returns the format that was given, or else the one that find names. Hive stands
// for no table, and refuses a table that no linked format takes.
func (s *Session) format(ctx context.Context, request target.Request, find func(*site.Site, context.Context) (string, error)) (target.Format, error) {
	if s.process.TableFormat != nil {
		return s.process.TableFormat, nil
	}
	place, err := site.Open(request)
	if err != nil {
		return nil, err
	}
	name, err := find(place, ctx)
	if format, linked := formats[name]; linked {
		return format, err
	}
	return hive.Format(), err
}

// checkAgainst finds the mistakes that no table of a format could make right.
func (s *Session) checkAgainst(traits target.Traits) error {
	if err := s.settings.checkTraits(traits); err != nil || s.settings.IfExists.Extends() {
		return err
	}
	_, err := newDeclared(s.settings, traits, nil)
	return err
}

func (s *Session) request(ctx context.Context) (target.Request, error) {
	c := s.settings
	request := target.Request{
		Database: c.Database, Table: c.Table, Location: c.Location, Mode: c.IfExists, Register: c.Register, LoadID: c.LoadID, Label: c.Label,
		CreateDatabase: c.CreateDatabase, Projection: c.Projection, Force: c.Force, SingleWriter: c.SingleWriter, ReadOnly: c.readOnly(),
		Connection: s.process.Connection, PartSize: c.MultipartSize, Memory: s.budget.Uploads, TempDir: s.process.TempDir, Logger: s.logger,
	}
	if c.Rejects != "" {
		request.Protected = []string{c.Rejects}
	}
	if location.Parse(c.Location).OnS3() {
		var err error
		request.Client, err = s.connection.open(ctx)
		return request, err
	}
	return request, nil
}

// openTable applies the guards, which need to know what the load reads, and finds the table.
func (s *Session) openTable(ctx context.Context, to destination, in *sources, report *Report) (target.Table, error) {
	to.request.Protected = slices.Concat(in.paths(), to.request.Protected)
	if in.isRejects {
		return nil, fault.Config("--rejects %s is also an input; name another file", s.settings.Rejects)
	}
	table, err := to.format.Open(ctx, to.request)
	if err != nil {
		s.learnBeforeFailing(ctx, err)
		return nil, err
	}
	s.masker.learn(s.settings, table.State().Definition)
	report.warn(table.State().Warnings...)
	if definition := table.State().Definition; definition != nil && s.settings.Source == "" {
		return table, in.keepData(definition.Remembered.Source, report)
	}
	return table, nil
}
