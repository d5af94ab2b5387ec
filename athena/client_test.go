package athena_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
)

const role = "arn:aws:iam::222222222222:role/loader"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || (kind != nil && !errors.Is(err, kind)) {
		t.Errorf("want an error (%v) with %q, got %v", kind, text, err)
	}
}

func connect(t *testing.T, fake *fakeaws.Server, changes ...func(*athena.Connection)) *athena.Client {
	t.Helper()
	connection := fake.Connection("test")
	for _, change := range changes {
		change(&connection)
	}
	client, err := athena.Connect(t.Context(), connection)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// failing gives an operation's next calls these faults, in turn.
func failing(fake *fakeaws.Server, operation string, faults ...fakeaws.Fault) {
	queue := make(chan fakeaws.Fault, len(faults))
	for _, f := range faults {
		queue <- f
	}
	close(queue)
	fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if call.Operation != operation {
			return fakeaws.Fault{}
		}
		return <-queue
	})
}

// isolate hides the machine's own AWS settings, and leaves the fake as the only endpoint.
func isolate(t *testing.T, fake *fakeaws.Server) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			check(t, os.Unsetenv(name))
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ENDPOINT_URL", fake.URL())
}

func TestWrongSettingsNameTheirFlag(t *testing.T) {
	isolate(t, fakeaws.Start(t, fakeaws.Options{}))
	for text, connection := range map[string]athena.Connection{
		"AWS_REGION":              {},
		"--region":                {Region: "us east"},
		"--profile":               {Profile: "absent"},
		"--role-arn":              {RoleARN: "loader"},
		"needs --role-arn":        {RoleSessionName: "nightly"},
		"--role-session-name":     {RoleARN: role, RoleSessionName: "a b"},
		"--workgroup":             {Workgroup: "a/b"},
		"--query-results":         {QueryResults: "bucket/results"},
		"--expected-bucket-owner": {ExpectedBucketOwner: "me"},
		"--endpoint-url":          {EndpointURL: "http://user:hunter2@localhost"},
		"aws:kms:dsse":            {SSE: "rot13"},
		"--kms-key":               {SSE: "aes256", KMSKey: "k"},
		"access key id":           {SecretAccessKey: "hunter2"},
		"negative":                {Throttling: athena.ThrottlePolicy{Attempts: -1}},
		"no Credentials":          {AWS: &aws.Config{Region: "us-east-1"}},
	} {
		_, err := athena.Connect(t.Context(), connection)
		wantError(t, err, fault.ErrConfig, text)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestMissingCredentialsHaveARemedy(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	isolate(t, fake)
	for _, arn := range []string{"", role} {
		client, err := athena.Connect(t.Context(), athena.Connection{Region: fakeaws.Region, RoleARN: arn})
		check(t, err)
		_, err = client.Table(t.Context(), "db", "t")
		wantError(t, err, fault.ErrConfig, "AWS_ACCESS_KEY_ID")
	}
}

func TestSettingsWinOverTheEnvironment(t *testing.T) {
	fake, other := fakeaws.Start(t, fakeaws.Options{}), fakeaws.Start(t, fakeaws.Options{})
	isolate(t, other)
	file := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(file, []byte("[profile work]\nregion = eu-north-1\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", file)
	t.Setenv("AWS_ENDPOINT_URL_GLUE", other.URL())
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	client, err := athena.Connect(t.Context(), athena.Connection{Profile: "work", EndpointURL: fake.URL(), AccessKeyID: "FIXED", SecretAccessKey: "s"})
	check(t, err)
	defer client.Close()

	failing(fake, "GetDatabases", fakeaws.Fault{Fail: fakeaws.Transient})
	_, err = collect(client.Databases(t.Context()))
	check(t, err)
	calls := fake.Calls()
	if len(calls) != 2 || len(other.Calls()) != 0 {
		t.Fatalf("the named endpoint got %v and the other %v", calls, other.Calls())
	}
	if signature := calls[0].Header.Get("Authorization"); !strings.Contains(signature, "FIXED/") || !strings.Contains(signature, "/eu-north-1/") {
		t.Errorf("signed as %s", signature)
	}
}

func TestParallelRequestsKeepTheirConnections(t *testing.T) {
	const parallel = 64
	fake := fakeaws.Start(t, fakeaws.Options{})
	isolate(t, fake)
	client, err := athena.Connect(t.Context(), athena.Connection{Region: fakeaws.Region, AccessKeyID: "FIXED", SecretAccessKey: "s"})
	check(t, err)
	defer client.Close()
	var arrived, kept atomic.Int32
	all := make(chan struct{})
	fake.SetHook(func(fakeaws.Call) fakeaws.Fault {
		if arrived.Add(1) == parallel {
			close(all)
		}
		return fakeaws.Fault{Block: all}
	})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
		if err == nil {
			kept.Add(1)
		}
	}})
	var group errgroup.Group
	for range parallel {
		group.Go(func() error {
			_, err := collect(client.Databases(ctx))
			return err
		})
	}
	check(t, group.Wait())
	if kept.Load() != parallel {
		t.Errorf("%d connections were kept", kept.Load())
	}
}

