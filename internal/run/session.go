// Package run carries out a command from end to end: a load, a step of a job, or a look at a table.
//
// [Session.Load] is the place to start reading. It finds the sources, opens the table,
// fits it to a schema, stages the rows as files, and commits them. A job's shards
// call the same stage, and its last step the same commit.
package run

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/s3store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Session is checked settings and a connection. It holds nothing of any one load, so it serves any number.
type Session struct {
	settings   Settings
	process    Process
	budget     pipeline.Budget
	logger     *slog.Logger
	connection *connection
	masker     *masker
}

// NewSession checks the settings of a command on a table. It sends no request. The session must be closed.
func NewSession(settings Settings, process Process) (*Session, error) {
	s, err := newSession(settings, process, &connection{settings: process.Connection})
	if err != nil {
		return nil, err
	}
	s.settings, err = s.settings.withTable()
	return s, err
}

// OpenSession is NewSession for a table that may be there already, whose location the catalog can tell.
func OpenSession(ctx context.Context, settings Settings, process Process) (*Session, error) {
	s, err := newSession(settings, process, &connection{settings: process.Connection})
	if err != nil {
		return nil, err
	}
	if c := s.settings; c.Location+c.BaseLocation+c.Warehouse == "" && c.Database != "" && c.Table != "" && c.Register != target.RegisterNone {
		s.settings.Location, err = s.locationInCatalog(ctx)
	}
	if err == nil {
		s.settings, err = s.settings.withTable()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) locationInCatalog(ctx context.Context) (string, error) {
	const required = "--location is required: s3://bucket/path/ or a local folder (or give --warehouse). The catalog could not tell it: %w"
	client, err := s.connection.open(ctx)
	if err != nil {
		return "", fault.Config(required, err)
	}
	table, err := client.Table(ctx, s.settings.Database, s.settings.Table)
	if errors.Is(err, athena.ErrNotFound) {
		return "", fault.Config(required, err)
	}
	if found := location.Parse(table.Location); found.OnS3() {
		return found.String(), nil
	}
	return "", err
}

// newSession leaves out the settings that name a table.
func newSession(settings Settings, process Process, c *connection) (*Session, error) {
	settings, err := settings.withDefaults()
	process = process.withDefaults()
	if err := cmp.Or(err, checkTogether(settings, process)); err != nil {
		return nil, err
	}
	s := &Session{settings: settings, process: process, logger: process.Logger, connection: c, masker: new(masker)}
	s.budget = cmp.Or(process.Budget, pipeline.NewBudget(process.MemoryLimit, process.Workers, settings.maxFileSize()))
	if settings.Label != "" {
		s.logger = s.logger.With("label", settings.Label)
	}
	return s, nil
}

// Close ends the session's connection.
func (s *Session) Close() { s.connection.close() }

func (s *Session) progress(p Progress) {
	if s.process.OnProgress != nil {
		s.process.OnProgress(p)
	}
}

// connection reads the AWS settings only once something is on S3, so that a local load never does.
type connection struct {
	settings athena.Connection
	mu       sync.Mutex
	client   *athena.Client
}

func (c *connection) open(ctx context.Context) (*athena.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	client, err := athena.Connect(ctx, c.settings)
	if err == nil {
		c.client = client
	}
	return client, err
}

// forInputs returns the way to a client that reads inputs.
func (c *connection) forInputs(ctx context.Context) func() (*s3.Client, error) {
	return sync.OnceValues(func() (*s3.Client, error) {
		client, err := c.open(ctx)
		if err != nil {
			return nil, err
		}
		return s3store.NewInputClient(client.Config(), c.settings), nil
	})
}

func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		c.client.Close()
	}
}
