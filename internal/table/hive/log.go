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
func (s *site) head(ctx context.Context) (int64, error) {
	for object, err := range s.objects.List(ctx, store.ListOptions{Prefix: logFolder, PageSize: 4}) {
		if err != nil {
			return 0, err
		}
		digits, _, _ := strings.Cut(object.Key[strings.LastIndexByte(object.Key, '_')+1:], ".")
		countdown, err := strconv.ParseInt(digits, 10, 64)
		if number := lastNumber - countdown; err == nil && (object.Key == entryKey(number) || object.Key == statusKey(number)) {
			return number, nil
		}
	}
	return 0, nil
}

func (s *site) readEntry(ctx context.Context, number int64) (*entry, error) {
	data, _, err := s.objects.Get(ctx, entryKey(number))
	if err != nil {
		return nil, err
	}
	return decodeEntry(s.objects.URL(entryKey(number)), data)
}

var errLostRace = errors.New("another load took the entry's number")

// appendEntry makes the one write that decides. Its error is errLostRace if
// another entry has the number, fault.ErrPending if the outcome is unknown, and
// otherwise means that the entry is not in the log and never will be.
func (s *site) appendEntry(ctx context.Context, e *entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := outlive(ctx, interruptGrace)
	defer cancel()
	data, err := e.encode()
	if err != nil {
		return err
	}
	key, once := entryKey(e.Number), store.PutOptions{Condition: replacing("")}
	_, err = s.objects.Put(ctx, key, data, once)
	if err == nil {
		return nil
	}
	// A lost reply looks like a lost race, so the log has the last word.
	found, readErr := s.readEntry(ctx, e.Number)
	if errors.Is(readErr, store.ErrNotFound) {
		// A local write that has failed, as on a full disk, cannot land later.
		if errors.Is(err, store.ErrRefused) || !s.remote {
			return err
		}
		// The write may yet land. An empty entry in its place rules that out.
		filler := s.newCancellation(e.Number, nil)
		if data, readErr = filler.encode(); readErr == nil {
			if _, fillErr := s.objects.Put(ctx, key, data, once); fillErr == nil {
				return err
			}
			if found, readErr = s.readEntry(ctx, e.Number); readErr == nil && found.Run == filler.Run {
				return err
			}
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

// pending reports a load that only recovery can settle. It keeps the cause's
// words but not its kind, since every other kind promises an unchanged table.
func pending(what string, cause error) error {
	return fault.Mark(fault.ErrPending, fmt.Errorf(
		"%s: %s; run `athenaload recover`, or the next load, to finish it", what, cause.Error()))
}

// settle brings the log to rest, and returns the number of its newest entry.
// It waits for a live publisher and takes over from a dead one.
func (s *site) settle(ctx context.Context, report *target.Recovery, abandon bool) (int64, error) {
	for settled := int64(0); ; {
		head, err := s.head(ctx)
		if err != nil || head == settled {
			return head, err
		}
		atRest, err := s.atRest(ctx, head)
		if atRest {
			return head, nil
		}
		if err == nil || errors.Is(err, errDamaged) {
			err = s.resume(ctx, head, report, abandon)
		}
		if err != nil {
			return head, err
		}
		settled = head
	}
}

// atRest reports whether an entry needs no more work.
func (s *site) atRest(ctx context.Context, number int64) (bool, error) {
	found, version, err := s.readStatus(ctx, number)
	if err != nil || version != "" {
		return err == nil && found.Phase.final(), err
	}
	e, err := s.readEntry(ctx, number)
	return err == nil && e.Kind == cancelKind, err
}

// receipt proves that a load with an id has landed.
type receipt struct {
	versioned
	LoadID string `json:"load_id"`
	Entry  int64  `json:"entry"`
}

func receiptKey(loadID string) string {
	return fmt.Sprintf("%s_%x.json", loadIDFolder, sha256.Sum256([]byte(loadID)))
}

func (s *site) alreadyLoaded(ctx context.Context) (bool, error) {
	if s.request.LoadID == "" {
		return false, nil
	}
	_, version, err := readRecord[receipt](ctx, s.objects, receiptKey(s.request.LoadID))
	return version != "", err
}
