package athena_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
)

// secretEndpoints hide a secret in each place that a URL, well formed or not, has for one.
var secretEndpoints = []string{
	"http://me:hunter2@127.0.0.1:1", "http://hunter2@127.0.0.1:1", "me:hunter2@127.0.0.1:1", "http://127.0.0.1:1?token=hunter2",
	"http://me:hunter2%@127.0.0.1:1", "http://localhost:1/hunter2@127.0.0.1:1", "http://localhost:1#hunter2@127.0.0.1:1",
}

func TestPrintingHidesSecrets(t *testing.T) {
	for _, endpoint := range secretEndpoints {
		connection := athena.Connection{
			Region: "eu-west-1", EndpointURL: endpoint, AccessKeyID: "id", SecretAccessKey: "hunter2", SessionToken: "hunter2",
			AWS: &aws.Config{Credentials: credentials.NewStaticCredentialsProvider("id", "hunter2", "")},
		}
		for _, value := range []any{connection, &connection, struct{ Connection athena.Connection }{connection}} {
			var out strings.Builder
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
				fmt.Fprintf(&out, verb+"\n", value)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
			if err := json.NewEncoder(&out).Encode(value); err != nil {
				t.Fatal(err)
			}
			for line := range strings.Lines(out.String()) {
				if strings.Contains(line, "hunter2") || !strings.Contains(line, "eu-west-1") {
					t.Error(line)
				}
			}
		}
	}
}

func TestJSONKeepsAnOrdinaryEndpoint(t *testing.T) {
	want := athena.Connection{EndpointURL: "http://127.0.0.1:1/s3", Workgroup: "etl", RequesterPays: true}
	encoded, err := json.Marshal(want)
	var got athena.Connection
	if err := errors.Join(err, json.Unmarshal(encoded, &got)); err != nil || got != want {
		t.Errorf("%s became %v: %v", encoded, got, err)
	}
}

// No request is sent.
func TestRefusedEndpointIsNotRepeated(t *testing.T) {
	environment := fakeaws.Start(t, fakeaws.Options{}).Env("test")
	for _, source := range []string{"flag", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_GLUE", "AWS_ENDPOINT_URL_ATHENA", "AWS_ENDPOINT_URL_STS"} {
		for i, endpoint := range secretEndpoints {
			for _, pair := range environment {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			var connection athena.Connection
			if source == "flag" {
				connection.EndpointURL = endpoint
			} else {
				t.Setenv("AWS_ENDPOINT_URL_S3", "")
				t.Setenv(source, endpoint)
			}
			_, err := athena.Connect(t.Context(), connection)
			// The SDK drops the user of a well-formed URL, which the first two are.
			wantRefusal := source == "flag" || i >= 2
			if errors.Is(err, fault.ErrConfig) != wantRefusal || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("%s as %s: %v", endpoint, source, err)
			}
		}
	}
}
