package fakeaws

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/athena/types"

	"github.com/athenaload/athenaload/internal/store/location"
)

const defaultCatalog = "AwsDataCatalog"

// Statement is what a client asked Athena to run.
type Statement struct {
	SQL                          string
	Catalog, Database, Workgroup string
	// Parameters are the SQL expressions for the statement's question marks.
	Parameters []string
}

// Result is a statement's answer. The server adds the header row that Athena
// puts before the rows of a SELECT.
type Result struct {
	Columns      []Column
	Rows         [][]*string // nil is NULL
	BytesScanned int64
}

// Column is a result's column, with a type as Athena names it, such as "varchar".
type Column struct{ Name, Type string }

// QueryError is why a query FAILED.
type QueryError struct {
	Message   string
	Category  int32 // 1 system, 2 user (the default), 3 other
	Type      int32 // such as 1003 DDL, 1006 syntax, 1401 Glue throttling, 1500 permission
	Retryable bool
}

func (e *QueryError) Error() string { return e.Message }

// Query is one execution.
type Query struct {
	Statement
	ID, Token, Client string
	State             types.QueryExecutionState
	Error             *QueryError
	// Results is the configuration in force, after the workgroup had its say.
	Results types.ResultConfiguration
	Reused  bool
}

// Workgroup holds a workgroup's settings.
type Workgroup struct {
	OutputLocation string
	// Enforce overrides the client's result configuration with OutputLocation.
	Enforce bool
	// ManagedResults has Athena keep the results, so that no location is needed.
	ManagedResults bool
	Disabled       bool
}

type dataCatalog struct{ name, kind, account string }

type query struct {
	Query
	request          string // what a repeat of the token must match
	submitted, ended time.Time
	polls            int
	injected         *QueryError
	result           Result
	cancel           context.CancelFunc // set once it is launched
}

func (q *query) finished() bool { return !q.ended.IsZero() }

// PutWorkgroup creates or replaces a workgroup. "primary" starts with no settings.
func (s *Server) PutWorkgroup(name string, settings Workgroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workgroups[name] = settings
}

// AddForeignCatalog registers an Athena data catalog that is not Glue: LAMBDA, HIVE or FEDERATED.
func (s *Server) AddForeignCatalog(name, kind string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dataCatalogs[strings.ToLower(name)] = dataCatalog{name: name, kind: kind}
}

// Queries returns every execution, oldest first.
func (s *Server) Queries() []Query {
	s.mu.Lock()
	defer s.mu.Unlock()
	var queries []Query
	for _, q := range s.queryOrder {
		queries = append(queries, q.Query)
	}
	return queries
}

// RunQueries runs the queries that still wait for polls, as Athena does
// those of a client that has gone away.
func (s *Server) RunQueries() {
	s.mu.Lock()
	var waits []func()
	for _, q := range s.queryOrder {
		waits = append(waits, s.launch(q))
	}
	s.mu.Unlock()
	for _, wait := range waits {
		wait()
	}
}

// A statement that Execute answers within this time seems to take none, which
// keeps the number of polls the same from run to run. A slower one is RUNNING.
const promptAnswer = 500 * time.Millisecond

// launch runs the query if it has not run yet. Call the result with the server unlocked.
func (s *Server) launch(q *query) (wait func()) {
	execute := s.options.Execute
	switch {
	case q.finished() || q.cancel != nil:
	case q.injected != nil:
		s.finish(q, Result{}, q.injected)
	case !s.options.AthenaOnly && isHiveCreate(q.SQL):
		s.finish(q, Result{}, s.runCreate(q.Statement))
	case execute == nil:
		s.finish(q, Result{}, errors.New("fakeaws: Options.Execute is needed for this statement"))
	default:
		ctx, cancel := context.WithCancel(s.closed)
		q.State, q.cancel = types.QueryExecutionStateRunning, cancel
		s.running.Go(func() {
			defer cancel()
			result, err := execute(ctx, q.Statement)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.finish(q, result, err)
		})
		return func() {
			select {
			case <-ctx.Done():
			case <-time.After(promptAnswer):
			}
		}
	}
	return func() {}
}

func (s *Server) finish(q *query, result Result, err error) {
	if q.finished() {
		return
	}
	q.ended = time.Now()
	if err != nil {
		failure := &QueryError{Message: err.Error(), Type: 1000}
		errors.As(err, &failure)
		q.State, q.Error = types.QueryExecutionStateFailed, new(*failure)
		q.Error.Category = cmp.Or(failure.Category, 2)
		return
	}
	q.State, q.result = types.QueryExecutionStateSucceeded, result
	if q.Results.OutputLocation != nil && !s.options.AthenaOnly {
		// Only the object's presence matters: rows are read through GetQueryResults.
		bucket, key := splitLocation(*q.Results.OutputLocation)
		s.ensureBucket(bucket).put(plainObject(key, []byte{}), s.tick())
	}
}

// splitLocation returns no bucket unless the text is an s3:// URL, spelled as Athena wants it.
func splitLocation(text string) (bucket, key string) {
	place := location.Parse(text)
	if !place.OnS3() || !strings.HasPrefix(place.String(), text) {
		return "", ""
	}
	return place.Bucket, place.Path
}
