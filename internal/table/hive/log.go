package hive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

const (
	lastNumber   = 999_999_999_999
	entrySuffix  = ".ndjson.gz"
	statusSuffix = ".status.json"
)

// numberedName counts down, so that the newest entry is the first that a store
// lists, and puts a thousand in a folder, so that a local one is quick to read.
func numberedName(number int64) string {
	digits := fmt.Sprintf("%012d", lastNumber-number)
	return digits[:9] + "/_" + digits
}

func entryKey(number int64) string { return logFolder + numberedName(number) + entrySuffix }

// head returns the number of the newest entry, or zero. A status that has
// outlived its entry counts too, or the next entry would inherit it.
func (s *tableSite) head(ctx context.Context) (int64, error) {
	// A listing reads a whole local folder of the log, which two looks at single files can spare.
	if last := s.listedHead.Load(); last > 0 && !s.Remote() && s.endsAt(ctx, last) {
		return last, nil
	}
	for object, err := range s.Objects.List(ctx, store.ListOptions{Prefix: logFolder, PageSize: 4}) {
		if err != nil {
			return 0, err
		}
		digits, _, _ := strings.Cut(object.Key[strings.LastIndexByte(object.Key, '_')+1:], ".")
		countdown, err := strconv.ParseInt(digits, 10, 64)
		if number := lastNumber - countdown; err == nil && (object.Key == entryKey(number) || object.Key == statusKey(number)) {
			s.listedHead.Store(number)
			return number, nil
		}
	}
	return 0, nil
}

// endsAt reports whether the log surely has that entry and not the next.
func (s *tableSite) endsAt(ctx context.Context, number int64) bool {
	_, err := s.Objects.Stat(ctx, entryKey(number))
	_, nextErr := s.Objects.Stat(ctx, entryKey(number+1))
	return err == nil && errors.Is(nextErr, store.ErrNotFound)
}

func (s *tableSite) readEntry(ctx context.Context, number int64) (*entry, error) {
	data, _, err := s.Objects.Get(ctx, entryKey(number))
	if err != nil {
		return nil, err
	}
	return decodeEntry(s.Objects.URL(entryKey(number)), data)
}

// eachNumber runs step for the entries from first to last, a few at once, since each may be large.
func (s *tableSite) eachNumber(first, last int64, step func(number int64) error) error {
	return site.Each(min(s.Workers, 8), make([]struct{}, last-first+1), func(i int, _ struct{}) error { return step(first + int64(i)) })
}

var errLostRace = errors.New("another load took the entry's number")

// appendEntry makes the one write that decides. Its error is errLostRace if
// another entry has the number, fault.ErrPending if the outcome is unknown, and
// otherwise means that the entry is not in the log and never will be.
func (s *tableSite) appendEntry(ctx context.Context, e *entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := store.Outlive(ctx, interruptGrace)
	defer cancel()
	err := s.putEntry(ctx, e)
	if err == nil {
		return nil
	}
	// A lost reply looks like a lost race, so the log is read to tell them apart.
	found, readErr := s.readEntry(ctx, e.Number)
	if errors.Is(readErr, store.ErrNotFound) {
		// A local write that has failed, as on a full disk, cannot land later.
		if errors.Is(err, store.ErrRefused) || !s.Remote() {
			return err
		}
		// The write may yet land. An empty entry in its place rules that out.
		filler := s.newCancellation(e.Number, e.Prior, nil)
		if s.putEntry(ctx, filler) == nil {
			return err
		}
		found, readErr = s.readEntry(ctx, e.Number)
		if readErr == nil && found.Run == filler.Run {
			return err
		}
	}
	switch {
	case readErr != nil:
		return pending("the load may be committed: writing its log entry failed", err)
	case found.Run != e.Run:
		return errLostRace
	}
	return nil
}

// appendCancellation bars the runs from deciding, by the entry that follows the head.
func (s *tableSite) appendCancellation(ctx context.Context, head int64, runs []string) error {
	found, err := s.findRoot(ctx, head)
	if err != nil {
		return err
	}
	return s.appendEntry(ctx, s.newCancellation(head+1, found.link(), runs))
}

func (s *tableSite) putEntry(ctx context.Context, e *entry) error {
	data, err := e.encode()
	if err == nil {
		_, err = s.Objects.Put(ctx, entryKey(e.Number), data, store.PutOptions{Condition: site.Replacing("")})
	}
	return err
}

// pending reports a load that is left for recovery to finish. It keeps the cause's
// words but not its kind, since every other kind promises an unchanged table.
func pending(what string, cause error) error {
	return fault.Mark(fault.ErrPending, fmt.Errorf(
		"%s: %s; run `athenaload recover`, or the next load, to finish it", what, cause.Error()))
}

// finishNewestEntry returns the number of the log's newest entry, once that needs no
// more work. It waits for a live publisher, and takes over from a dead one.
func (s *tableSite) finishNewestEntry(ctx context.Context, report *target.Recovery, abandon bool) (int64, error) {
	for awaited := int64(0); ; {
		head, err := s.head(ctx)
		if err != nil || head == awaited {
			return head, err
		}
		done, err := s.isDone(ctx, head)
		if done {
			return head, nil
		}
		if err == nil || errors.Is(err, site.ErrDamaged) {
			err = s.takeOver(ctx, head, report, abandon)
		}
		if err != nil {
			return head, err
		}
		awaited = head
	}
}

// isDone reports whether an entry needs no more work.
func (s *tableSite) isDone(ctx context.Context, number int64) (bool, error) {
	found, version, err := s.readStatus(ctx, number)
	if err != nil || version != "" {
		return err == nil && found.Phase.final(), err
	}
	e, err := s.readEntry(ctx, number)
	return err == nil && e.Kind == cancelKind, err
}

// receipt proves that a load with an id has landed.
type receipt struct {
	site.Versioned
	LoadID string `json:"load_id"`
	Entry  int64  `json:"entry"`
}

func receiptKey(loadID string) string {
	return fmt.Sprintf("%s_%x.json", loadIDFolder, sha256.Sum256([]byte(loadID)))
}

func (s *tableSite) alreadyLoaded(ctx context.Context, loadID string) (bool, error) {
	if loadID == "" {
		return false, nil
	}
	_, object, err := site.ReadRecord[receipt](ctx, s.Objects, receiptKey(loadID), firstVersion.Version)
	return object.Version != "", err
}

// storeReceipt never replaces one, which could be a later load's if this process has stalled.
func (p *publisher) storeReceipt(ctx context.Context) error {
	e := p.entry
	if e.LoadID == "" {
		return nil
	}
	if err := p.lease.check(ctx); err != nil {
		return err
	}
	_, err := site.WriteRecord(ctx, p.Objects, receiptKey(e.LoadID), receipt{firstVersion, e.LoadID, e.Number}, store.PutOptions{Condition: site.Replacing("")})
	if errors.Is(err, store.ErrPrecondition) {
		return nil
	}
	return err
}

// removeReceipt frees the id of the load that the entry undoes, unless a later load has it.
func (p *publisher) removeReceipt(ctx context.Context) error {
	e := p.entry
	if e.Frees == "" {
		return nil
	}
	found, object, err := site.ReadRecord[receipt](ctx, p.Objects, receiptKey(e.Frees), firstVersion.Version)
	switch {
	case errors.Is(err, site.ErrDamaged):
	case err != nil || found.Entry != e.Undoes:
		return err
	}
	return p.remove(ctx, []store.Object{{Key: receiptKey(e.Frees), Version: object.Version}})
}
