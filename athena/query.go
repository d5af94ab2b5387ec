package athena

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

const (
	maxReuse = 7 * 24 * time.Hour
	// firstPoll and slowestPoll bound the wait between polls, unless the query sets it.
	firstPoll   = 50 * time.Millisecond
	slowestPoll = time.Second
	// grace is how long a cancelled call may spend on learning the query's id, and on stopping it.
	grace = 3 * time.Second
)

// Query is a statement and the way to run it. Only SQL is required.
type Query struct {
	SQL string
	// Database holds the tables that SQL names without one.
	Database string
	// Params replace the question marks of SQL, in order.
	Params []Param
	// Reuse, if positive, accepts the result of an equal query up to that old.
	// It counts in whole minutes, up to seven days.
	Reuse time.Duration
	// PollInterval is the wait between polls. Unless set it grows from 50 ms to 1 s.
	PollInterval time.Duration
	// OnStart receives the query's id as soon as Athena accepts it.
	OnStart func(id string)
	// OnPoll receives the answer to each poll, the last one included.
	OnPoll func(Status)
}

// Status is what Athena reports about a query.
type Status struct {
	ID string `json:"query_id"`
	// State is QUEUED, RUNNING, SUCCEEDED, FAILED or CANCELLED.
	State        string `json:"state"`
	BytesScanned int64  `json:"bytes_scanned"`
	// Elapsed includes the time in Athena's queue.
	Elapsed time.Duration `json:"elapsed"`
	// Reused is set if an earlier query's result was taken.
	Reused bool `json:"reused"`
	// Output is the s3:// URL of the result, unless Athena manages it.
	Output string `json:"output,omitempty"`
}

// QueryError is a query that failed, or that someone else cancelled.
type QueryError struct {
	Status
	// Reason is Athena's own message.
	Reason string
	// Category is 1 for a fault of Athena, 2 for one of the query, and 3 for others.
	Category int
	// Type is the number in Athena's error catalog, such as 1006 for a syntax error.
	Type int
	// Retryable is Athena's opinion that running the query again may succeed.
	Retryable bool
}

func (e *QueryError) Error() string {
	outcome := "failed"
	if e.State == string(types.QueryExecutionStateCancelled) {
		outcome = "was cancelled"
	}
	return fmt.Sprintf("Athena query %s %s: %s", e.ID, outcome, cmp.Or(e.Reason, "no reason given"))
}

// Exec runs a statement to its end without fetching a result. If ctx ends
// first, it stops the query. A failed query's error is a [*QueryError].
func (c *Client) Exec(ctx context.Context, query Query) (Status, error) {
	status, _, err := c.run(ctx, query)
	return status, err
}

func (c *Client) run(ctx context.Context, query Query) (Status, types.StatementType, error) {
	input, err := c.request(query)
	if err != nil {
		return Status{}, "", err
	}
	id, err := c.start(ctx, input)
	if err != nil {
		return Status{}, "", err
	}
	if query.OnStart != nil {
		query.OnStart(id)
	}
	status := Status{ID: id}
	for wait := firstPoll; ; wait = min(wait*3/2, slowestPoll) {
		out, err := c.athena.GetQueryExecution(ctx, &sdk.GetQueryExecutionInput{QueryExecutionId: &id})
		if err != nil {
			return status, "", c.stop(ctx, id, err)
		}
		execution := cmp.Or(out.QueryExecution, &types.QueryExecution{})
		status = statusOf(id, execution)
		if query.OnPoll != nil {
			query.OnPoll(status)
		}
		switch types.QueryExecutionState(status.State) {
		case types.QueryExecutionStateSucceeded:
			return status, execution.StatementType, nil
		case types.QueryExecutionStateFailed, types.QueryExecutionStateCancelled:
			return status, "", failure(status, execution.Status)
		case types.QueryExecutionStateQueued, types.QueryExecutionStateRunning:
			err = awsapi.Sleep(ctx, cmp.Or(query.PollInterval, wait))
		default:
			err = fmt.Errorf("its state %q is unknown", status.State)
		}
		if err != nil {
			return status, "", c.stop(ctx, id, err)
		}
	}
}

