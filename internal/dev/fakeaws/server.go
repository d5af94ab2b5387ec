// Package fakeaws is a strict stand-in for S3, Glue, Athena and STS that sits
// behind the real SDK clients. It enforces the limits, paging and ordering that
// emulators let pass, and produces the faults that real servers will not.
//
//	fake := fakeaws.Start(t, fakeaws.Options{PageSize: 2})
//	fake.SetHook(func(c fakeaws.Call) fakeaws.Fault {
//		return fakeaws.Fault{Crash: c.Client == "first" && c.Operation == "CreateTable"}
//	})
//	connection := fake.Connection("first")
//
// A new server holds [Bucket], the bucket of [QueryResults], [Database] and the
// workgroup "primary". Signatures are not checked. The package imports package
// athena, so tests of that package, and of those it imports, must be external.
package fakeaws

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// What every server starts with.
const (
	Account      = "111111111111"
	Region       = "us-east-1"
	Bucket       = "lake"
	Database     = "db"
	QueryResults = "s3://" + resultsBucket + "/"

	resultsBucket = "results"
)

// Options change how the services behave. The zero value is AWS.
type Options struct {
	// PageSize, if positive, caps every page of every listing.
	PageSize int

	// IgnoreIfNoneMatch lets a conditional write replace an object, as some S3 lookalikes do.
	IgnoreIfNoneMatch bool
	// ListUploadsByExactKey takes ListMultipartUploads' prefix, if any, for a whole key, as MinIO does.
	ListUploadsByExactKey bool
	// DiscardBodiesOver, if positive, keeps only the size and ETag of a larger object or part.
	DiscardBodiesOver int64

	// QueuedPolls and RunningPolls are how many GetQueryExecution calls see a
	// query in each state before it runs. With neither, it runs as it starts.
	QueuedPolls, RunningPolls int
	// IgnoreDDL makes CREATE statements succeed and create nothing, as emulators do.
	IgnoreDDL bool
	// Execute runs each statement other than CREATE EXTERNAL TABLE and CREATE DATABASE.
	// It may call the server's methods. Its context ends if the query is stopped.
	// A [*QueryError] sets the failure's category and type.
	Execute func(context.Context, Statement) (Result, error)
	// AthenaOnly is for use beside a real S3 and Glue: every statement goes to
	// Execute, no result object is written, and S3 and Glue calls are refused.
	AthenaOnly bool

	// CredentialLifetime, if positive, replaces the duration that AssumeRole was asked for.
	CredentialLifetime time.Duration
}

// Server is the fake. Its methods are safe for concurrent use, from a hook too.
// They bypass the hook and the call log.
type Server struct {
	*Catalog // the Glue catalog of Account

	closed  context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards all below, and every Catalog
	options  Options
	listener *httptest.Server
	hook     func(Call) Fault
	calls    []*Call
	crashed  map[string]bool
	clock    int // orders events and makes ids

	buckets      map[string]*bucket
	catalogs     map[string]*Catalog
	dataCatalogs map[string]dataCatalog
	workgroups   map[string]Workgroup
	queries      map[string]*query
	queryOrder   []*query
	tokens       map[string]*query
	sessions     map[string]Session
}

// Start returns a server that closes when the test ends.
func Start(t testing.TB, options Options) *Server {
	s := New(options)
	// Package testing keeps a finished subtest's clean-ups until its parent ends, and a sweep has thousands.
	held := s
	t.Cleanup(func() {
		held.Close()
		held = nil
	})
	return s
}

// New returns a server. It has no socket or goroutine until [Server.URL] is needed.
func New(options Options) *Server {
	s := &Server{
		options:      options,
		crashed:      map[string]bool{},
		buckets:      map[string]*bucket{},
		catalogs:     map[string]*Catalog{},
		dataCatalogs: map[string]dataCatalog{},
		workgroups:   map[string]Workgroup{"primary": {}},
		queries:      map[string]*query{},
		tokens:       map[string]*query{},
		sessions:     map[string]Session{},
	}
	s.closed, s.close = context.WithCancel(context.Background())
	s.Catalog = s.AddCatalog(defaultCatalog, Account)
	s.CreateBucket(Bucket)
	s.CreateBucket(resultsBucket)
	s.CreateDatabase(Database)
	return s
}

// Close releases blocked requests, stops running queries and closes the socket.
func (s *Server) Close() {
	s.close()
	s.mu.Lock()
	listener := s.listener
	s.mu.Unlock()
	if listener != nil {
		listener.Close()
	}
	s.running.Wait()
}

// Configure changes the options of a server in use.
func (s *Server) Configure(change func(*Options)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.options)
}

// URL is the server's address on loopback. It starts to listen on first use.
func (s *Server) URL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		s.listener = httptest.NewServer(s)
	}
	return s.listener.URL
}

// ServeHTTP answers a request to any of the four services.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.serve(r)
	if err != nil {
		panic(http.ErrAbortHandler) // net/http's way to drop a connection
	}
	for name, values := range answer.header {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // the client may have gone
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// apiError is a refusal as a service words it.
type apiError struct {
	status        int
	code, message string
}

func refuse(status int, code, format string, args ...any) *apiError {
	return &apiError{status, code, fmt.Sprintf(format, args...)}
}

func notImplemented(what string) *apiError {
	return refuse(http.StatusNotImplemented, "NotImplemented", "fakeaws does not implement %s", what)
}

// exchange is a request that has been read and has had no effect yet.
type exchange struct {
	call *Call // a pointer, so that the log does not keep the request alive
	// apply is called with the server locked.
	apply       func(Fault) (reply, *apiError)
	encodeError func(*apiError) reply
	// settle, if set, is called after apply with the server unlocked.
	settle func()
}

func (s *Server) serve(r *http.Request) (reply, error) {
	signed := scopeOf(r)
	var x *exchange
	var err error
	switch signed.service {
	case Glue:
		x, err = s.readJSON(r, Glue, s.glueOperation)
	case Athena:
		x, err = s.readJSON(r, Athena, s.athenaOperation)
	case STS:
		x, err = s.readSTS(r)
	default:
		x, err = s.readS3(r)
	}
	if err != nil {
		return reply{}, fmt.Errorf("%w: %w", errConnectionReset, err)
	}
	x.call.Header = r.Header.Clone()
	return s.answer(r.Context(), signed.accessKey, x)
}

// scope is what a request was signed with and for. It is empty for an anonymous one.
type scope struct{ accessKey, region, service string }

// scopeOf reads the credential scope, "key/date/region/service/aws4_request".
func scopeOf(r *http.Request) scope {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	fields := strings.Split(credential, "/")
	if len(fields) < 5 {
		return scope{}
	}
	return scope{accessKey: fields[0], region: fields[2], service: fields[3]}
}

func (s *Server) tick() int {
	s.clock++
	return s.clock
}

func (s *Server) newID() string {
	return fmt.Sprintf("00000000-0000-4000-8000-%012d", s.tick())
}

// pageSize is the smallest of the service's limit, the client's wish and the option.
func (s *Server) pageSize(limit, asked int) int {
	for _, n := range []int{asked, s.options.PageSize} {
		if n > 0 {
			limit = min(limit, n)
		}
	}
	return limit
}
