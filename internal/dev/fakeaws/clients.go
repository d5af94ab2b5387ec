package fakeaws

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/athenaload/athenaload/athena"
)

// SecretKey is every client's secret key, for tests that look for leaks.
const SecretKey = "fakeaws-secret-key"

const (
	// A client's name travels as its access key, after this prefix.
	accessKeyPrefix = "FAKE-"
	// The name can never resolve. Its scheme makes the SDK send checksums as
	// aws-chunked trailers, as it does to AWS; over the socket they are headers.
	inProcessHost = "fakeaws.invalid"
)

// Config reaches the server without a socket. The client's name appears in its
// calls. Retries do not wait. An S3 client made from it must set UsePathStyle.
func (s *Server) Config(client string) aws.Config {
	config := baseConfig(client, "https://"+inProcessHost)
	config.HTTPClient = inProcess{s}
	return config
}

// SocketConfig is like [Server.Config], over HTTP on loopback.
func (s *Server) SocketConfig(client string) aws.Config {
	return baseConfig(client, s.URL())
}

// Connection wraps [Server.Config], with a result location and very short throttling waits.
func (s *Server) Connection(client string) athena.Connection {
	config := s.Config(client)
	return athena.Connection{
		AWS:          &config,
		QueryResults: QueryResults,
		Throttling:   athena.ThrottlePolicy{FirstWait: time.Microsecond, MaxWait: time.Millisecond, Jitter: -1},
	}
}

// Env returns NAME=value pairs that point the SDK at the server and at nothing
// else. Append them to a subprocess's environment. With Options.AthenaOnly, add
// AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL_GLUE and the real credentials after them.
func (s *Server) Env(client string) []string {
	address := s.URL()
	return []string{
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_PROFILE=",
		"AWS_DEFAULT_PROFILE=",
		"AWS_ACCESS_KEY_ID=" + accessKeyOf(client),
		"AWS_SECRET_ACCESS_KEY=" + SecretKey,
		"AWS_SESSION_TOKEN=",
		"AWS_REGION=" + Region,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ENDPOINT_URL=" + address,
		"AWS_ENDPOINT_URL_S3=" + address,
		"AWS_ENDPOINT_URL_GLUE=" + address,
		"AWS_ENDPOINT_URL_ATHENA=" + address,
		"AWS_ENDPOINT_URL_STS=" + address,
	}
}

func accessKeyOf(client string) string { return accessKeyPrefix + url.QueryEscape(client) }

func baseConfig(client, endpoint string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider(accessKeyOf(client), SecretKey, ""),
		// These two are what config.LoadDefaultConfig sets.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

type inProcess struct{ server *Server }

func (p inProcess) Do(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer func() { _ = r.Body.Close() }()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer, err := p.server.serve(r)
	if err != nil {
		return nil, err
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if answer.header == nil {
		answer.header = http.Header{}
	}
	if r.Method == http.MethodHead {
		answer.body = nil
	} else {
		answer.header.Set("Content-Length", strconv.Itoa(len(answer.body)))
	}
	return &http.Response{
		StatusCode:    answer.status,
		Header:        answer.header,
		Body:          io.NopCloser(bytes.NewReader(answer.body)),
		ContentLength: int64(len(answer.body)),
		Request:       r,
	}, nil
}
