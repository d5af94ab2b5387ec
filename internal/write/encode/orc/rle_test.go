package orc

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	judge "github.com/scritchley/orc"

	"github.com/athenaload/athenaload/internal/dev/columntest"
)

// stretch returns values of one shape: constant, stepping, drifting one way, or scattered.
func stretch(r *rand.Rand) []int64 {
	values := make([]int64, 1+r.IntN(1<<r.IntN(12)))
	starts := []int64{0, int64(r.Uint64()) >> r.IntN(64), -1 << r.IntN(64), 1<<r.IntN(63) - 1, math.MaxInt64}
	v, step := starts[r.IntN(len(starts))], int64(r.Uint64())>>r.IntN(64)
	shape, noiseBits := r.IntN(5), 1+r.IntN(64)
	for i := range values {
		noise := int64(r.Uint64() >> (64 - noiseBits))
		values[i] = v
		switch shape {
		case 0:
			v += step
		case 1:
			v += noise
		case 2:
			v -= noise
		case 3:
			values[i] += noise
		}
	}
	return values
}

func TestIntegerRuns(t *testing.T) {
	kinds := map[byte]int{}
	for seed := range 3000 {
		r := columntest.Rand(seed)
		signed := seed%2 == 0
		var want []int64
		for range 1 + r.IntN(3) {
			want = append(want, stretch(r)...)
		}
		if !signed {
			for i := range want {
				want[i] &= math.MaxInt64
			}
		}
		var encoded []byte
		for rest := want; len(rest) > 0; {
			start := len(encoded)
			var taken int
			encoded, taken = appendIntegerRun(encoded, rest, signed)
			kinds[encoded[start]>>6]++
			rest = rest[taken:]
		}
		var got []int64
		reader := judge.NewRunLengthIntegerReaderV2(bytes.NewReader(encoded), signed, false)
		for reader.Next() {
			got = append(got, reader.Int())
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: %d values came back as %d others (%v)", seed, len(want), len(got), reader.Err())
		}
	}
	if len(kinds) != 4 {
		t.Errorf("runs by kind: %v, want all four", kinds)
	}
}

func TestIntegerRunsAreCompact(t *testing.T) {
	for name, c := range map[string]struct {
		value func(i int64) int64
		most  int
	}{
		"constant":     {func(int64) int64 { return 1e12 }, 10},
		"sequence":     {func(i int64) int64 { return 1e12 + i }, 10},
		"rising":       {func(i int64) int64 { return 1e12 + 10*i + i%5 }, maxRun/2 + 10},
		"narrow range": {func(i int64) int64 { return 1e12 + i*77%200 }, maxRun + 12},
	} {
		values := make([]int64, maxRun)
		for i := range values {
			values[i] = c.value(int64(i))
		}
		if run, taken := appendIntegerRun(nil, values, true); taken != maxRun || len(run) > c.most {
			t.Errorf("%s: %d values took %d bytes, want %d in at most %d", name, taken, len(run), maxRun, c.most)
		}
	}
}

func TestByteRuns(t *testing.T) {
	for seed := range 500 {
		r := columntest.Rand(seed)
		var want, got []byte
		for range 1 + r.IntN(300) {
			want = append(want, bytes.Repeat([]byte{byte(r.Uint32())}, 1+r.IntN(1<<r.IntN(1+seed%10)))...)
		}
		for reader := judge.NewRunLengthByteReader(bytes.NewReader(appendByteRuns(nil, want))); reader.Next(); {
			got = append(got, reader.Byte())
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d: got %x, want %x", seed, got, want)
		}
	}
}
