package loader

import (
	"cmp"
	"context"
	"time"

	"github.com/athenaload/athenaload/internal/run"
)

// FollowOptions qualifies [Follow].
type FollowOptions struct {
	// Interval is the time between commits.
	Interval time.Duration
	// OnCommit receives the result of each commit. An interval in which nothing came has none.
	OnCommit func(Result)
}

// Follow loads what the inputs gain, and commits once an interval. They are either one
// stream, or paths, for which it implies [Config.OnlyNew]. Config.IfExists defaults to [Append].
//
// It returns nil when the stream ends, or when ctx does and what has been read is committed.
// A fault that may pass is logged and tried again. After any other, the result is the failed load's.
func Follow(ctx context.Context, config Config, options FollowOptions, inputs ...Input) (Result, error) {
	config.IfExists = cmp.Or(config.IfExists, Append)
	settings := config.settings()
	settings.OnlyNew = settings.OnlyNew || settings.OnChanged != ""
	session, err := run.OpenSession(ctx, settings, config.process())
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	return resultOf(session.Follow(ctx, options.Interval, runInputs(inputs), func(report run.Report) {
		if options.OnCommit != nil {
			options.OnCommit(newResult(report))
		}
	}))
}
