//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

const (
	ourName        = "athenaload"
	requestLatency = 30 * time.Millisecond
)

// ours measures the whole process, from its start to the synced commit.
func (b *bench) ours(s scenario) entrant {
	return entrant{ourName, s, func(ctx context.Context, in, dir string) (cost, error) {
		if s.toS3 {
			return b.loadToS3(ctx, s, in, dir)
		}
		if s.fromS3 {
			return b.loadFromS3(ctx, s, in, dir)
		}
		return b.load(ctx, s, in, dir, nil, "--location", filepath.Join(dir, "out"))
	}}
}

func (b *bench) load(ctx context.Context, s scenario, in, dir string, env []string, flags ...string) (cost, error) {
	command := append([]string{
		b.binary, "load", "--database", fakeaws.Database, "--table", "bench",
		"--format", s.format(), "--compression", "snappy", "--temp-dir", dir,
	}, flags...)
	if s.partitionBy != "" {
		command = append(command, "--partition-by", s.partitionBy)
	}
	if s.sortBy != "" {
		command = append(command, "--sort-by", s.sortBy)
	}
	if s.iceberg {
		command = append(command, "--table-format", "iceberg")
	}
	command = append(command, in)
	if s.oneCore {
		core, err := firstCore()
		if err != nil {
			return cost{}, err
		}
		command = append([]string{"taskset", "-c", strconv.Itoa(core)}, command...)
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(withoutUserSettings(), env...)

	_, spent, err := timed(cmd, limits{})
	return spent, err
}

// withoutUserSettings returns the environment without what would change the measured command.
func withoutUserSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ATHENALOAD_") })
}

// loadToS3 loads into a server in this process, which shares the cores, and then copies the objects to dir/out.
func (b *bench) loadToS3(ctx context.Context, s scenario, in, dir string) (cost, error) {
	server := fakeaws.New(fakeaws.Options{})
	defer server.Close()
	server.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Delay: requestLatency} })
	spent, err := b.load(ctx, s, in, dir, server.Env("bench"), "--location", "s3://"+fakeaws.Bucket+"/out/", "--register", "glue")
	if err != nil {
		return cost{}, err
	}
	if open := len(server.Uploads()); open > 0 {
		return cost{}, fmt.Errorf("%d uploads were left open", open)
	}
	for _, object := range server.Objects(fakeaws.Bucket, "out/") {
		path := filepath.Join(dir, object.Key)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return cost{}, err
		}
		if err := os.WriteFile(path, object.Body, 0o644); err != nil {
			return cost{}, err
		}
	}
	return spent, nil
}

// firstCore is the lowest-numbered core that this process may use.
func firstCore() (int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, err
	}
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	return core, nil
}