func TestRoleIsAssumedLateAndRenewed(t *testing.T) {
	for lifetime, renewed := range map[time.Duration]bool{time.Hour: false, time.Minute: true} {
		fake := fakeaws.Start(t, fakeaws.Options{CredentialLifetime: lifetime})
		client := connect(t, fake, func(c *athena.Connection) {
			c.RoleARN, c.RoleSessionName, c.Catalog = role, "nightly", "awsdatacatalog"
		})
		if calls := fake.Calls(); len(calls) != 0 {
			t.Fatalf("connecting sent %v", calls)
		}
		for range 2 {
			_, err := collect(client.Databases(t.Context()))
			check(t, err)
		}
		sessions := fake.Sessions()
		if (len(sessions) > 1) != renewed || sessions[0].Name != "nightly" || fake.Calls("GetDatabases")[1].Role != role {
			t.Errorf("lifetime %s: sessions %v, calls %v", lifetime, sessions, fake.Calls())
		}
	}
}

func TestDeniedRoleNamesOnlyItsOwnAction(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	failing(fake, "AssumeRole", fakeaws.Fault{Fail: fakeaws.Denied})
	_, err := connect(t, fake, func(c *athena.Connection) { c.RoleARN = role }).Table(t.Context(), "db", "t")
	wantError(t, err, fault.ErrConfig, "allow sts:AssumeRole")
	if text := err.Error(); strings.Contains(text, "allow glue:") || strings.Contains(text, fakeaws.SecretKey) {
		t.Error(text)
	}
}

func TestAnOutageOfSTSIsRetriedOnceOverAndIsNoWrongSetting(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	fake.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Fail: fakeaws.Disconnected} })
	_, err := connect(t, fake, func(c *athena.Connection) { c.RoleARN, c.MaxRetries = role, 1 }).Table(t.Context(), "db", "t")
	if calls := fake.Calls(); err == nil || errors.Is(err, fault.ErrConfig) || len(calls) != 2 {
		t.Errorf("got %v after %v", err, calls)
	}
}

func TestRetriesHaveTwoBudgets(t *testing.T) {
	repeat := func(n int, failure fakeaws.Failure) []fakeaws.Fault {
		return slices.Repeat([]fakeaws.Fault{{Fail: failure}}, n)
	}
	for name, test := range map[string]struct {
		retries int
		faults  []fakeaws.Fault
		calls   int
		failure string
	}{
		"default retries":    {0, repeat(9, fakeaws.Transient), 4, "--max-retries"},
		"no retries":         {-1, repeat(9, fakeaws.Disconnected), 1, "--max-retries"},
		"throttled 7 times":  {-1, repeat(7, fakeaws.Throttled), 8, ""},
		"throttled for good": {20, repeat(9, fakeaws.TooManyRequests), 8, "throttled at attempt 8"},
		"wrapped throttling": {-1, repeat(3, fakeaws.ThrottledMetadata), 4, ""},
		"both":               {1, slices.Concat(repeat(6, fakeaws.Throttled), repeat(1, fakeaws.Transient), repeat(1, fakeaws.Throttled)), 9, ""},
		"denied":             {0, repeat(9, fakeaws.Denied), 1, "allow athena:GetDataCatalog"},
		"wrapped denial":     {0, repeat(9, fakeaws.DeniedMetadata), 1, "AccessDeniedException"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := fakeaws.Start(t, fakeaws.Options{})
			fake.AddCatalog("shared", "222222222222")
			failing(fake, "GetDataCatalog", test.faults...)
			_, err := connect(t, fake, func(c *athena.Connection) { c.MaxRetries, c.Catalog = test.retries, "shared" }).CatalogID(t.Context())
			if test.failure == "" {
				check(t, err)
			} else {
				wantError(t, err, nil, test.failure)
			}
			if calls := fake.Calls(); len(calls) != test.calls {
				t.Errorf("%d calls, want %d", len(calls), test.calls)
			}
		})
	}
}

func TestManyRetriesUseUpNoQuota(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	client := connect(t, fake, func(c *athena.Connection) {
		c.Throttling = athena.ThrottlePolicy{Attempts: 300, FirstWait: 1, MaxWait: 1, Jitter: -1}
	})
	failing(fake, "GetDatabases", slices.Repeat([]fakeaws.Fault{{Fail: fakeaws.Throttled}}, 299)...)
	_, err := collect(client.Databases(t.Context()))
	check(t, err)
}

