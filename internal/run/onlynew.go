package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/words"
)

var errChangedInput = errors.New("a file has changed since it was loaded")

// readiness says whether a local file that is new, or has changed, may be taken yet. modTime is in Unix nanoseconds.
type readiness func(path string, size, modTime int64) bool

func isOlder(source input.Source, since time.Time) bool {
	return source.IsFile() && source.ModTime != 0 && time.Unix(0, source.ModTime).Before(since)
}

// selection is what the choice of a load's files adds to its commit. It must be closed.
type selection struct {
	// newest is the journal's entry that the files were found to be new after. It is nil without OnlyNew.
	newest *int64
	// since is for the table to remember.
	since time.Time
	// notes starts with the new stamps of files that were delivered again.
	notes *inputNotes
}

// selectSources leaves in the list what the table lacks, if the settings ask for that.
func (s *Session) selectSources(ctx context.Context, in *sources, journal target.Journal, ready readiness, report *Report) (selection, error) {
	chosen := selection{notes: s.newInputNotes()}
	if !s.settings.OnlyNew {
		return chosen, nil
	}
	chosen.newest = new(journal.Newest())
	unrecorded, remembered, err := journal.Unrecorded(ctx)
	since := s.settings.Since
	switch {
	case err != nil:
		return chosen, err
	case !unrecorded:
	case remembered.IsZero() && since.IsZero():
		return chosen, fault.Config("%s.%s has rows whose inputs were never recorded, so --only-new cannot tell which files it has; "+
			"add --since with the time from which files are new, which the table then remembers", s.settings.Database, s.settings.Table)
	case remembered.IsZero():
		chosen.since = since
	case since.Before(remembered):
		if !since.IsZero() {
			report.warn(fmt.Sprintf("--since: files from before %s stay out, as the table may have them without a record; to load one, name it in a load without --only-new",
				remembered.UTC().Format(time.RFC3339)))
		}
		since = remembered
	}
	sel := selector{session: s, since: since, ready: ready, restamped: chosen.notes, taken: input.NewListBuilder(s.process.TempDir, s.listMemory())}
	defer func() { _ = sel.taken.Close() }() // It holds only a temporary file.
	if err := sel.sift(ctx, in, journal); err != nil {
		return chosen, err
	}
	report.SkippedInputs = sel.skipped
	if sel.changed > 0 && s.settings.OnChanged == skipChanged {
		report.warn("--on-changed skip: left out " + sel.describeChanged())
	} else if sel.changed > 0 && s.settings.OnChanged != loadChanged {
		return chosen, fault.Mark(errChangedInput, fmt.Errorf("found %s; nothing was loaded: "+
			"add --on-changed skip to leave such files out, or --on-changed load to load all their rows again", sel.describeChanged()))
	}
	return chosen, in.setList(ctx, sel.taken, report)
}

// rememberSince commits the time from which files are new, when there are no rows to commit it with.
// Without it the next load, which need not repeat --since, would be refused again.
func (s *Session) rememberSince(ctx context.Context, to destination, table target.Table, chosen selection) error {
	definition := table.State().Definition
	if chosen.since.IsZero() || definition == nil || s.settings.readOnly() {
		return nil
	}
	table, err := to.openForNoRows(ctx)
	if err != nil {
		return err
	}
	change := to.request.Change()
	change.Notes.Since = chosen.since
	return commitNoRows(ctx, table, *definition, change)
}

// selector compares the files that were found with those that a table has.
type selector struct {
	session *Session
	since   time.Time
	ready   readiness

	taken     *input.ListBuilder
	restamped *inputNotes
	// doubtful holds the files that only their digests can tell about, until there are enough to read together.
	doubtful         []doubtfulFile
	skipped, changed int
	firstChanged     string
}

type doubtfulFile struct {
	input.Found
	// records are the table's of that path.
	records []target.Input
}

func (sel *selector) sift(ctx context.Context, in *sources, journal target.Journal) error {
	recorded := newRecordedInputs(journal.Inputs(ctx, 0))
	defer recorded.close()
	for found, err := range in.finder.All(ctx) {
		switch {
		case err != nil:
			return err
		case !found.IsFile():
			return notAFile(found.Name)
		case in.own.isRejects(found.Source) && (found.Named || !sel.session.holdsOnlyRejects(ctx)):
			return fault.Config("--rejects %s is also an input; name another file", sel.session.settings.Rejects)
		case !found.Named && in.own.has(found.Source):
			continue
		}
		records, err := recorded.of(found.Key())
		if err == nil {
			err = sel.judge(ctx, found, records)
		}
		if err != nil {
			return err
		}
	}
	if err := recorded.finish(); err != nil {
		return err
	}
	return sel.compareDigests(ctx)
}

// judge takes a file, skips it, or leaves it for its digest to decide.
func (sel *selector) judge(ctx context.Context, found input.Found, records []target.Input) error {
	const digestsAtOnce = 1024
	if len(records) > 1 && sel.session.settings.IfExists.Merges() {
		// The rows of a file's later bytes have replaced those of its earlier ones.
		records = records[:1]
	}
	sameSize := func(r target.Input) bool { return r.Size == found.Size }
	sameStamp := func(r target.Input) bool { return sameSize(r) && r.Stamp == found.Stamp() }
	switch {
	case isOlder(found.Source, sel.since) || slices.ContainsFunc(records, sameStamp) || !sel.isReady(found):
		sel.skipped++
		return nil
	case len(records) == 0:
		return sel.taken.Add(found)
	case !slices.ContainsFunc(records, sameSize):
		return sel.onChanged(found, records)
	}
	sel.doubtful = append(sel.doubtful, doubtfulFile{found, slices.Clone(records)})
	if len(sel.doubtful) < digestsAtOnce {
		return nil
	}
	return sel.compareDigests(ctx)
}

