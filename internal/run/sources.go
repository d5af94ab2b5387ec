package run

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/shape"
)

// Input is a path, or a stream under a name for messages.
type Input struct {
	Name string
	// Open is nil for a path. Release ends whatever it started.
	Open func() (r io.Reader, release func())
	// LinesBefore counts the lines that earlier loads took from the same stream.
	LinesBefore int64
	// Framed says that the stream is plain UTF-8 with one record a line.
	Framed bool
}

// sources is the files, objects and streams that a load's inputs lead to. It must be closed.
type sources struct {
	finder *input.Finder
	own    *ownFiles
	// list is what the load reads. With OnlyNew it is empty until the table has been asked.
	list *input.List
	// scanned is set if a folder, prefix or glob has led to a file.
	scanned bool
	// inside is the first input that lies in the table's location, and isRejects is set if one is the rejects file.
	inside    string
	isRejects bool

	releases []func()
}

// listMemory is what each of the few lists of a load's files may hold.
func (s *Session) listMemory() int64 { return min(max(s.budget.Uploads/8, 256<<10), 4*mebibyte) }

// findSources returns the sources so far with an error too, so that they can be closed.
func (s *Session) findSources(ctx context.Context, inputs []Input, report *Report) (_ *sources, err error) {
	s.masker.learn(s.settings, nil)
	report.masker = s.masker
	defer func() { s.learnBeforeFailing(ctx, err) }()
	in := &sources{list: input.ListOf(), own: newOwnFiles(s.settings), finder: input.NewFinder(input.FindOptions{
		S3: s.connection.forInputs(ctx), AllowEmpty: s.settings.OnlyNew, Exclude: s.settings.Exclude,
		Memory: s.listMemory(), TempDir: s.process.TempDir,
	})}
	chosen := input.NewListBuilder(s.process.TempDir, s.listMemory())
	defer func() { _ = chosen.Close() }() // It holds only a temporary file.
	for i, given := range inputs {
		if err := s.findInput(ctx, in, i, given, chosen); err != nil {
			return in, err
		}
	}
	if s.settings.OnlyNew {
		return in, in.keepData(s.settings.Source, report)
	}
	for found, err := range in.finder.All(ctx) {
		if err != nil {
			return in, err
		}
		in.scanned = in.scanned || !found.Named
		in.isRejects = in.isRejects || in.own.isRejects(found.Source)
		if in.inside == "" && in.own.inTable(found.Source) {
			in.inside = found.Path
		}
		if isOlder(found.Source, s.settings.Since) {
			report.SkippedInputs++
		} else if err := chosen.Add(found); err != nil {
			return in, err
		}
	}
	if err := in.setList(ctx, chosen, report); err != nil {
		return in, err
	}
	if len(inputs) > 0 && len(s.settings.Exclude) > 0 && in.list.Len()+report.SkippedInputs == 0 {
		return in, fault.Config("--exclude leaves out every file of the inputs; narrow its globs")
	}
	return in, in.keepData(s.settings.Source, report)
}

// keepData leaves out the files that hold no data in a producer's export, unless they were named.
func (in *sources) keepData(producer string, report *Report) error {
	if producer == "" {
		return nil
	}
	holdsNoData := func(source input.Source) bool {
		return source.Depth > 0 && shape.HoldsNoData(strings.ToLower(producer), filepath.ToSlash(source.Path))
	}
	in.finder.LeaveOut(holdsNoData)
	err := in.list.Remove(holdsNoData)
	report.Inputs = in.list.Files()
	return err
}

// findInput gives a stream to the list, and a path to the finder.
func (s *Session) findInput(ctx context.Context, in *sources, number int, given Input, chosen *input.ListBuilder) error {
	switch {
	case given.Open != nil && s.settings.OnlyNew:
		return notAFile(given.Name)
	case given.Open != nil:
		r, release := given.Open()
		in.releases = append(in.releases, release)
		source := input.FromReader(given.Name, r)
		source.LinesBefore, source.Framed = given.LinesBefore, given.Framed
		return chosen.Add(input.Found{Source: source, Input: number})
	case given.Name == "":
		return fault.Config("an input's path is empty")
	case s.settings.OnlyNew && in.own.holdsInput(given.Name):
		return fault.Config("the input %s lies in the table's location, so --only-new would take the table's own files for new; keep the two apart", given.Name)
	}
	return in.finder.Find(ctx, number, given.Name)
}

func notAFile(name string) error {
	return fault.Config("--only-new needs files or s3:// objects, since nothing tells whether a stream such as %s was loaded before; "+
		"to load a stream once, give it a --load-id", name)
}

// setList makes the chosen sources the ones to read.
func (in *sources) setList(ctx context.Context, chosen *input.ListBuilder, report *Report) error {
	list, err := chosen.List(ctx)
	if err != nil {
		return err
	}
	_ = in.list.Close() // It holds only temporary files.
	in.list, report.Inputs = list, list.Files()
	report.warn(in.finder.Warnings()...)
	return nil
}

func (in *sources) close() {
	// Both hold only temporary files, so failing to close one loses nothing.
	_, _ = in.finder.Close(), in.list.Close()
	for _, release := range in.releases {
		release()
	}
}

// paths returns the inputs that the table must not delete. One that lies in its location stands for all.
func (in *sources) paths() []string {
	if in.inside == "" {
		return nil
	}
	return []string{in.inside}
}

func (s *Session) inputOptions(ctx context.Context) input.Options {
	return input.Options{
		ChunkSize: s.budget.Chunk, Records: s.settings.Records, Encoding: s.settings.Encoding, TempDir: s.process.TempDir, S3: s.connection.forInputs(ctx),
		Exclude: s.settings.Exclude, IgnoreFolderKeys: s.settings.IgnoreFolderKeys, Mask: s.masker.mask,
		// Unpacking gzip takes a little under half the time of a load.
		Workers: (s.budget.Workers + 1) / 2,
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
