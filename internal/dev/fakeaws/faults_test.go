package fakeaws

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func outcomes(fake *Server) string {
	var all []string
	for _, call := range fake.Calls() {
		all = append(all, call.Outcome)
	}
	return strings.Join(all, " ")
}

func TestFaultsOnTheFirstAttempt(t *testing.T) {
	for _, c := range []struct {
		fault    Fault
		outcomes string
		written  bool
	}{
		{Fault{Fail: Transient}, "InternalError ok", true},
		{Fault{Fail: Throttled}, "SlowDown ok", true},
		{Fault{Fail: Denied}, "AccessDenied", false},
		{Fault{Fail: Disconnected}, "dropped ok", true},
		{Fault{LoseReply: true}, "lost PreconditionFailed", true},
		{Fault{Crash: true}, "dropped", false},
		{Fault{Crash: true, LoseReply: true}, "lost", true},
	} {
		for _, config := range []func(*Server, string) aws.Config{(*Server).Config, (*Server).SocketConfig} {
			fake := Start(t, Options{})
			fake.SetHook(func(call Call) Fault {
				if call.Index == 0 && call.Client == "a/b c" && call.String() == "s3 PutObject k" {
					return c.fault
				}
				return Fault{}
			})
			_, err := s3Client(config(fake, "a/b c")).PutObject(t.Context(), &s3.PutObjectInput{Bucket: lake, Key: k, IfNoneMatch: new("*")})
			want(t, outcomes(fake), c.outcomes)
			want(t, err == nil, strings.HasSuffix(c.outcomes, "ok"))
			_, err = s3Client(config(fake, "another")).HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: lake, Key: k})
			want(t, err == nil, c.written)
		}
	}
}

func TestHeldCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := Start(t, Options{})
		fake.SetHook(func(Call) Fault { return Fault{Delay: time.Minute} })
		put := func(limit time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			_, err := s3Client(fake.Config("a")).PutObject(ctx, &s3.PutObjectInput{Bucket: lake, Key: k})
			return err
		}
		want(t, errors.Is(put(time.Second), context.DeadlineExceeded), true)
		time.AfterFunc(time.Second, func() { fake.Crash("a") })
		want(t, errors.Is(put(time.Hour), errCrashed), true)
		want(t, len(fake.Keys(Bucket, "")), 0)
		fake.Revive("a")
		want(t, put(time.Hour), nil)
	})
}

func TestWrappedThrottling(t *testing.T) {
	fake := Start(t, Options{})
	fake.SetHook(func(Call) Fault { return Fault{Fail: ThrottledMetadata} })
	_, err := athena.NewFromConfig(fake.Config("a")).ListDatabases(t.Context(), &athena.ListDatabasesInput{CatalogName: new(defaultCatalog)})
	want(t, outcomes(fake), "MetadataException")
	want(t, strings.Contains(err.Error(), "Error Code: ThrottlingException;"), true)
}

func TestAssumedRoleExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const role = "arn:aws:iam::222222222222:role/loader"
		fake := Start(t, Options{CredentialLifetime: time.Minute})
		config := fake.Config("a")
		credentials := must(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), role).Retrieve(t.Context()))
		want(t, time.Until(credentials.Expires), time.Minute)
		credentials.CanExpire = false
		config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })

		in := &s3.PutObjectInput{Bucket: lake, Key: k}
		want(t, codeOf(s3Client(config).PutObject(t.Context(), in)), "ok")
		want(t, fake.Calls()[1].Client+" "+fake.Calls()[1].Role, "a "+role)
		time.Sleep(time.Minute)
		want(t, codeOf(s3Client(config).PutObject(t.Context(), in)), "ExpiredToken")
	})
}
