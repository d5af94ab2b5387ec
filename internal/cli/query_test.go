package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

var withResults = map[string]string{"ATHENALOAD_QUERY_RESULTS": fakeaws.QueryResults}

func TestQueryOutputs(t *testing.T) {
	fake := startAWS(t, fakeaws.Options{PageSize: 2, Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		return fakeaws.Result{
			Columns:      []fakeaws.Column{{Name: "n", Type: "double"}, {Name: "n", Type: "varchar"}},
			Rows:         [][]*string{textRow("1.50", "a,\"b\"\x1b"), textRow("NaN", ""), {nil, new("7")}},
			BytesScanned: 2048,
		}, nil
	}})
	for output, want := range map[string]string{
		"table":  "   n  n\n----  ---------\n1.50  a,\"b\"\\x1b\n NaN\nNULL  7\n",
		"CSV":    "n,n\n1.50,\"a,\"\"b\"\"\x1b\"\nNaN,\"\"\n,7\n",
		"ndjson": `{"n":1.50,"n_2":"a,\"b\"\u001b"}` + "\n" + `{"n":"NaN","n_2":""}` + "\n" + `{"n":null,"n_2":"7"}` + "\n",
	} {
		r := run{env: withResults, stdin: strings.NewReader("SELECT ?, ?, ?")}.
			want(t, 0, "query", "-", "-o", output, "--param", "007", "--param", "bigint:7", "--param", "s3://it's")
		if r.stdout != want {
			t.Errorf("%s: got %q, want %q", output, r.stdout, want)
		}
		contains(t, r.stderr, "3 rows", "2.0 KiB scanned")
	}
	contains(t, fake.Calls("StartQueryExecution")[0].Body, `'007'`, `'s3://it''s'`)
}

func TestQueryFailure(t *testing.T) {
	startAWS(t, fakeaws.Options{Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		return fakeaws.Result{}, errors.New("no such column")
	}})
	contains(t, run{env: withResults}.want(t, exitFailed, "query", "SELECT x").stderr, "no such column")
	run{env: withResults}.want(t, exitConfig, "query", "SELECT ?", "--param", "bigint:x")
	run{env: withResults}.want(t, exitConfig, "query", "SELECT", "1")
}

func TestInterruptStopsTheQuery(t *testing.T) {
	fake := startAWS(t, fakeaws.Options{RunningPolls: 1000})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if call.Operation == "GetQueryExecution" {
			interrupt()
		}
		return fakeaws.Fault{}
	})
	run{ctx: ctx, env: withResults}.want(t, exitInterrupted, "query", "SELECT 1")
	if state := fake.Queries()[0].State; state != "CANCELLED" {
		t.Errorf("the query is %s", state)
	}
}

func TestTablesAndCompletion(t *testing.T) {
	fake := startAWS(t, fakeaws.Options{PageSize: 1})
	for _, name := range []string{"items", "orders"} {
		fake.PutTable("shop", types.TableInput{Name: &name, StorageDescriptor: &types.StorageDescriptor{Location: new("s3://lake/" + name)}})
	}
	contains(t, run{}.want(t, 0, "tables").stdout, "items", "s3://lake/orders")
	if got := (run{}).want(t, 0, "tables", "db", "-o", "ndjson").stdout; got != "" {
		t.Errorf("an empty database has %q", got)
	}
	for line, want := range map[string]string{
		"load --database s":              "shop\n:",
		"load --database shop --table o": "orders\n:",
		"load --on-error d":              "stop\ndiscard\nroute\n:",
		"describe sh":                    "shop.\n:",
		"describe shop.i":                "shop.items\n:",
	} {
		if got := (run{}).want(t, 0, strings.Fields("__complete "+line)...).stdout; !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	startAWS(t, fakeaws.Options{Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		return fakeaws.Result{
			Columns: []fakeaws.Column{{Name: "=a", Type: "varchar"}, {Name: "n", Type: "double"}},
			Rows:    [][]*string{textRow("=SUM(1,2)", "-1.5E10"), textRow("-2+3", "-Infinity"), textRow(" @a", "1"), textRow("a=b", "2")},
		}, nil
	}})
	const safe = "'=a,n\n\"'=SUM(1,2)\",-1.5E10\n'-2+3,-Infinity\n' @a,1\na=b,2\n"
	for output, want := range map[string]string{"csv": safe, "raw-csv": strings.ReplaceAll(safe, "'", "")} {
		if got := (run{env: withResults}).want(t, 0, "query", "SELECT 1", "-o", output).stdout; got != want {
			t.Errorf("%s: got %q, want %q", output, got, want)
		}
	}
}
