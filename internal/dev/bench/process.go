//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"
)

type cost struct {
	wall, cpu time.Duration
	peakBytes int64
}

// limits keeps a runaway peer from taking the machine. The zero value is no limit.
type limits struct {
	time   time.Duration
	memory int64
}

// overLimit is the error of a process that was stopped.
type overLimit string

func (e overLimit) Error() string { return string(e) }

func output(cmd *exec.Cmd) ([]byte, error) {
	stdout, err := cmd.Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		return nil, processError(cmd, err, exit.Stderr)
	}
	return stdout, err
}

func processError(cmd *exec.Cmd, err error, stderr []byte) error {
	const tail = 2000
	return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, stderr[max(0, len(stderr)-tail):])
}

// timed runs a process and returns its output and its whole cost.
func timed(cmd *exec.Cmd, limit limits) ([]byte, cost, error) {
	// Linux starts a child's peak memory at its parent's, so bring ours down to what is in use.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return nil, cost{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, cost{}, err
	}
	exited, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- limit.enforce(cmd.Process, exited) }()
	err := cmd.Wait()
	wall := time.Since(start)
	close(exited)
	if reason := <-stopped; reason != nil {
		return nil, cost{}, reason
	}
	if err != nil {
		return nil, cost{}, processError(cmd, err, stderr.Bytes())
	}
	state := cmd.ProcessState
	return stdout.Bytes(), cost{wall, state.UserTime() + state.SystemTime(), int64(state.SysUsage().(*syscall.Rusage).Maxrss) << 10}, nil
}

func (l limits) enforce(process *os.Process, exited <-chan struct{}) error {
	if l == (limits{}) {
		return nil
	}
	deadline, poll := time.After(l.time), time.Tick(100*time.Millisecond)
	for {
		select {
		case <-exited:
			return nil
		case <-deadline:
			return errors.Join(overLimit(fmt.Sprintf("over %g s", l.time.Seconds())), process.Kill())
		case <-poll:
			if residentBytes(process.Pid) > l.memory {
				return errors.Join(overLimit("over "+mebibytes(l.memory)), process.Kill())
			}
		}
	}
}

// residentBytes is zero for a process that has gone.
func residentBytes(pid int) int64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident int64
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize())
}
