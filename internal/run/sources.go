package run

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/store/location"
)

// Input is a path, or a stream under a name for messages.
type Input struct {
	Name string
	// Open is nil for a path. Release ends whatever it started.
	Open func() (r io.Reader, release func())
	// LinesBefore counts the lines that earlier loads took from the same stream.
	LinesBefore int64
}

// sources is the files, objects and streams that a load's inputs lead to. It must be closed.
type sources struct {
	list     []input.Source
	releases []func()
}

// findSources returns the sources so far with an error too, so that they can be closed.
func (s *Session) findSources(ctx context.Context, inputs []Input, report *Report) (*sources, error) {
	found, finder := new(sources), input.Finder{S3: s.connection.forInputs(ctx)}
	for _, in := range inputs {
		if in.Open != nil {
			r, release := in.Open()
			source := input.FromReader(in.Name, r)
			source.LinesBefore = in.LinesBefore
			found.list, found.releases = append(found.list, source), append(found.releases, release)
			continue
		}
		if in.Name == "" {
			return found, fault.Config("an input's path is empty")
		}
		list, err := finder.Find(ctx, in.Name)
		if err != nil {
			return found, err
		}
		found.list = append(found.list, list...)
	}
	report.warn(finder.Warnings...)
	return found, nil
}

func (in *sources) close() {
	for _, release := range in.releases {
		release()
	}
}

func (in *sources) paths() (paths []string) {
	for _, source := range in.list {
		if source.Path != "" {
			paths = append(paths, source.Path)
		}
	}
	return paths
}

func (in *sources) includes(file location.Location) bool {
	return slices.ContainsFunc(in.paths(), func(path string) bool { return file.Is(location.Parse(path)) })
}

func (s *Session) inputOptions(ctx context.Context) input.Options {
	return input.Options{
		ChunkSize: s.budget.Chunk, Records: s.settings.Records, Encoding: s.settings.Encoding, TempDir: s.process.TempDir, S3: s.connection.forInputs(ctx),
	}
}

// drain reads streams to their end, so that the programs that feed a load with nothing to do can finish.
func (s *Session) drain(ctx context.Context, in *sources) error {
	reader, err := input.NewReader(ctx, in.list, s.inputOptions(ctx))
	if err != nil {
		return err
	}
	return errors.Join(reader.Drain(), reader.Close())
}
