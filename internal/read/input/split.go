package input

import (
	"context"
	"fmt"
	"io"

	"github.com/athenaload/athenaload/internal/fault"
)

// minRange is the smallest part of a source that is worth a shard of its own.
const minRange = 1 << 20

// Split cuts sources into n shards of like size that, in turn, hold the same records in the same
// order, and passes each on. A shard is empty if there is too little to share. Only plain
// line-delimited sources are cut, and only those at a shard's edge are looked into.
func Split(ctx context.Context, sources *List, n int, options Options, emit func(shard int, sources []Source) error) error {
	if n < 1 {
		return fault.Config("--shards must be at least 1")
	}
	charset, err := findCharset(options.Encoding)
	if err != nil {
		return err
	}
	decoder := &decoder{charset: charset}

	var taken []Source
	left := sources.Length()
	shard, room := 0, left/int64(n)
	add := func(source Source) {
		taken = append(taken, source)
		room -= source.Length()
		left -= source.Length()
	}
	advance := func() error {
		err := emit(shard, taken)
		shard, taken = shard+1, nil
		room = left / int64(max(n-shard, 1))
		return err
	}
	for source, err := range sources.All() {
		if err != nil {
			return err
		}
		if !source.IsFile() {
			return fault.Config("%s cannot be shared among shards; give files or s3:// objects", source.Name)
		}
		divisible := false
		if shard < n-1 && source.Length() > room && source.Length() >= 2*minRange && options.Records == "" && !options.Whole {
			if divisible, err = isPlainLines(ctx, source, decoder, options); err != nil {
				return fmt.Errorf("read %s: %w", source.Name, err)
			}
		}
		// Whatever is placed whole goes to the shard that its middle falls in.
		for shard < n-1 && source.Length() > room {
			size := max(room, minRange) / digestBlock * digestBlock
			if divisible && source.Length()-size >= minRange && (room >= minRange || len(taken) == 0) {
				var head Source
				head, source = source.cut(size)
				add(head)
			} else if len(taken) == 0 || source.Length() <= 2*room {
				break
			}
			if err := advance(); err != nil {
				return err
			}
		}
		add(source)
	}
	for shard < n {
		if err := advance(); err != nil {
			return err
		}
	}
	return nil
}

func (s Source) cut(size int64) (head, tail Source) {
	whole := s.owned()
	head, tail = s, s
	head.Range, tail.Range = &Range{whole.Start, whole.Start + size}, &Range{whole.Start + size, whole.End}
	return head, tail
}

func isPlainLines(ctx context.Context, source Source, decoder *decoder, options Options) (bool, error) {
	if source.Range != nil {
		return true, nil
	}
	var stored io.Reader
	if source.onS3() {
		client, err := connect(options.S3)
		if err != nil {
			return false, err
		}
		stored = &object{ctx: ctx, client: client, source: source}
	} else {
		file, err := openFile(source)
		if err != nil {
			return false, err
		}
		defer func() { _ = file.Close() }() // It was only read.
		stored = file
	}
	t := decoder.stored.reset(stored)
	head, err := t.peek(magicWindow)
	if err != nil || codecOf(head) != "" || isZip(head) || isTar(head) {
		return false, err
	}
	t, err = decoder.decode(t, head, source.Name)
	if err != nil || decoder.converted {
		return false, err
	}
	found, err := findForm(source.Name, t, &options)
	return found == byLine, err
}
