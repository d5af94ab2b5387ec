package input

import (
	"context"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// unitSources is the most sources in a unit, and sourcesAhead the most in all the units that are not yet taken.
	unitSources  = 256
	sourcesAhead = 4 * unitSources
	// chunksAhead is the number of finished chunks that may wait in a unit.
	chunksAhead = 2
)

// pass is one reading of a list. A planner cuts the list into units, workers each
// turn a unit into chunks, and the Reader takes the chunks of one unit after another.
type pass struct {
	reader *Reader
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
	// digested is the number of sources that earlier passes have taken the digests of.
	digested int

	// Every unit goes to both channels. They never fill, since room bounds the units.
	toTake, toRead chan *unit
	room           *semaphore.Weighted
	spare          chan *Chunk
	// workers belongs to the planner, and current to the Reader.
	workers []*worker
	current *unit
}

// unit is sources in a row that one worker reads: a large one, a stream, or some small ones that can share a chunk.
type unit struct {
	// first is the index in the list of the first source.
	first   int
	sources []unitSource
	length  int64

	// chunks is closed once the fields below it are set.
	chunks  chan *Chunk
	err     error
	digests []Digest
	skipped skippedNames
	// wanted yields while the Reader waits for this unit, and taken is closed once it has all of it.
	wanted, taken chan struct{}
}

type unitSource struct {
	Source
	folders []FolderKey
	// object is set for a source on S3.
	object *object
}

func newUnit(first int) *unit {
	return &unit{first: first, chunks: make(chan *Chunk, chunksAhead), wanted: make(chan struct{}), taken: make(chan struct{})}
}

// takes reports whether a source can follow those in the unit. With a quarter
// of a chunk in stored bytes, compressed JSON gives about as many chunks as may wait.
func (u *unit) takes(next unitSource, chunkSize int) bool {
	if len(u.sources) == 0 {
		return true
	}
	first := u.sources[0]
	return !first.Stream && !next.Stream && len(u.sources) < unitSources &&
		u.length+next.Length() <= int64(chunkSize/4) && slices.Equal(first.folders, next.folders)
}

func (r *Reader) startPass() *pass {
	p := &pass{
		reader: r, digested: r.sources.digested(), room: semaphore.NewWeighted(sourcesAhead),
		toTake: make(chan *unit, min(sourcesAhead, r.sources.count)+1), toRead: make(chan *unit, min(sourcesAhead, r.sources.count)),
		spare: make(chan *Chunk, r.options.Workers*(chunksAhead+2)),
	}
	p.ctx, p.cancel = context.WithCancel(r.ctx)
	r.sources.skipped = skippedNames{}
	p.group.Go(func() {
		defer close(p.toTake)
		defer close(p.toRead)
		if err := p.plan(); err != nil {
			failed := newUnit(0)
			failed.err = err
			close(failed.chunks)
			p.toTake <- failed
		}
	})
	return p
}

// plan hands out the units, up to the source that it cannot go on with.
func (p *pass) plan() error {
	list, options := p.reader.sources, p.reader.options
	var ahead *readAhead
	defer func() {
		if ahead != nil {
			ahead.endRequests()
		}
	}()
	u := newUnit(0)
	for source, err := range list.All() {
		if err == nil && ahead == nil && source.onS3() {
			ahead, err = newReadAhead(p.ctx, options.S3, &p.group)
			err = explain(source.Name, err)
		}
		if err != nil {
			_ = p.handOut(u, ahead) // It fails only if the pass has ended.
			return err
		}
		next := unitSource{Source: source}
		if !options.IgnoreFolderKeys {
			next.folders = addFolderKeys(nil, source.below())
		}
		if source.onS3() {
			next.object = ahead.open(source)
		}
		if !u.takes(next, options.ChunkSize) {
			if err := p.handOut(u, ahead); err != nil {
				return err
			}
			u = newUnit(u.first + len(u.sources))
		}
		u.sources, u.length = append(u.sources, next), u.length+source.Length()
	}
	return p.handOut(u, ahead)
}

func (p *pass) handOut(u *unit, ahead *readAhead) error {
	if len(u.sources) == 0 {
		return nil
	}
	if err := p.room.Acquire(p.ctx, int64(len(u.sources))); err != nil {
		return err
	}
	if len(p.workers) < p.reader.options.Workers {
		w := &worker{pass: p, options: &p.reader.options}
		p.workers = append(p.workers, w)
		p.group.Go(w.serve)
	}
	p.toTake <- u
	p.toRead <- u
	for _, source := range u.sources {
		if source.object != nil {
			if err := ahead.request(source.object); err != nil {
				return err
			}
		}
	}
	return nil
}

// next swaps the next chunk into c.
func (p *pass) next(c *Chunk) error {
	for p.ctx.Err() == nil {
		if p.current == nil {
			select {
			case p.current = <-p.toTake:
			case <-p.ctx.Done():
				return p.ctx.Err()
			}
		}
		if p.current == nil {
			return io.EOF
		}
		chunk, err := p.current.take(p.ctx)
		if chunk != nil {
			*c, *chunk = *chunk, *c
			p.recycle(chunk)
			return nil
		}
		if err == nil {
			err = p.endUnit()
		}
		if err != nil {
			return err
		}
	}
	return p.ctx.Err()
}

// take returns nil after the last chunk.
func (u *unit) take(ctx context.Context) (*Chunk, error) {
	for {
		wanted := u.wanted
		if len(u.chunks) > 0 {
			wanted = nil
		}
		select {
		case chunk, more := <-u.chunks:
			if !more {
				return nil, u.err
			}
			return chunk, nil
		case wanted <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// endUnit leaves with the list what the unit has found out, and frees its worker.
func (p *pass) endUnit() error {
	u, list := p.current, p.reader.sources
	p.current = nil
	close(u.taken)
	p.room.Release(int64(len(u.sources)))
	list.skipped.merge(u.skipped)
	digests := make([]byte, 0, len(u.digests)*len(Digest{}))
	for _, digest := range u.digests {
		digests = append(digests, digest[:]...)
	}
	_, err := list.digests.Write(digests)
	return err
}

func (p *pass) recycle(c *Chunk) {
	if c.Data == nil || cap(c.Data) > keptStore {
		return
	}
	select {
	case p.spare <- c:
	default:
	}
}

func (p *pass) newChunk() *Chunk {
	select {
	case c := <-p.spare:
		return c
	default:
		return new(Chunk)
	}
}

// stop returns when nothing reads any more.
func (p *pass) stop() {
	p.cancel()
	p.group.Wait()
	for _, w := range p.workers {
		for _, d := range w.decoders {
			d.close()
		}
	}
}
