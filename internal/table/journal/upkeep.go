package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

// discardGrace is how long Discard goes on after an interrupt.
const discardGrace = 3 * time.Second

// Segments returns, in order, the keys of the objects that the root names. Those that were lately replaced are among them.
func (j *Journal) Segments() []string {
	var keys []string
	for _, s := range slices.Concat(j.root.EntrySegments, j.root.InputSegments, j.root.DeleteSegments) {
		keys = append(keys, Folder+s.Name)
	}
	for _, name := range j.root.Replaced {
		keys = append(keys, Folder+name)
	}
	slices.Sort(keys)
	return keys
}

// Discard removes the segments that Add wrote for this journal, whose commit has certainly not landed.
func (j *Journal) Discard(ctx context.Context) {
	if len(j.written) == 0 {
		return
	}
	ctx, cancel := store.Outlive(ctx, discardGrace)
	defer cancel()
	objects := make([]store.Object, len(j.written))
	for i, name := range j.written {
		objects[i].Key = Folder + name
	}
	_ = j.objects.Delete(ctx, objects...) // a later CleanUp removes what is left
}

// CleanUp removes the segments that nothing needs, once this journal's commit has landed.
// It sends no request unless Add wrote a segment.
func (j *Journal) CleanUp(ctx context.Context) error {
	if len(j.written) == 0 {
		return nil
	}
	return j.removeUnused(ctx, j.root.Newest)
}

// isUnused is true of a segment that no root from this one on can name. It was written for
// a number that is now taken, so if this root does not name it, no commit that is still to land does.
func (j *Journal) isUnused(key string, taken int64) bool {
	number, isSegment := numberOf(key)
	return isSegment && number <= taken && !slices.Contains(j.Segments(), key)
}

func (j *Journal) removeUnused(ctx context.Context, taken int64) error {
	var unused []store.Object
	for object, err := range j.objects.List(ctx, store.ListOptions{Prefix: Folder}) {
		if err != nil {
			return err
		}
		if j.isUnused(object.Key, taken) {
			unused = append(unused, store.Object{Key: object.Key})
		}
	}
	return j.objects.Delete(ctx, unused...)
}

// Sweep removes the segments that nothing needs, and those that dead runs left half written.
// The journal's commit must have landed.
func (j *Journal) Sweep(ctx context.Context) error { return j.SweepUpTo(ctx, j.root.Newest) }

// SweepUpTo is Sweep for a format which knows that no other commit can land under a number up to taken.
func (j *Journal) SweepUpTo(ctx context.Context, taken int64) error {
	if taken == 0 {
		return nil
	}
	for upload, err := range j.objects.Uploads(ctx, Folder) {
		if errors.Is(err, store.ErrRefused) {
			break // the bucket's lifecycle rule is left to remove them
		}
		if err == nil && j.isUnused(upload.Key, taken) {
			err = j.objects.Abort(ctx, upload)
		}
		if err != nil {
			return err
		}
	}
	return j.removeUnused(ctx, taken)
}

// Salvage reads the whole journal, and returns it without the parts that are missing or damaged,
// which it lists. If inputs are among them, the table has unrecorded rows from then on.
func (j *Journal) Salvage(ctx context.Context) (_ *Journal, lost []string, _ error) {
	keepSound := func(segments []segment) (sound []segment, _ error) {
		for _, s := range segments {
			switch err := j.eachItem(ctx, s, func([]byte) (bool, error) { return true, nil }); {
			case errors.Is(err, site.ErrDamaged):
				lost = append(lost, j.objects.URL(Folder+s.Name))
			case err != nil:
				return nil, err
			default:
				sound = append(sound, s)
			}
		}
		return sound, nil
	}
	inputSegments, err := keepSound(j.root.InputSegments)
	if err != nil {
		return nil, nil, err
	}
	next := j.derive()
	for _, err := range j.merge(ctx, nil, nil, func(int64) bool { return false }) {
		if err != nil {
			next.root.Inputs, lost = inline{}, append(lost, j.where)
		}
	}
	if len(lost) > 0 {
		next = next.WithUnrecorded()
	}
	next.root.InputSegments = inputSegments
	if next.root.EntrySegments, err = keepSound(j.root.EntrySegments); err != nil {
		return nil, nil, err
	}
	if next.root.DeleteSegments, err = keepSound(j.root.DeleteSegments); err != nil {
		return nil, nil, err
	}
	return next, lost, nil
}
