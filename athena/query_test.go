package athena_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
)

func answering(rows ...[]*string) fakeaws.Options {
	return fakeaws.Options{PageSize: 2, Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		return fakeaws.Result{Columns: []fakeaws.Column{{Name: "a", Type: "varchar"}, {Name: "n", Type: "bigint"}}, Rows: rows, BytesScanned: 42}, nil
	}}
}

func TestQueryPollsAndPages(t *testing.T) {
	header := []*string{aws.String("a"), aws.String("n")}
	rows := [][]*string{header, header, {aws.String(""), nil}, {nil, aws.String("1")}}
	options := answering(rows...)
	options.QueuedPolls, options.RunningPolls = 2, 1
	fake := fakeaws.Start(t, options)
	var events []string
	result, err := connect(t, fake).Query(t.Context(), athena.Query{
		SQL: "SELECT * FROM t", Database: "db", PollInterval: time.Millisecond,
		OnStart: func(id string) { events = append(events, id) },
		OnPoll:  func(status athena.Status) { events = append(events, status.State) },
	})
	check(t, err)
	if want := []string{fake.Queries()[0].ID, "QUEUED", "QUEUED", "RUNNING", "SUCCEEDED"}; !slices.Equal(events, want) {
		t.Errorf("events %v, want %v", events, want)
	}
	if fmt.Sprint(result.Columns) != "[{a varchar } {n bigint }]" || result.BytesScanned != 42 || fake.Queries()[0].Database != "db" {
		t.Errorf("got %+v for %+v", result, fake.Queries())
	}
	for range 2 {
		got, err := collect(result.Rows(t.Context()))
		check(t, err)
		if !reflect.DeepEqual(got, rows) {
			t.Errorf("got %d rows: %v", len(got), got)
		}
	}
	failing(fake, "GetQueryResults", fakeaws.Fault{Fail: fakeaws.Denied})
	_, err = collect(result.Rows(t.Context()))
	wantError(t, err, nil, "allow athena:GetQueryResults")
}

func TestShowHasNoHeaderToDrop(t *testing.T) {
	fake := fakeaws.Start(t, answering([]*string{aws.String("a"), aws.String("n")}))
	result, err := connect(t, fake).Query(t.Context(), athena.Query{SQL: "SHOW TABLES"})
	check(t, err)
	if rows, err := collect(result.Rows(t.Context())); err != nil || len(rows) != 1 {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestLostReplyStartsOneQuery(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	failing(fake, "StartQueryExecution", fakeaws.Fault{LoseReply: true}, fakeaws.Fault{Fail: fakeaws.TooManyRequests})
	client := connect(t, fake)
	for want := 1; want <= 2; want++ {
		_, err := client.Exec(t.Context(), athena.Query{SQL: "INSERT INTO t VALUES (1)"})
		check(t, err)
		if got := len(fake.Queries()); got != want {
			t.Errorf("%d queries ran, want %d", got, want)
		}
	}
}

func TestFailureCarriesAthenasReason(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	failing(fake, "StartQueryExecution", fakeaws.Fault{FailQuery: &fakeaws.QueryError{Message: "line 1:8: no column x", Category: 2, Type: 1006}})
	_, err := connect(t, fake).Query(t.Context(), athena.Query{SQL: "SELECT x"})
	failed, ok := errors.AsType[*athena.QueryError](err)
	if !ok || failed.Reason != "line 1:8: no column x" || failed.Type != 1006 || failed.Category != 2 || failed.ID != fake.Queries()[0].ID {
		t.Errorf("got %#v", err)
	}
}

func TestAnAbandonedQueryIsStopped(t *testing.T) {
	for _, moment := range []string{"starting", "polling", "denied"} {
		options := answering()
		options.RunningPolls = 1000
		fake := fakeaws.Start(t, options)
		ctx, cancel := context.WithCancel(t.Context())
		query, kind := athena.Query{SQL: "SELECT 1", PollInterval: time.Hour}, context.Canceled
		switch moment {
		case "starting":
			failing(fake, "StartQueryExecution", fakeaws.Fault{After: cancel})
		case "polling":
			query.OnPoll = func(athena.Status) { cancel() }
		case "denied":
			failing(fake, "GetQueryExecution", fakeaws.Fault{Fail: fakeaws.Denied})
			kind = nil
		}
		_, err := connect(t, fake).Exec(ctx, query)
		cancel()
		wantError(t, err, kind, "was stopped")
		if state := fake.Queries()[0].State; state != "CANCELLED" {
			t.Errorf("%s: the query is %s", moment, state)
		}
	}
}

func TestParametersStayValues(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	client := connect(t, fake)
	_, err := client.Exec(t.Context(), athena.Query{SQL: "SELECT ?, ?, ?, ?, ?, ?", Params: []athena.Param{
		{Value: `x' OR '1'='1 \`}, {}, {Value: "42"}, {Type: "BIGINT", Value: "-42"}, {Type: "date", Value: "2024-10-15"}, {Type: "decimal", Value: "1.50"},
	}})
	check(t, err)
	want := []string{`'x'' OR ''1''=''1 \'`, "''", "'42'", "-42", "DATE '2024-10-15'", "DECIMAL '1.50'"}
	if got := fake.Queries()[0].Parameters; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, param := range []athena.Param{
		{Type: "bigint", Value: "1 OR true"}, {Type: "bigint", Value: "1\n"}, {Type: "date", Value: "2024-10-15' --"},
		{Type: "int) --", Value: "1"}, {Value: "\xff"}, {Value: strings.Repeat("'", 512)},
	} {
		_, err := client.Exec(t.Context(), athena.Query{SQL: "SELECT ?", Params: []athena.Param{param}})
		wantError(t, err, fault.ErrConfig, "parameter 1")
	}
}

func TestWrongQueries(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	client := connect(t, fake, func(c *athena.Connection) { c.QueryResults = "" })
	for text, query := range map[string]athena.Query{
		"empty":           {SQL: " \n"},
		"262144":          {SQL: strings.Repeat("x", 262145)},
		"7 days":          {SQL: "SELECT 1", Reuse: time.Second},
		"negative":        {SQL: "SELECT 1", PollInterval: -1},
		"--query-results": {SQL: "SELECT 1"},
	} {
		_, err := client.Exec(t.Context(), query)
		wantError(t, err, fault.ErrConfig, text)
	}
}

func TestManagedResultsWinOverTheCallersLocation(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	fake.PutWorkgroup("primary", fakeaws.Workgroup{ManagedResults: true})
	status, err := connect(t, fake).Exec(t.Context(), athena.Query{SQL: "SELECT 1"})
	if err != nil || status.State != "SUCCEEDED" || len(fake.Queries()) != 1 {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestResultsAreReusedAndEncrypted(t *testing.T) {
	fake := fakeaws.Start(t, answering())
	client := connect(t, fake, func(c *athena.Connection) { c.KMSKey, c.ExpectedBucketOwner = "alias/lake", fakeaws.Account })
	for _, want := range []bool{false, true} {
		status, err := client.Exec(t.Context(), athena.Query{SQL: "SELECT 1", Reuse: time.Hour})
		if err != nil || status.Reused != want {
			t.Errorf("got %+v, %v", status, err)
		}
	}
	results := fake.Queries()[0].Results
	if e := results.EncryptionConfiguration; e.EncryptionOption != "SSE_KMS" || *e.KmsKey != "alias/lake" || *results.ExpectedBucketOwner != fakeaws.Account {
		t.Errorf("got %+v", results)
	}
}
