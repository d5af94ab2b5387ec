package fakeaws

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The values of Call.Service.
const (
	S3     = "s3"
	Glue   = "glue"
	Athena = "athena"
	STS    = "sts"
)

// Call is one HTTP request. Each of the SDK's retries is a call of its own.
type Call struct {
	Index     int    // its place in the log, from 0
	Client    string // the name given to Config, Connection or Env
	Role      string // the role's ARN, if signed with AssumeRole's credentials
	Service   string
	Operation string // as the API names it: "PutObject", "BatchCreatePartition"
	Bucket    string
	// Key is the object's key or the listing's prefix in S3; "database" or
	// "database.table" for metadata; a query's SQL or id; a role's ARN.
	Key string
	// Items are the keys of a DeleteObjects, or the partitions of a Glue batch
	// with each one's values joined by "/".
	Items  []string
	Header http.Header
	// Body is the JSON of a Glue or Athena request.
	Body string
	// Outcome, in the log, is "ok", an error code, "lost" (it may have had its
	// effect), "dropped" (it had none), or "" while the call is in flight.
	Outcome string
}

// String gives a line for a transcript, such as "s3 PutObject a/b".
func (c Call) String() string {
	return strings.TrimSpace(c.Service + " " + c.Operation + " " + c.Key + strings.Join(append([]string{""}, c.Items...), " "))
}

// Failure is a kind of error that each service words in its own way.
type Failure int

// The failures.
const (
	Transient         Failure = iota + 1 // HTTP 500, which the SDK retries
	Denied                               // AccessDenied or AccessDeniedException
	Throttled                            // SlowDown or ThrottlingException
	TooManyRequests                      // Athena's concurrency limit; elsewhere Throttled
	ThrottledMetadata                    // Glue's throttling in Athena's MetadataException; elsewhere Throttled
	DeniedMetadata                       // Glue's denial in Athena's MetadataException; elsewhere Denied
	Disconnected                         // the connection drops before the effect
)

// Fault is what a hook does to a call. The zero value does nothing.
type Fault struct {
	// Delay and Block hold the call before its effect, Block until it is closed.
	// If the client gives up meanwhile, the call has no effect.
	Delay time.Duration
	Block <-chan struct{}

	// Fail refuses the call, with no effect.
	Fail Failure
	// Code refuses it with an error code of your own, and Status (default 400).
	// With Status 200, S3 sends the error inside an HTTP 200.
	Code   string
	Status int
	// FailItems are those of Call.Items that fail inside an HTTP 200, with
	// ItemCode (default InternalError in S3, InternalServiceException in Glue).
	// BatchGetPartition returns them as unprocessed.
	FailItems []string
	ItemCode  string
	// FailQuery makes the query that StartQueryExecution accepts end as FAILED.
	FailQuery *QueryError

	// After is called between the effect and the reply, and may block.
	After func()
	// LoseReply drops the connection after the effect.
	LoseReply bool
	// Crash cuts the client off until Revive: this call and all its later ones
	// are dropped. With LoseReply this call still has its effect.
	Crash bool
}

