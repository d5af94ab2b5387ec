//go:build engine && linux

package job_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

const events = 30_000

// putEvents stores an object that must be cut by byte range, and whose last records change the schema.
func putEvents(t *testing.T, r *rig.Rig) string {
	var text bytes.Buffer
	for i := range events {
		late := `"n":1`
		if i > events-10 {
			late = `"n":1.5,"Late Key":{"tags":["x"]}`
		}
		fmt.Fprintf(&text, `{"id":%d,"at":"2024-01-0%d 03:04:05","pad":"%0150d",%s}`+"\n", i, 1+i%3, i, late)
	}
	r.Put(t, "in/events.ndjson", text.Bytes())
	return r.Location("in")
}

func (w *world) sameTables(r *rig.Rig, a, b string) {
	w.Helper()
	w.equal("columns", r.Trino.Query(w, "DESCRIBE "+a).Lines(), r.Trino.Query(w, "DESCRIBE "+b).Lines())
	query := fmt.Sprintf(`SELECT (SELECT count(*) FROM %[1]s), (SELECT count(*) FROM %[2]s), (SELECT count(*) FROM (TABLE %[1]s EXCEPT TABLE %[2]s)), (SELECT count(*) FROM (TABLE %[2]s EXCEPT TABLE %[1]s))`, a, b)
	w.equal("rows, and those that differ", r.Trino.Query(w, query).Lines(), fmt.Sprintf("[[%d,%[1]d,0,0]]", events))
	w.equal("open uploads", r.OpenUploads(w, ""), "[]")
}

// killWorker kills the athenaload that wrote the file, and the Spark executor above it.
func killWorker(pidFile string) error {
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return err
	}
	worker, err := strconv.Atoi(strings.TrimSpace(string(text)))
	for pid := worker; err == nil && pid > 1; {
		var command, status []byte
		if command, err = os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); err != nil {
			break
		}
		if bytes.Contains(command, []byte("CoarseGrainedExecutorBackend")) {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				return err
			}
			return syscall.Kill(worker, syscall.SIGKILL)
		}
		if status, err = os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			pid, err = strconv.Atoi(string(regexp.MustCompile(`PPid:\s*(\d+)`).FindSubmatch(status)[1]))
		}
	}
	return fmt.Errorf("no executor above process %d: %w", worker, err)
}

func (w *world) sparkSubmit(args ...string) *exec.Cmd {
	env, home := os.Getenv("RIG_SPARK"), w.TempDir()
	// A local cluster keeps its executors' folders in Spark's home.
	for _, name := range []string{"bin", "jars", "python"} {
		found, err := filepath.Glob(filepath.Join(env, "lib/python3.??/site-packages/pyspark", name))
		if err != nil || len(found) == 0 {
			w.Fatalf("Spark is not in %s; internal/dev/rig/rig.sh install puts it there", env)
		}
		w.check(os.Symlink(found[0], filepath.Join(home, name)))
	}
	const jvm = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	submit := []string{"--master", "local-cluster[2,1,1024]", "--driver-java-options", jvm}
	for _, setting := range []string{
		"ui.enabled=false", "master.rest.enabled=false", "driver.host=127.0.0.1", "driver.bindAddress=127.0.0.1",
		"executor.extraJavaOptions=" + jvm, "log.level=WARN", "local.dir=" + w.TempDir(),
	} {
		submit = append(submit, "--conf", "spark."+setting)
	}
	cmd := exec.CommandContext(w.Context(), filepath.Join(home, "bin/spark-submit"), append(submit, args...)...)
	cmd.Dir, cmd.Env = home, append(os.Environ(), "SPARK_HOME="+home, "SPARK_SCALA_VERSION=2.13", "JAVA_HOME="+filepath.Join(env, "lib/jvm"),
		"SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1", "PYSPARK_PYTHON="+filepath.Join(env, "bin/python"))
	return cmd
}

func TestSparkWithAWorkerKilled(t *testing.T) {
	r, w, dir := rig.New(t), &world{T: t}, t.TempDir()
	in := putEvents(t, r)
	config, program, pidFile := filepath.Join(dir, "job.yaml"), filepath.Join(dir, "athenaload"), filepath.Join(dir, "pid")
	w.check(os.WriteFile(config, fmt.Appendf(nil, "database: %s\nregister: glue\npartition_by: dt=day(at)\ncompression: snappy\ninputs: %s\n", r.Database, in), 0o600))
	script := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in 'job stage '*' --shard=1 '*) echo $$ >'%s' ;; esac\nexec '%s' \"$@\"\n", pidFile, rig.Binary(t))
	w.check(os.WriteFile(program, []byte(script), 0o700)) //nolint:gosec // It must run.

	// The worker of shard 1 dies once MinIO holds the first part of one of its files.
	minio, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL_S3"))
	w.check(err)
	var killed atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(minio)
	proxy.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(reply *http.Response) error {
		if u := reply.Request.URL; strings.HasSuffix(u.Path, "-00001.parquet") && u.Query().Has("partNumber") && !killed.Swap(true) {
			if err := killWorker(pidFile); err != nil {
				t.Error(err)
			}
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()

	cmd := w.sparkSubmit(rig.Path("docs/spark/sharded_load.py"), "--athenaload", program, "--config", config,
		"--table", "sharded", "--location", r.Location("sharded"), "--load-id", "backfill", "--shards", "4")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(cmd.Env, "AWS_ENDPOINT_URL_S3="+server.URL)
	if err := cmd.Run(); err != nil || !killed.Load() || !strings.Contains(stdout.String()+stderr.String(), "Lost executor") {
		t.Fatalf("%v; a worker was killed: %t\n%s%s", err, killed.Load(), &stdout, &stderr)
	}
	// spark-submit mixes the driver's stderr into its stdout.
	var sharded, single loader.Result
	w.check(json.Unmarshal(regexp.MustCompile(`(?m)^\{"status".*`).Find(stdout.Bytes()), &sharded))
	done := rig.Athenaload(t, "", "load", "--config", config, "--table", "single", "--location", r.Location("single"))
	w.check(json.Unmarshal([]byte(done.Stdout), &single))
	w.equal("result", []any{sharded.Status, sharded.Rows, sharded.Columns, sharded.Warnings}, []any{single.Status, single.Rows, single.Columns, single.Warnings})
	w.equal("files", sharded.Files, 4*3)
	w.sameTables(r, "sharded", "single")
}

func TestTrinoReadsShardedIcebergLoads(t *testing.T) {
	r := rig.New(t)
	in := loader.Path(putEvents(t, r))
	w := &world{T: t, config: loader.Config{
		Database: r.Database, Table: "single", Location: r.Location("single"),
		TableFormat: iceberg.Format(), Register: loader.RegisterGlue, PartitionBy: []string{"dt=day(at)"},
	}}
	w.load(loader.Error, in)
	w.config.Table, w.config.Location = "sharded", r.Location("sharded")
	for i, mode := range []loader.IfExists{loader.Append, loader.Append, loader.Overwrite} {
		w.config.IfExists, w.config.LoadID = mode, fmt.Sprint(i)
		w.ready(3, in)
		w.commit(loader.StatusLoaded)
		w.equal("rows", rig.Value[int](t, r.Trino, "SELECT count(*) FROM sharded"), events*(1+i%2))
	}
	w.sameTables(r, "sharded", "single")
}
