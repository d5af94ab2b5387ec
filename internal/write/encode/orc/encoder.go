// Package orc writes ORC files, version 0.12, from column batches.
//
// Each call of Encode makes one stripe. Every node of the type tree is a column
// of its own, encoded without reference to the others, so columns run in parallel.
package orc

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scritchley/orc/proto"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/datafile"
	"github.com/athenaload/athenaload/internal/write/encode/codec"
)

const (
	// rowGroupRows is the distance between entries of the row index.
	rowGroupRows = 10_000
	// bytesPerWorker is the least input that pays for another goroutine.
	bytesPerWorker = 128 << 10
)

var compressionKinds = map[codec.Kind]proto.CompressionKind{
	codec.None:   proto.CompressionKind_NONE,
	codec.Snappy: proto.CompressionKind_SNAPPY,
	codec.Zlib:   proto.CompressionKind_ZLIB,
	codec.LZO:    proto.CompressionKind_LZO,
	codec.Zstd:   proto.CompressionKind_ZSTD,
}

type encoder struct {
	codec   *codec.Codec
	iceberg bool
	// nodes is the type tree in pre-order, so an index is an ORC column id.
	nodes []node
	// sharedFooter is the part of the file footer that every file has in common.
	sharedFooter []byte

	// chunkSize and rowGroupRows are fields so that tests can cross many
	// boundaries with little data.
	chunkSize    int
	rowGroupRows int

	blocks  pool[block]
	stripes pool[stripe]
	workers pool[worker]
	buffers pool[bufio.Writer]
}

// New returns an encoder of ORC files that are compressed with c.
func New(c *codec.Codec, options datafile.Options) (datafile.Encoder, error) {
	if _, ok := compressionKinds[c.Kind()]; !ok {
		return nil, fmt.Errorf("ORC files cannot be compressed with %s", c.Kind())
	}
	nodes, err := flatten(options.Fields)
	if err != nil {
		return nil, err
	}
	footer, err := sharedFooter(nodes, options.Iceberg)
	if err != nil {
		return nil, err
	}
	return &encoder{
		codec: c, iceberg: options.Iceberg, nodes: nodes, sharedFooter: footer,
		chunkSize: chunkSize, rowGroupRows: rowGroupRows,
	}, nil
}

// Encode implements datafile.Encoder.
func (e *encoder) Encode(batches []*column.Batch, workers int) (datafile.Group, error) {
	for _, b := range batches {
		if got, want := len(b.Columns), len(e.nodes[0].children); got != want {
			return nil, fmt.Errorf("a batch has %d columns and the ORC file %d", got, want)
		}
	}
	s := e.stripes.get()
	s.plan(e, batches)
	defer s.forgetBatches()
	if s.rows == 0 {
		return &group{encoder: e, stripe: s}, nil
	}

	order, weight := s.largestFirst(e.nodes)
	crew := make([]*worker, max(1, min(workers, len(order), weight/bytesPerWorker)))
	var next atomic.Int64
	work := func(i int) {
		for n := int(next.Add(1)); n <= len(order); n = int(next.Add(1)) {
			crew[i].encodeColumn(s, order[n-1])
		}
	}
	for i := range crew {
		crew[i] = e.workers.get().hire(e)
	}
	var others sync.WaitGroup
	for i := 1; i < len(crew); i++ {
		others.Go(func() { work(i) })
	}
	work(0)
	others.Wait()

	crew[0].encodeStripeFooter(s)
	crew[0].message = crew[0].message[:0].stripeStatistics(e.nodes, s)
	// The file's own statistics are merged from its stripes', so they are no longer than those together.
	metadata := e.stored(2*len(crew[0].message) + stripeEntryBytes)
	for _, w := range crew {
		s.blocks = w.out.handOver(s.blocks)
		e.workers.put(w)
	}
	return &group{encoder: e, stripe: s, size: int64(s.indexBytes + s.dataBytes + s.footer.size), metadata: metadata}, nil
}

// largestFirst orders the columns so that no worker is left with a long one at
// the end. It also returns about how many bytes of input they hold.
func (s *stripe) largestFirst(nodes []node) (order []int, total int) {
	var weigh func(id int, v *column.Vector)
	weigh = func(id int, v *column.Vector) {
		weight := len(v.Bytes) + 8*(len(v.Valid)+len(v.Words)+len(v.Ends))
		s.columns[id].weight += weight
		total += weight
		if v.Count > 0 {
			for i, child := range nodes[id].children {
				weigh(child, &v.Children[i])
			}
		}
	}
	for i := range s.roots {
		weigh(0, &s.roots[i])
	}
	s.order = s.order[:0]
	for id := range nodes {
		s.order = append(s.order, id)
	}
	if total > bytesPerWorker {
		slices.SortFunc(s.order, func(a, b int) int { return cmp.Compare(s.columns[b].weight, s.columns[a].weight) })
	}
	return s.order, total
}

// group lends out a pooled stripe, until a file takes it.
type group struct {
	encoder        *encoder
	stripe         *stripe
	size, metadata int64
}

// Size implements datafile.Group.
func (g *group) Size() int64 { return g.size }

// Metadata implements datafile.Group.
func (g *group) Metadata() int64 { return g.metadata }

// pool is a typed sync.Pool whose new items are zero.
type pool[T any] struct{ idle sync.Pool }

func (p *pool[T]) get() *T {
	if item, ok := p.idle.Get().(*T); ok {
		return item
	}
	return new(T)
}

func (p *pool[T]) put(item *T) { p.idle.Put(item) }
