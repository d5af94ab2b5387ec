package hive

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/disk"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

func (h format) Recover(ctx context.Context, request target.Request, abandon bool) (target.Recovery, error) {
	report := target.Recovery{Warnings: []string{}}
	s, err := h.openSite(request)
	if err != nil {
		return report, err
	}
	head, err := s.finishNewestEntry(ctx, &report, abandon)
	if err != nil {
		return report, err
	}
	if report.Abandoned > 0 {
		report.Warnings = append(report.Warnings,
			"nothing was deleted: the table may hold both old and new files until you delete either the old or the new ones, and the next recover aborts the uploads that are still open; "+
				"which inputs the table holds is then unknown, so --only-new needs --since")
		return report, nil
	}
	if err := s.sweep(ctx, &report); err != nil {
		return report, err
	}
	if err := s.tendJournal(ctx, &report, abandon); err != nil {
		return report, err
	}
	if head > 0 && s.Registers() {
		if err := s.mendPartitions(ctx, &report); err != nil {
			return report, err
		}
	}
	if head == 0 && report.Cancelled+report.AbortedUploads == 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"no load of a Hive table has committed at %s: if you expected one, check --location and --table-format", request.Location))
	}
	if s.Remote() {
		return report, nil
	}
	return report, disk.New(request.Location).RemovePartial(ctx, site.RecordsFolder, leaseTerm)
}

// takeOver sees another load's entry to its end.
func (s *tableSite) takeOver(ctx context.Context, number int64, report *target.Recovery, abandon bool) error {
	e, err := s.readEntry(ctx, number)
	if err == nil {
		err = s.checkEntry(e, number)
	} else if errors.Is(err, store.ErrNotFound) {
		err = site.Damaged(s.Objects.URL(entryKey(number)), errors.New("it is gone, and was not finished"))
	}
	var taken *lease
	if err == nil {
		taken, _, err = s.acquire(ctx, number)
		if err != nil && ctx.Err() == nil && !errors.Is(err, site.ErrDamaged) && !errors.Is(err, fault.ErrConfig) {
			return pending("a committed load could not be taken over", err)
		}
	} else if errors.Is(err, fault.ErrConfig) || errors.Is(err, site.ErrDamaged) {
		// An entry that is not ours to finish is no obstacle once its owner has.
		if s.finishedMeanwhile(ctx, number) {
			return nil
		}
	}
	if errors.Is(err, site.ErrDamaged) {
		if abandon {
			return s.setAside(ctx, number, err, report)
		}
		return setAsideAdvice(err)
	}
	if taken == nil {
		return err
	}
	s.Logger.InfoContext(ctx, "An earlier load stopped halfway, so this one finishes it or rolls it back", "entry", number, "phase", taken.phase())
	p := &publisher{tableSite: s, entry: e, lease: taken}
	end, err := p.finishOrRollBack(ctx, abandon)
	report.Warnings = append(report.Warnings, p.warnings...)
	switch end {
	case finished:
		report.Finished++
		report.Warnings = append(report.Warnings, fmt.Sprintf("an unfinished %s has been finished", e.describe()))
	case rolledBack:
		report.RolledBack++
		warning := fmt.Sprintf("an unfinished %s has been rolled back", e.describe())
		if p.cause != nil {
			warning += fmt.Sprintf(": %v", p.cause)
		}
		report.Warnings = append(report.Warnings, warning)
	case abandoned:
		report.Abandoned++
		if len(e.ownFiles()) < len(e.files) {
			return s.listDuplicates(ctx, e, report)
		}
		return s.listOldAndNew(ctx, e, report)
	default:
	}
	return err
}

func (e *entry) describe() string {
	return fmt.Sprintf("load (%q, log entry %d, of %s)", e.Mode, e.Number, e.Time.Format("2006-01-02 15:04:05 MST"))
}

func setAsideAdvice(err error) error {
	return fault.Mark(site.ErrDamaged, fault.Config("%v; `athenaload recover --abandon` sets it aside", err))
}

// finishedMeanwhile waits on an entry's holder for as long as it shows life.
func (s *tableSite) finishedMeanwhile(ctx context.Context, number int64) bool {
	found, _, err := s.awaitSilence(ctx, number)
	return err == nil && found.Phase.final()
}

// setAside ends an entry that cannot be trusted, and acts on none of it.
func (s *tableSite) setAside(ctx context.Context, number int64, why error, report *target.Recovery) error {
	if _, err := site.WriteRecord(ctx, s.Objects, statusKey(number), status{Versioned: firstVersion, Phase: abandoned}, store.PutOptions{}); err != nil {
		return err
	}
	report.Abandoned++
	report.Warnings = append(report.Warnings, why.Error())
	return nil
}

// listOldAndNew lists which objects an abandoned load left of each state.
func (s *tableSite) listOldAndNew(ctx context.Context, e *entry, report *target.Recovery) error {
	var landed sync.Map
	if err := site.Each(s.Workers, e.files, func(_ int, file stagedFile) error {
		ours, err := s.Objects.Owns(ctx, file.Staged)
		if ours {
			landed.Store(file.Key, true)
		}
		return err
	}); err != nil {
		return err
	}
	for object, err := range s.Data(ctx, "", 0) {
		if err != nil {
			return err
		}
		if _, isNew := landed.Load(object.Key); isNew {
			report.New = append(report.New, s.Objects.URL(object.Key))
		} else {
			report.Old = append(report.Old, s.Objects.URL(object.Key))
		}
	}
	return nil
}
