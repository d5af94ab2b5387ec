//go:build linux

package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// gzippedInput is the plain input, cut between lines into a folder of gzip files.
func (b *bench) gzippedInput(ctx context.Context, spec inputSpec) (input, error) {
	plainSpec := spec
	plainSpec.gzipFiles = 0
	plain, err := b.input(ctx, plainSpec)
	if err != nil {
		return input{}, err
	}
	folder, err := os.MkdirTemp(b.dir, spec.workload+"-gzip-")
	if err != nil {
		return input{}, err
	}
	b.inputs[spec] = input{folder, plain.want}
	return b.inputs[spec], cutAndGzip(plain, folder, int64(spec.gzipFiles))
}

// cutAndGzip uses the standard library's writer, whose output is much like that of the gzip command.
func cutAndGzip(plain input, folder string, files int64) error {
	file, err := os.Open(plain.path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines, packer, rows := bufio.NewReader(file), gzip.NewWriter(nil), plain.want.Rows
	files = min(files, rows)
	for i := range files {
		out, err := os.Create(filepath.Join(folder, fmt.Sprintf("%05d.json.gz", i)))
		if err != nil {
			return err
		}
		buffered := bufio.NewWriter(out)
		packer.Reset(buffered)
		err = copyLines(packer, lines, rows*(i+1)/files-rows*i/files)
		if err := errors.Join(err, packer.Close(), buffered.Flush(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

func copyLines(to io.Writer, from *bufio.Reader, count int64) error {
	for range count {
		line, err := from.ReadBytes('\n')
		if err == nil {
			_, err = to.Write(line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadFromS3 loads a folder's files from a server in this process, which shares the cores.
func (b *bench) loadFromS3(ctx context.Context, s scenario, in, dir string) (cost, error) {
	server := fakeaws.New(fakeaws.Options{})
	defer server.Close()
	files, err := os.ReadDir(in)
	if err != nil {
		return cost{}, err
	}
	for _, file := range files {
		body, err := os.ReadFile(filepath.Join(in, file.Name()))
		if err != nil {
			return cost{}, err
		}
		server.PutObject(fakeaws.Bucket, "in/"+file.Name(), body)
	}
	server.SetHook(func(fakeaws.Call) fakeaws.Fault { return fakeaws.Fault{Delay: requestLatency} })
	return b.load(ctx, s, "s3://"+fakeaws.Bucket+"/in/", dir, server.Env("bench"), "--location", filepath.Join(dir, "out"))
}
