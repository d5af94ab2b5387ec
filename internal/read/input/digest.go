package input

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// digestBlock is part of the stored format: tables keep digests for ever.
const digestBlock = 64 << 10

// Digest stands for stored bytes. It is the sum of the XXH3-128 hashes of their blocks, each
// seeded with its index, so the digests of a file's ranges add up to that of the file.
// It is zero for no bytes, and for bytes whose digest is not known.
type Digest [16]byte

// Plus returns the digest of two ranges together.
func (d Digest) Plus(other Digest) (sum Digest) {
	order := binary.BigEndian
	low, carry := bits.Add64(order.Uint64(d[8:]), order.Uint64(other[8:]), 0)
	high, _ := bits.Add64(order.Uint64(d[:8]), order.Uint64(other[:8]), carry)
	order.PutUint64(sum[:8], high)
	order.PutUint64(sum[8:], low)
	return sum
}

// digester takes the digest of the bytes that a source owns, as they pass.
type digester struct {
	from io.Reader
	// before and left count the bytes still to come ahead of the source's own, and of its own.
	before, left int64
	block        uint64
	partial      []byte
	sum          Digest
}

// start begins on a source's span. A range that is not whole blocks, as earlier releases planned them, gets no digest.
func (d *digester) start(from io.Reader, source Source) io.Reader {
	owned := source.owned()
	*d = digester{from: from, partial: d.partial[:0]}
	if source.IsFile() && owned.Start%digestBlock == 0 && (owned.End%digestBlock == 0 || owned.End == source.Size) {
		d.before, d.left, d.block = owned.Start-source.span().Start, source.Length(), uint64(owned.Start/digestBlock)
	}
	return d
}

func (d *digester) Read(p []byte) (int, error) {
	n, err := d.from.Read(p)
	skipped := min(d.before, int64(n))
	d.before -= skipped
	for data := p[skipped:n]; len(data) > 0 && d.left > 0; {
		size := int(min(int64(len(data)), int64(digestBlock-len(d.partial)), d.left))
		block := data[:size]
		data, d.left = data[size:], d.left-int64(size)
		if size < digestBlock {
			d.partial = append(d.partial, block...)
			block = d.partial
		}
		if len(block) == digestBlock || d.left == 0 {
			d.sum = d.sum.Plus(xxh3.Hash128Seed(block, d.block).Bytes())
			d.block, d.partial = d.block+1, d.partial[:0]
		}
	}
	return n, err
}

// finish reads whatever of the source nobody has asked for.
func (d *digester) finish(ctx context.Context) (Digest, error) {
	if d.left == 0 {
		return d.sum, nil
	}
	_, err := io.CopyN(io.Discard, cancellable{ctx, d}, d.before+d.left)
	return d.sum, err
}

// Digests reads files and objects only to take their digests.
func Digests(ctx context.Context, files []Source, options Options) ([]Digest, error) {
	list := ListOf(files...)
	options.onlyDigests = true
	r, err := NewReader(ctx, list, options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }() // They were only read.
	if err := r.Next(new(Chunk)); !errors.Is(err, io.EOF) {
		return nil, err
	}
	var digests []Digest
	err = list.EachDigest(func(_ Source, digest Digest) error {
		digests = append(digests, digest)
		return nil
	})
	return digests, err
}
