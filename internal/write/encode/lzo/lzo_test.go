package lzo

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	judge "github.com/anchore/go-lzo"
)

func roundTrip(t *testing.T, name string, src []byte) (size int) {
	t.Helper()
	const prefix = "kept"
	out := Compress([]byte(prefix), src)
	block, ok := bytes.CutPrefix(out, []byte(prefix))
	if !ok {
		t.Fatalf("%s: the bytes already in dst changed", name)
	}
	got := make([]byte, len(src))
	n, err := judge.Decompress(block, got)
	if err != nil || !bytes.Equal(got[:n], src) {
		t.Fatalf("%s: %d bytes came back as %d other bytes, error %v", name, len(src), n, err)
	}
	return len(block)
}

func noise(rng *rand.Rand, n, alphabet int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.IntN(alphabet))
	}
	return b
}

func TestEveryLiteralAndRunLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for n := range 800 {
		literals := noise(rng, n, 256)
		roundTrip(t, fmt.Sprint("literals ", n), literals)
		roundTrip(t, fmt.Sprint("run ", n), make([]byte, n))
		roundTrip(t, fmt.Sprint("literals after a run ", n), append(make([]byte, 20), literals...))
	}
}

func TestCopiesAtTheEdgesOfEachForm(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, edge := range []int{nearDistance, middleDistance, 2 * middleDistance, farDistance, 1 << 16} {
		for distance := edge - 2; distance <= edge+2; distance++ {
			for _, length := range []int{4, 8, 9, 10, 33, 34, 264, 265, 288, 289, 600} {
				phrase := noise(rng, length, 256)
				src := append(bytes.Clone(phrase), make([]byte, distance-length)...)
				src = append(append(src, phrase...), noise(rng, rng.IntN(6), 256)...)
				size := roundTrip(t, fmt.Sprintf("distance %d, length %d", distance, length), src)
				if length == 600 && distance <= farDistance && size >= 2*length {
					t.Errorf("distance %d: %d bytes, so the phrase was not copied", distance, size)
				}
			}
		}
	}
}

func TestRandomMixtures(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 3))
		src := noise(rng, 1, 256)
		for size := 1 << rng.IntN(19); len(src) < size; {
			src = append(src, noise(rng, rng.IntN(1<<rng.IntN(10)), 2<<rng.IntN(8))...)
			from := len(src) - 1 - rng.IntN(min(len(src), 1<<rng.IntN(18)))
			for i := range rng.IntN(1 << rng.IntN(11)) {
				src = append(src, src[from+i])
			}
		}
		roundTrip(t, fmt.Sprint("seed ", seed), src)
	}
}

func BenchmarkCompress(b *testing.B) {
	rng := rand.New(rand.NewPCG(4, 4))
	var src, dst []byte
	for len(src) < 256<<10 {
		src = fmt.Appendf(src, "order %d shipped to depot %d;", rng.IntN(1e6), rng.IntN(40))
	}
	b.SetBytes(int64(len(src)))
	for b.Loop() {
		dst = Compress(dst[:0], src)
	}
	b.ReportMetric(float64(len(dst))/float64(len(src)), "ratio")
}