func (sel *selector) isReady(found input.Found) bool {
	return sel.ready == nil || location.Parse(found.Path).OnS3() || sel.ready(found.Canonical(), found.Size, found.ModTime)
}

func (sel *selector) compareDigests(ctx context.Context) error {
	files := make([]input.Source, len(sel.doubtful))
	for i, file := range sel.doubtful {
		files[i] = file.Source
	}
	digests, err := input.Digests(ctx, files, sel.session.inputOptions(ctx))
	for i := 0; err == nil && i < len(files); i++ {
		file, now := sel.doubtful[i], recordOf(files[i], digests[i])
		if same := slices.IndexFunc(file.records, func(r target.Input) bool { return r.Size == now.Size && r.Digest == now.Digest }); same >= 0 {
			now.Entry = file.records[same].Entry
			sel.skipped++
			err = sel.restamped.add(now)
		} else {
			err = sel.onChanged(file.Found, file.records)
		}
	}
	sel.doubtful = sel.doubtful[:0]
	return err
}

func (sel *selector) onChanged(found input.Found, records []target.Input) error {
	// A file that was empty has put no row in the table: a writer had only begun it.
	wasEmpty := !slices.ContainsFunc(records, func(r target.Input) bool { return r.Size > 0 })
	if wasEmpty || sel.session.settings.OnChanged == loadChanged {
		return sel.taken.Add(found)
	}
	if sel.changed == 0 {
		sel.firstChanged = found.Name
	}
	sel.skipped, sel.changed = sel.skipped+1, sel.changed+1
	return nil
}

func (sel *selector) describeChanged() string {
	text := sel.firstChanged + ", which has changed since it was loaded"
	if sel.changed > 1 {
		text += ", and " + words.Plural(sel.changed-1, "more such file")
	}
	return text
}

// checkRepeatedID refuses to call a load done, for its id, while its inputs have files that the table lacks.
func (s *Session) checkRepeatedID(ctx context.Context, in *sources, history target.Journal, ready readiness, report *Report) error {
	if s.settings.OnlyNew {
		chosen, err := s.selectSources(ctx, in, history, ready, report)
		chosen.notes.close()
		if err != nil || in.list.Len() == 0 {
			return err
		}
		return fault.Config("the table already has the load %q, but --only-new finds %s; give each run a --load-id of its own, "+
			"or in athenaload load none, since --only-new alone loads each file once", s.settings.LoadID, words.Plural(in.list.Len(), "new file"))
	}
	if !in.scanned {
		return nil
	}
	// Most repeats have nothing more, which shows without a walk through the history.
	first, _, err := s.findUnloaded(ctx, in, history, 0)
	if err != nil || first == "" {
		return err
	}
	for entry, err := range history.Entries(ctx) {
		if err != nil {
			return err
		}
		if entry.LoadID != s.settings.LoadID || entry.Undone || entry.Mode == target.Undo {
			continue
		}
		if entry.Number == 0 || entry.Inputs == 0 {
			return nil // Nothing says which files it had.
		}
		first, count, err := s.findUnloaded(ctx, in, history, 0, entry.Number)
		if errors.Is(err, journal.ErrForgotten) {
			return nil // An overwrite has replaced that load.
		}
		if err != nil || count == 0 {
			return err
		}
		return fault.Config("the table already has the load %q, but its inputs now hold %s, such as %s; "+
			"to load what the table lacks, use --if-exists append --only-new in place of --load-id", s.settings.LoadID, words.Plural(count, "more file"), first)
	}
	return nil
}

// findUnloaded counts the files of folders, prefixes and globs that are among the inputs of none of the entries.
func (s *Session) findUnloaded(ctx context.Context, in *sources, journal target.Journal, entries ...int64) (first string, count int, _ error) {
	var recorded []*recordedInputs
	for _, entry := range entries {
		inputs := newRecordedInputs(journal.Inputs(ctx, entry))
		defer inputs.close()
		recorded = append(recorded, inputs)
	}
	for found, err := range in.finder.All(ctx) {
		if err != nil {
			return "", 0, err
		}
		accountedFor := found.Named || isOlder(found.Source, s.settings.Since) || in.own.has(found.Source)
		for i := 0; !accountedFor && i < len(recorded); i++ {
			records, err := recorded[i].of(found.Key())
			if err != nil {
				return "", 0, err
			}
			accountedFor = len(records) > 0
		}
		if !accountedFor {
			first, count = cmp.Or(first, found.Name), count+1
		}
	}
	return first, count, nil
}

// checkStillNew makes early the check that a commit makes of the inputs.
func (chosen selection) checkStillNew(ctx context.Context, to destination) error {
	to.request.ReadOnly = true
	table, err := to.format.Open(ctx, to.request)
	if err != nil || table.State().Journal.Newest() == *chosen.newest {
		return err
	}
	recorded := newRecordedInputs(table.State().Journal.Inputs(ctx, 0))
	defer recorded.close()
	for own, err := range chosen.notes.inputs(ctx) {
		if err != nil {
			return err
		}
		records, err := recorded.of(own.Path)
		if err != nil {
			return err
		}
		if own.Entry == 0 && slices.ContainsFunc(records, func(r target.Input) bool { return r.Entry > *chosen.newest }) {
			return fault.Mark(fault.ErrConflict, target.ErrInputsTaken)
		}
	}
	return nil
}
