//go:build linux

package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"syscall"
)

// runPiped gives the entrant a named pipe that cat feeds, since every peer can open one of those.
func (e entrant) runPiped(ctx context.Context, in, dir string) (cost, error) {
	pipe := filepath.Join(dir, "pipe.ndjson")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return cost{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cat := exec.CommandContext(ctx, "sh", "-c", `exec cat "$0" > "$1"`, in, pipe)
	if err := cat.Start(); err != nil {
		return cost{}, err
	}
	spent, err := e.run(ctx, pipe, dir)
	stop()
	_ = cat.Wait() // Input that it failed to send shows as missing rows.
	return spent, err
}
