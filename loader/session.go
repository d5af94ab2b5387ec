package loader

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store/s3store"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// session is the checked settings of one call, and what it must release.
type session struct {
	Config
	budget pipeline.Budget
	// connect reads AWS settings only if something is on S3.
	connect func() (*athena.Client, error)

	mu       sync.Mutex
	releases []func()
}

func newSession(ctx context.Context, config Config) (*session, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &session{Config: config}
	s.budget = pipeline.NewBudget(s.MemoryLimit, s.Workers, s.maxFileSize())
	s.connect = sync.OnceValues(func() (*athena.Client, error) {
		client, err := athena.Connect(ctx, s.Connection)
		if err == nil {
			s.onClose(client.Close)
		}
		return client, err
	})
	return s, nil
}

// newTableSession is newSession for a call that names a table.
func newTableSession(ctx context.Context, config Config) (*session, error) {
	s, err := newSession(ctx, config)
	if err == nil {
		s.Config, err = s.withTarget()
	}
	return s, err
}

// maxFileSize keeps a file within the user's limit and within S3's number of parts.
func (c Config) maxFileSize() int64 {
	largest := c.MultipartSize * (maxParts - 100)
	if c.MaxFileSize > 0 {
		return min(c.MaxFileSize, largest)
	}
	return largest
}

func (s *session) onClose(release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, release)
}

func (s *session) close() {
	for _, release := range slices.Backward(s.releases) {
		release()
	}
}

func (s *session) s3() (*s3.Client, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	return s3store.NewInputClient(client.Config(), s.Connection), nil
}

// request returns what the table format needs to know.
func (s *session) request() (target.Request, error) {
	request := target.Request{
		Database: s.Database, Table: s.Table, Location: s.Location,
		Mode: target.Mode(s.IfExists), Register: target.Register(s.Register), LoadID: s.LoadID, Label: s.Label,
		CreateDatabase: s.CreateDatabase, Projection: s.Projection, Force: s.Force, SingleWriter: s.SingleWriter,
		ReadOnly:   s.DryRun || s.Execution == Validate,
		Connection: s.Connection, PartSize: s.MultipartSize, Memory: s.budget.Uploads, TempDir: s.TempDir, Logger: s.Logger,
	}
	for _, key := range s.Key {
		request.Key = append(request.Key, schema.ColumnName(key))
	}
	var err error
	if onS3(s.Location) {
		request.Client, err = s.connect()
	}
	return request, err
}

// sources lists the files, objects and streams of the inputs.
func (s *session) sources(ctx context.Context, inputs []Input) ([]input.Source, error) {
	var sources []input.Source
	finder := input.Finder{S3: s.s3}
	for _, in := range inputs {
		if in.open != nil {
			r, release := in.open()
			s.onClose(release)
			sources = append(sources, input.FromReader(in.name, r))
			continue
		}
		if in.name == "" {
			return nil, fault.Config("an input's path is empty")
		}
		found, err := finder.Find(ctx, in.name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

func (s *session) inputOptions(spool bool) input.Options {
	return input.Options{ChunkSize: s.budget.Chunk, Records: s.Records, Encoding: s.Encoding, Spool: spool, TempDir: s.TempDir, S3: s.s3}
}

// drain reads streams to their end, so that the programs that feed a load with nothing to do can finish.
func (s *session) drain(ctx context.Context, sources []input.Source) error {
	reader, err := input.NewReader(ctx, sources, s.inputOptions(false))
	if err != nil {
		return err
	}
	return errors.Join(reader.Drain(), reader.Close())
}
