package input

import (
	"context"
	"fmt"
	"io"

	"github.com/athenaload/athenaload/internal/fault"
)

// minRange is the smallest part of a source that is worth a shard of its own.
const minRange = 1 << 20

// Split cuts sources into n shards of like size that, in turn, hold the same records
// in the same order. A shard is empty if there is too little to share. Only plain
// line-delimited sources are cut, and only those at a shard's edge are looked into.
func Split(ctx context.Context, sources []Source, n int, options Options) ([][]Source, error) {
	if n < 1 {
		return nil, fault.Config("--shards must be at least 1")
	}
	decoder, err := newDecoder(options.Encoding)
	if err != nil {
		return nil, err
	}
	defer decoder.close()
	var left int64
	for _, source := range sources {
		if !source.portable() {
			return nil, fault.Config("%s cannot be shared among shards; give files or s3:// objects", source.Name)
		}
		left += source.Length()
	}

	shards := make([][]Source, n)
	shard, room := 0, left/int64(n)
	add := func(source Source) {
		shards[shard] = append(shards[shard], source)
		room -= source.Length()
		left -= source.Length()
	}
	advance := func() {
		shard++
		room = left / int64(n-shard)
	}
	for _, source := range sources {
		divisible := false
		if shard < n-1 && source.Length() > room && source.Length() >= 2*minRange && options.Records == "" {
			if divisible, err = isPlainLines(ctx, source, decoder, options); err != nil {
				return nil, fmt.Errorf("read %s: %w", source.Name, err)
			}
		}
		// Whatever is placed whole goes to the shard that its middle falls in.
		for shard < n-1 && source.Length() > room {
			size := max(room, minRange)
			if divisible && source.Length()-size >= minRange && (room >= minRange || len(shards[shard]) == 0) {
				var head Source
				head, source = source.cut(size)
				add(head)
			} else if len(shards[shard]) == 0 || source.Length() <= 2*room {
				break
			}
			advance()
		}
		add(source)
	}
	return shards, nil
}

func (s Source) cut(size int64) (head, tail Source) {
	whole := Range{0, s.Size}
	if s.Range != nil {
		whole = *s.Range
	}
	head, tail = s, s
	head.Range, tail.Range = &Range{whole.Start, whole.Start + size}, &Range{whole.Start + size, whole.End}
	return head, tail
}

func isPlainLines(ctx context.Context, source Source, decoder *decoder, options Options) (bool, error) {
	if source.Range != nil {
		return true, nil
	}
	var stored io.ReadCloser
	if source.onS3() {
		client, err := connect(options.S3)
		if err != nil {
			return false, err
		}
		stored = &object{ctx: ctx, client: client, source: source}
	} else {
		var err error
		if stored, err = openFile(source); err != nil {
			return false, err
		}
	}
	defer func() { _ = stored.Close() }()
	text, err := decoder.open(stored, source.Name)
	if err != nil || !decoder.plain {
		return false, err
	}
	return isLineDelimited(text)
}
