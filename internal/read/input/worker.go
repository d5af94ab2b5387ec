package input

import (
	"errors"
	"io"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
)

// worker opens, digests, unpacks and frames the sources of one unit after another.
// It starts a unit only when its last has been taken, which bounds what is read ahead.
type worker struct {
	pass    *pass
	options *Options
	// decoders has one for sources, and one more for each depth of archive.
	decoders []*decoder
	digester digester

	unit   *unit
	stored *meter // the bytes of the source being read
	// framed is what the framers fill. held is a short chunk that the next source may join.
	framed Chunk
	held   *Chunk
	// unsent counts the text that has been read since the last chunk, until it makes the worker wait.
	unsent int
	waited bool
}

// part is a source, or a member of an archive.
type part struct {
	// name and file are its Chunk.Input and Chunk.File.
	name, file  string
	folders     []FolderKey
	linesBefore int64
	// depth counts the archives around it.
	depth int
}

func (w *worker) serve() {
	for u := range w.pass.toRead {
		w.unit = u
		var err error
		for i := 0; err == nil && i < len(u.sources); i++ {
			err = explain(u.sources[i].Name, w.readSource(u.first+i, u.sources[i]))
		}
		if flushErr := w.flush(); err == nil {
			err = flushErr
		}
		u.err = err
		close(u.chunks)
		if err != nil {
			return
		}
		select {
		case <-u.taken:
		case <-w.pass.ctx.Done():
			return
		}
	}
}

// awaitDemand returns once the Reader has taken everything before the chunk that is being made, and waits for it.
func (w *worker) awaitDemand() error {
	select {
	case <-w.unit.wanted:
		return nil
	case <-w.pass.ctx.Done():
		return w.pass.ctx.Err()
	}
}

func (w *worker) decoder(depth int) *decoder {
	if depth == len(w.decoders) {
		w.decoders = append(w.decoders, &decoder{charset: w.pass.reader.charset, awaitRoom: w.awaitDemand})
	}
	return w.decoders[depth]
}

func (w *worker) readSource(index int, source unitSource) error {
	var stored io.Reader
	var live *flow
	var file *pinnedFile
	var err error
	switch {
	case source.Stream:
		// A stream is not touched before its turn, since a load that stops early must leave it whole.
		live = &flow{ctx: w.pass.ctx, from: w.pass.reader.streams[index], group: &w.pass.group}
		stored, err = live, w.awaitDemand()
	case source.object != nil:
		stored = source.object
		defer source.object.release()
	default:
		if file, err = openFile(source.Source); err == nil {
			stored = file
			defer func() { _ = file.Close() }() // It was only read.
		}
	}
	if err != nil {
		return err
	}
	needsDigest := index >= w.pass.digested
	if needsDigest {
		stored = w.digester.start(stored, source.Source)
	}
	if !w.options.onlyDigests {
		w.stored = &meter{ctx: w.pass.ctx, from: stored, done: &w.pass.reader.done, left: source.Length(), unbounded: source.Stream}
		err := explain(source.Name, w.readStored(source, live, file))
		if failure, ok := errors.AsType[*readError](err); ok && !w.stored.failed.Load() && w.pass.ctx.Err() == nil {
			return fault.Mark(ErrCorrupt, failure)
		} else if err != nil {
			return err
		}
	}
	if needsDigest {
		digest, err := w.digester.finish(w.pass.ctx)
		w.unit.digests = append(w.unit.digests, digest)
		return err
	}
	return nil
}

// readStored reads the records of a source. live is set for a stream, and file for a local file.
func (w *worker) readStored(source unitSource, live *flow, file *pinnedFile) error {
	p := part{name: source.label(), file: source.Name, folders: source.folders, linesBefore: source.LinesBefore}
	if source.IsFile() {
		p.file = source.Canonical()
	}
	d, stored := w.decoder(0), w.stored
	if source.Range != nil {
		t, err := d.openRange(stored, source.Source)
		if err != nil {
			return err
		}
		return w.frame(p, w.throttle(t), byLine)
	}
	t := d.stored.reset(stored).follow(live)
	if source.Framed {
		d.converted = false
		return w.frame(p, w.throttle(t), byLine)
	}
	if file != nil {
		head, err := t.peek(firstWindow)
		if err != nil {
			return err
		}
		if isZip(head) {
			// A local archive needs no copy to be read out of order.
			defer stored.finish()
			return w.readZip(p, meteredFile{file, stored}, source.Size)
		}
	}
	return w.readPart(p, t)
}

func (w *worker) readPart(p part, stored *text) error {
	d := w.decoder(p.depth)
	t, head, err := d.unpack(stored, w.options.Eager)
	switch {
	case err != nil:
	case isZip(head):
		err = w.copyAndReadZip(p, t)
	case isTar(head):
		err = w.readTar(p, t)
	default:
		err = w.readText(p, t, head)
	}
	if err != nil {
		return err
	}
	return d.endSource()
}

func (w *worker) readText(p part, t *text, head []byte) error {
	t, err := w.decoder(p.depth).decode(t, head, p.name)
	if err != nil {
		return err
	}
	found, err := findForm(p.name, w.throttle(t), w.options)
	if err != nil {
		return err
	}
	return w.frame(p, t, found)
}

// throttle keeps t from being read far past a chunk's size ahead of its turn, as for a huge record.
func (w *worker) throttle(t *text) *text {
	w.unsent, w.waited = 0, false
	t.from = throttled{t.from, w}
	return t
}

type throttled struct {
	from   io.Reader
	worker *worker
}

func (t throttled) Read(p []byte) (int, error) {
	w := t.worker
	if !w.waited && w.unsent > 2*w.options.ChunkSize+firstWindow {
		if err := w.awaitDemand(); err != nil {
			return 0, err
		}
		w.waited = true
	}
	n, err := t.from.Read(p)
	w.unsent += n
	return n, err
}

// frame turns a part's text into chunks.
func (w *worker) frame(p part, t *text, found form) error {
	c, first := &w.framed, true
	name, file, converted := p.name, strings.ToValidUTF8(p.file, "\ufffd"), w.decoder(p.depth).converted
	if mask := w.options.Mask; mask != nil {
		name, file = mask(name), mask(file)
	}
	deliver := func() error {
		c.Input, c.File, c.Converted, c.Folders, c.joined = name, file, converted, p.folders, c.joined[:0]
		c.shiftLines(p.linesBefore)
		joins := first && w.held != nil && w.held.join(c, w.options.ChunkSize)
		first, w.unsent, w.waited = false, 0, false
		if joins {
			return nil
		}
		if err := w.flush(); err != nil {
			return err
		}
		w.held = w.pass.newChunk()
		*w.held, *c = *c, *w.held
		if t.flow == nil && len(w.held.Data) < w.options.ChunkSize/2 {
			return nil
		}
		defer t.restartWait()
		return w.flush()
	}
	var err error
	if found == byLine {
		err = (&lineFramer{name: p.name, text: t, chunkSize: w.options.ChunkSize, eager: w.options.Eager, line: 1}).run(c, deliver)
	} else {
		err = newDocumentFramer(p.name, t, w.options).run(c, deliver)
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return nil
	}
	return err
}

// flush passes the held chunk on.
func (w *worker) flush() error {
	if w.held == nil {
		return nil
	}
	select {
	case w.unit.chunks <- w.held:
		w.held = nil
		return nil
	case <-w.pass.ctx.Done():
		return w.pass.ctx.Err()
	}
}