func (c *Client) request(query Query) (*sdk.StartQueryExecutionInput, error) {
	switch {
	case strings.TrimSpace(query.SQL) == "":
		return nil, fault.Config("the query is empty")
	case len(query.SQL) > awsapi.MaxStatementBytes:
		return nil, fault.Config("the query has %d bytes and Athena takes %d: split it", len(query.SQL), awsapi.MaxStatementBytes)
	case query.Reuse < 0 || query.Reuse > maxReuse || (query.Reuse > 0 && query.Reuse < time.Minute):
		return nil, fault.Config("a result can be reused for 1 minute to 7 days, not %s", query.Reuse)
	case query.PollInterval < 0:
		return nil, fault.Config("the poll interval %s is negative", query.PollInterval)
	}
	input := &sdk.StartQueryExecutionInput{
		QueryString:           &query.SQL,
		ClientRequestToken:    newToken(),
		WorkGroup:             &c.settings.Workgroup,
		QueryExecutionContext: &types.QueryExecutionContext{Catalog: &c.settings.Catalog, Database: optional(query.Database)},
		ResultConfiguration:   c.settings.resultConfiguration(),
	}
	for i, param := range query.Params {
		literal, err := param.literal()
		if err != nil {
			return nil, fault.Config("parameter %d: %w", i+1, err)
		}
		input.ExecutionParameters = append(input.ExecutionParameters, literal)
	}
	if query.Reuse > 0 {
		input.ResultReuseConfiguration = &types.ResultReuseConfiguration{
			ResultReuseByAgeConfiguration: &types.ResultReuseByAgeConfiguration{
				Enabled: true, MaxAgeInMinutes: aws.Int32(int32(query.Reuse / time.Minute)),
			},
		}
	}
	return input, nil
}

// start outlives ctx by a moment: a query whose id is never learnt cannot be stopped.
func (c *Client) start(ctx context.Context, input *sdk.StartQueryExecutionInput) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	lingering, cancel := store.Outlive(ctx, grace)
	defer cancel()
	out, err := c.athena.StartQueryExecution(lingering, input)
	if refusedOver(err, "ManagedQueryResultsConfiguration") {
		// Like a workgroup that enforces its settings, one whose results Athena manages wins.
		input.ResultConfiguration, input.ClientRequestToken = nil, newToken()
		out, err = c.athena.StartQueryExecution(lingering, input)
	}
	switch {
	case err == nil:
		return aws.ToString(out.QueryExecutionId), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("start the query: %w", ctx.Err())
	case refusedOver(err, "No output location"):
		return "", fault.Config("give --query-results s3://bucket/prefix/, or a --workgroup that has a result location: %w", err)
	}
	return "", fmt.Errorf("start the query: %w", err)
}

// newToken keeps a request that is repeated after a lost reply from starting a second query.
func newToken() *string { return aws.String("athenaload-" + rand.Text()) }

// refusedOver reads Athena's message, as one code stands for all its refusals.
func refusedOver(err error, words string) bool {
	return awsapi.Code(err) == "InvalidRequestException" && strings.Contains(err.Error(), words)
}

// stop ends a query that nobody waits for any more, so that it costs no more.
func (c *Client) stop(ctx context.Context, id string, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if _, err := c.athena.StopQueryExecution(ctx, &sdk.StopQueryExecutionInput{QueryExecutionId: &id}); err != nil {
		return fmt.Errorf("query %s: %w; it may still be running, as stopping it failed: %s", id, cause, err.Error())
	}
	return fmt.Errorf("query %s was stopped: %w", id, cause)
}

func statusOf(id string, execution *types.QueryExecution) Status {
	statistics := cmp.Or(execution.Statistics, &types.QueryExecutionStatistics{})
	return Status{
		ID:           id,
		State:        string(cmp.Or(execution.Status, &types.QueryExecutionStatus{}).State),
		BytesScanned: aws.ToInt64(statistics.DataScannedInBytes),
		Elapsed:      time.Duration(aws.ToInt64(statistics.TotalExecutionTimeInMillis)) * time.Millisecond,
		Reused:       statistics.ResultReuseInformation != nil && statistics.ResultReuseInformation.ReusedPreviousResult,
		Output:       aws.ToString(cmp.Or(execution.ResultConfiguration, &types.ResultConfiguration{}).OutputLocation),
	}
}

func failure(status Status, reported *types.QueryExecutionStatus) error {
	detail := cmp.Or(reported.AthenaError, &types.AthenaError{})
	return &QueryError{
		Status:    status,
		Reason:    cmp.Or(aws.ToString(reported.StateChangeReason), aws.ToString(detail.ErrorMessage)),
		Category:  int(aws.ToInt32(detail.ErrorCategory)),
		Type:      int(aws.ToInt32(detail.ErrorType)),
		Retryable: detail.Retryable,
	}
}