// SetHook has hook called, concurrently, before each request's effect. Nil removes it.
func (s *Server) SetHook(hook func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Crash drops every call of the client from now on, those being held included.
// Without a socket the SDK does not retry them, so the client fails at once.
func (s *Server) Crash(client string) { s.setCrashed(client, true) }

// Revive lets a crashed client's calls through again.
func (s *Server) Revive(client string) { s.setCrashed(client, false) }

func (s *Server) setCrashed(client string, crashed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crashed[client] = crashed
}

// Calls returns the log in order of arrival: all of it, or the named operations.
// It leaves out what a client sends after it has crashed.
func (s *Server) Calls(operations ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []Call
	for _, call := range s.calls {
		if len(operations) == 0 || slices.Contains(operations, call.Operation) {
			calls = append(calls, *call)
		}
	}
	return calls
}

// ResetCalls empties the log, so that Call.Index starts from 0 again.
func (s *Server) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

type connectionError struct {
	message   string
	retryable bool
}

func (e connectionError) Error() string        { return e.message }
func (e connectionError) RetryableError() bool { return e.retryable }

var (
	errConnectionReset = connectionError{"fakeaws: connection reset", true}
	errCrashed         = connectionError{"fakeaws: the client has crashed", false}
)

func (s *Server) answer(ctx context.Context, accessKey string, x *exchange) (reply, error) {
	call := x.call
	s.mu.Lock()
	refusal := s.identify(call, accessKey)
	if s.crashed[call.Client] {
		s.mu.Unlock()
		return reply{}, errCrashed
	}
	if s.options.AthenaOnly && (call.Service == S3 || call.Service == Glue) {
		refusal = notImplemented(call.Service + " with AthenaOnly")
	}
	call.Index = len(s.calls)
	s.calls = append(s.calls, call)
	hook := s.hook
	s.mu.Unlock()

	var fault Fault
	if hook != nil {
		fault = hook(*call)
	}
	answer, err := s.apply(x, fault, cmp.Or(refusal, fault.refusal(call.Service)), s.hold(ctx, fault))
	if err != nil {
		return reply{}, err
	}
	if x.settle != nil {
		x.settle()
	}
	if fault.After != nil {
		fault.After()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.crashed[call.Client]:
		call.Outcome = "lost"
		return reply{}, errCrashed
	case fault.LoseReply:
		call.Outcome = "lost"
		return reply{}, errConnectionReset
	}
	return answer, nil
}

// apply gives the call its effect, unless it is refused or was dropped.
func (s *Server) apply(x *exchange, fault Fault, refusal *apiError, dropped error) (reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.crashed[x.call.Client], fault.Crash && !fault.LoseReply:
		dropped = errCrashed
	case fault.Fail == Disconnected:
		dropped = errConnectionReset
	}
	if fault.Crash {
		s.crashed[x.call.Client] = true
	}
	if dropped != nil {
		x.call.Outcome = "dropped"
		return reply{}, dropped
	}
	var answer reply
	if refusal == nil {
		answer, refusal = x.apply(fault)
	}
	x.call.Outcome = "ok"
	if refusal != nil {
		answer, x.call.Outcome = x.encodeError(refusal), refusal.code
	}
	return answer, nil
}

func (s *Server) hold(ctx context.Context, fault Fault) error {
	var delay <-chan time.Time
	if fault.Delay > 0 {
		delay = time.After(fault.Delay)
	}
	for block := fault.Block; delay != nil || block != nil; {
		select {
		case <-delay:
			delay = nil
		case <-block:
			block = nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.closed.Done():
			return errCrashed
		}
	}
	return nil
}

func (f Fault) refusal(service string) *apiError {
	if f.Code != "" {
		return refuse(cmp.Or(f.Status, http.StatusBadRequest), f.Code, "injected fault")
	}
	switch f.Fail {
	case Transient:
		codes := map[string]string{S3: "InternalError", Glue: "InternalServiceException", Athena: "InternalServerException", STS: "InternalFailure"}
		return refuse(http.StatusInternalServerError, codes[service], "We encountered an internal error. Please try again.")
	case Denied, DeniedMetadata:
		switch {
		case service == S3 || service == STS:
			return refuse(http.StatusForbidden, "AccessDenied", "Access Denied")
		case service == Athena && f.Fail == DeniedMetadata:
			return wrapInMetadata(invalid("AccessDeniedException", "You are not authorized to perform this operation."))
		}
		return invalid("AccessDeniedException", "You are not authorized to perform this operation.")
	case Throttled, TooManyRequests, ThrottledMetadata:
		switch {
		case service == S3:
			return refuse(http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
		case service == STS:
			return invalid("Throttling", "Rate exceeded")
		case service == Athena && f.Fail == TooManyRequests:
			return invalid("TooManyRequestsException", "You have exceeded the limit for the number of queries you can run concurrently.")
		case service == Athena && f.Fail == ThrottledMetadata:
			return wrapInMetadata(invalid("ThrottlingException", "Rate exceeded"))
		}
		return invalid("ThrottlingException", "Rate exceeded")
	default:
		return nil
	}
}

func invalid(code, format string, args ...any) *apiError {
	return refuse(http.StatusBadRequest, code, format, args...)
}

func wrapInMetadata(glue *apiError) *apiError {
	return invalid("MetadataException",
		"%s (Service: AmazonDataCatalog; Status Code: %d; Error Code: %s; Request ID: 00000000-0000-4000-8000-000000000000; Proxy: null)",
		glue.message, glue.status, glue.code)
}
