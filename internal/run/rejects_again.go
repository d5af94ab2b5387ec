package run

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// deliveredRejects counts, by their hashes, the bad records that the earlier runs of a load gave to OnReject.
type deliveredRejects map[xxh3.Uint128]int

func hashOf(bad *RecordError) xxh3.Uint128 {
	return xxh3.Hash128(fmt.Appendf(nil, "%q %d %s%s", bad.Input, bad.Line, bad.Text, bad.Row))
}

// add notes the bad records of a run.
func (d deliveredRejects) add(bad *rejects) error {
	seen := deliveredRejects{}
	return bad.each(func(record *RecordError) error {
		hash := hashOf(record)
		seen[hash]++
		d[hash] = max(d[hash], seen[hash])
		return nil
	})
}

// onlyOthers returns the callback of one run.
func (d deliveredRejects) onlyOthers(onReject func(*RecordError) error) func(*RecordError) error {
	if len(d) == 0 {
		return onReject
	}
	seen := deliveredRejects{}
	return func(record *RecordError) error {
		if hash := hashOf(record); seen[hash] < d[hash] {
			seen[hash]++
			return nil
		}
		return onReject(record)
	}
}

// withdrawRejects takes back the rejects file of a run that lost a race, also from the name that
// a racing load has moved it to since the time given. If keep is set, the records are only renamed:
// a load of the same files may have written the very same bytes there, and then they are its only copy.
func (s *Session) withdrawRejects(ctx context.Context, request target.Request, bad *rejects, since time.Time, keep bool) (warnings []string, _ error) {
	lines, err := bad.lines()
	if err != nil || s.settings.Rejects == "" || bad.file.Size() == 0 {
		return nil, err
	}
	own, err := checksum(lines)
	if err != nil {
		return nil, err
	}
	objects, key, err := s.rejectsFolder(ctx, request)
	if err != nil {
		return nil, err
	}
	var candidates []string
	for object, err := range objects.List(ctx, store.ListOptions{Prefix: key + "."}) {
		if err != nil {
			break // Listing is a permission that the rejects file does not need.
		}
		moved, err := time.Parse(stampLayout, strings.TrimPrefix(object.Key, key+"."))
		if err == nil && !moved.Before(since.Truncate(time.Millisecond)) {
			candidates = append([]string{object.Key}, candidates...)
		}
	}
	for _, candidate := range append(candidates, key) {
		found, err := checksumOfObject(ctx, objects, candidate)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if !bytes.Equal(found, own) {
			continue
		}
		if keep {
			aside := key + "." + time.Now().UTC().Format(stampLayout) + ".withdrawn"
			if err := store.Copy(ctx, objects, candidate, aside); err != nil {
				return nil, err
			}
			warnings = []string{"--rejects: another load took some of the same files; the bad records of the try that lost are in " + objects.URL(aside)}
		}
		return warnings, store.Write(ctx, objects, candidate, strings.NewReader(""))
	}
	return nil, nil
}

func checksumOfObject(ctx context.Context, objects store.Store, key string) ([]byte, error) {
	contents, err := objects.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	return checksum(contents)
}

func checksum(contents io.Reader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, contents)
	return sum.Sum(nil), err
}