func TestCancellingEndsAThrottlingWait(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fake.SetHook(func(fakeaws.Call) fakeaws.Fault {
		time.AfterFunc(20*time.Millisecond, cancel)
		return fakeaws.Fault{Fail: fakeaws.Throttled}
	})
	client := connect(t, fake, func(c *athena.Connection) {
		c.Throttling = athena.ThrottlePolicy{FirstWait: time.Hour, MaxWait: time.Hour}
	})
	_, err := client.Table(ctx, "db", "t")
	wantError(t, err, context.Canceled, "")
}

func TestOtherCatalogs(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	fake.AddCatalog("shared", "222222222222").PutTable("theirs", types.TableInput{Name: aws.String("t")})
	fake.AddForeignCatalog("mysql", "LAMBDA")
	in := func(catalog string) *athena.Client {
		return connect(t, fake, func(c *athena.Connection) { c.Catalog = catalog })
	}
	client := in("shared")
	for range 2 {
		_, err := client.Table(t.Context(), "theirs", "t")
		check(t, err)
	}
	if calls := fake.Calls("GetDataCatalog"); len(calls) != 1 {
		t.Errorf("resolved by %v", calls)
	}
	_, err := in("mysql").CatalogID(t.Context())
	wantError(t, err, fault.ErrConfig, "LAMBDA")
	_, err = in("absent").CatalogID(t.Context())
	wantError(t, err, fault.ErrConfig, "--catalog")
}

func TestResultLocation(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	fake.PutWorkgroup("loose", fakeaws.Workgroup{OutputLocation: "s3://group/r"})
	fake.PutWorkgroup("strict", fakeaws.Workgroup{OutputLocation: "s3://group/r/", Enforce: true})
	fake.PutWorkgroup("managed", fakeaws.Workgroup{ManagedResults: true})
	fake.PutWorkgroup("off", fakeaws.Workgroup{Disabled: true})
	fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
		if strings.Contains(call.Body, "hidden") {
			return fakeaws.Fault{Fail: fakeaws.Denied}
		}
		return fakeaws.Fault{}
	})
	for _, test := range []struct{ group, own, want, failure string }{
		{"loose", "", "s3://group/r/", ""},
		{"loose", "s3://own", "s3://own/", ""},
		{"strict", "s3://own/", "s3://group/r/", ""},
		{"managed", "", "", ""},
		{"hidden", "s3://own/", "s3://own/", ""},
		{"", "", "", "--query-results"},
		{"off", "s3://own/", "", "disabled"},
		{"absent", "s3://own/", "", "--workgroup"},
	} {
		got, err := connect(t, fake, func(c *athena.Connection) { c.Workgroup, c.QueryResults = test.group, test.own }).ResultLocation(t.Context())
		if test.failure != "" {
			wantError(t, err, fault.ErrConfig, test.failure)
		} else if err != nil || got != test.want {
			t.Errorf("%v: got %q, %v", test, got, err)
		}
	}
}

func TestListingsArePaged(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{PageSize: 2})
	client := connect(t, fake)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		fake.CreateDatabase(name)
		fake.PutTable("db", types.TableInput{Name: &name, TableType: aws.String("VIRTUAL_VIEW")})
	}
	databases, err := collect(client.Databases(t.Context()))
	check(t, err)
	tables, err := collect(client.Tables(t.Context(), "DB"))
	check(t, err)
	if len(databases) != 6 || len(tables) != 5 || tables[4].Name != "e" || tables[4].Kind != "view" {
		t.Errorf("got %v and %v", databases, tables)
	}
	_, err = collect(client.Tables(t.Context(), "absent"))
	wantError(t, err, athena.ErrNotFound, `"absent"`)
}

func TestDescribe(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	client := connect(t, fake)
	_, err := client.Exec(t.Context(), athena.Query{SQL: "CREATE EXTERNAL TABLE db.t (id bigint COMMENT 'key') COMMENT 'sales' " +
		"PARTITIONED BY (day date) STORED AS ORC LOCATION 's3://lake/t/'"})
	check(t, err)
	table, err := client.Table(t.Context(), "db", "T")
	check(t, err)
	table.Properties = nil
	if got, want := fmt.Sprint(table), "{db t hive orc s3://lake/t sales [{id bigint key}] [{day date }] map[]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	_, err = client.Table(t.Context(), "db", "absent")
	wantError(t, err, athena.ErrNotFound, "db.absent")
	failing(fake, "GetTable", fakeaws.Fault{Fail: fakeaws.Denied})
	if _, err = client.Table(t.Context(), "db", "absent"); err == nil || errors.Is(err, athena.ErrNotFound) {
		t.Errorf("a denial gave %v", err)
	}
}
