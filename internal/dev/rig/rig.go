// Package rig connects tests to real MinIO, Glue (moto), Trino, Hive and pyarrow.
//
// Tests that use it carry the build tag "engine", and "internal/dev/rig/rig.sh test" runs them.
// They fail if a server is missing. They set environment variables, so they cannot be parallel.
package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	gluetypes "github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const remedy = `run the engine tests with "internal/dev/rig/rig.sh test", or first "rig.sh install" and "rig.sh up"`

// Rig is one test's share of the servers.
type Rig struct {
	// Database exists in Glue and is empty. Prefix, which ends in "/", is unused in Bucket.
	// Both are removed after a test that passes.
	Database, Bucket, Prefix string

	AWS   aws.Config
	S3    *s3.Client
	Glue  *glue.Client
	Trino Trino
}

// New points the AWS variables at the servers until the test ends, and makes a fresh database.
func New(t testing.TB) *Rig {
	t.Helper()
	for name, value := range mustSettings(t) {
		t.Setenv(name, value)
		if value == "" {
			check(t, os.Unsetenv(name))
		}
	}
	for server, variable := range map[string]string{
		"MinIO": "AWS_ENDPOINT_URL_S3", "moto": "AWS_ENDPOINT_URL_GLUE", "Trino": "RIG_TRINO_URL",
	} {
		conn, err := net.DialTimeout("tcp", strings.TrimPrefix(os.Getenv(variable), "http://"), 10*time.Second)
		if err != nil {
			t.Fatalf("%s is not running: %v; %s", server, err, remedy)
		}
		check(t, conn.Close())
	}
	settings, err := config.LoadDefaultConfig(t.Context())
	check(t, err)
	name := "t_" + strings.ToLower(rand.Text()[:12])
	r := &Rig{
		Database: name,
		Bucket:   os.Getenv("RIG_BUCKET"),
		Prefix:   "tests/" + name + "/",
		AWS:      settings,
		S3: s3.NewFromConfig(settings, func(o *s3.Options) {
			o.UsePathStyle = true
			o.DisableLogOutputChecksumValidationSkipped = true
		}),
		Glue:  glue.NewFromConfig(settings),
		Trino: Trino{URL: os.Getenv("RIG_TRINO_URL"), Catalog: "hive", Schema: name},
	}
	_, err = r.Glue.CreateDatabase(t.Context(), &glue.CreateDatabaseInput{DatabaseInput: &gluetypes.DatabaseInput{Name: &name}})
	check(t, err)
	t.Cleanup(func() { r.remove(t) })
	return r
}

// Location is the s3:// folder for the named table, with a final "/".
func (r *Rig) Location(table string) string {
	return "s3://" + r.Bucket + "/" + r.Prefix + table + "/"
}

func (r *Rig) remove(t testing.TB) {
	if t.Failed() {
		t.Logf("kept database %s and s3://%s/%s", r.Database, r.Bucket, r.Prefix)
		return
	}
	_, err := r.Glue.DeleteDatabase(context.Background(), &glue.DeleteDatabaseInput{Name: &r.Database})
	check(t, err)
	r.removeObjects(t)
}

// Path is the absolute path of a file of the repository, such as "fixtures/orders.ndjson".
func Path(relative string) string {
	return filepath.Join(root, filepath.FromSlash(relative))
}

// root is found before any test changes the working directory, which starts as its package's folder.
var root = func() string {
	folder, _ := os.Getwd()
	for ; filepath.Dir(folder) != folder; folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
	}
	return folder
}()

func script(args ...string) (string, error) {
	return output(exec.Command("bash", append([]string{Path("internal/dev/rig/rig.sh")}, args...)...))
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, stdout, &stderr)
	}
	return strings.TrimSuffix(string(stdout), "\n"), nil
}

var settingLines = sync.OnceValues(func() (string, error) { return script("settings") })

func mustSettings(t testing.TB) map[string]string {
	t.Helper()
	lines, err := settingLines()
	check(t, err)
	settings := map[string]string{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, "=")
		settings[name] = value
	}
	return settings
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
