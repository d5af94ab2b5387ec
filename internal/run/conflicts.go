package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/athenaload/athenaload/internal/fault"
)

// mostRuns bounds how often a command that keeps losing races starts again.
const mostRuns = 10

// mostMergeRuns is that bound for a merge, which loses to every commit that may touch its keys.
const mostMergeRuns = 50

// isConflict reports whether a racing change came first, and this one is known not to have landed.
func isConflict(err error) bool {
	return errors.Is(err, fault.ErrConflict) && !errors.Is(err, fault.ErrPending)
}

// againAfterConflicts calls run, and again after a pause while its error is one that again accepts.
func (s *Session) againAfterConflicts(ctx context.Context, again func(error) bool, run func() (Report, error)) (Report, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 20*time.Millisecond, 2*time.Second
	runs := uint(mostRuns)
	if s.settings.IfExists.Merges() {
		runs = mostMergeRuns
	}
	// Retry would give a cancellation in place of a run's own error, which may say that the change has landed.
	var final error
	report, err := backoff.Retry(ctx, func() (Report, error) {
		report, err := run()
		if again(err) {
			return report, err
		}
		final = err
		return report, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(runs), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) {
		s.logger.InfoContext(ctx, "Another load changed the table first, so this one starts again", "reason", err)
	}))
	return report, cmp.Or(final, err)
}
