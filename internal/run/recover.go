package run

import (
	"context"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Recover finishes a load that committed and then died, and removes what dead loads staged without committing.
func (s *Session) Recover(ctx context.Context, abandon bool) (target.Recovery, error) {
	if s.settings.readOnly() {
		return target.Recovery{}, fault.Config("recover cannot run as a validation or a dry run; it is safe at any time, so leave that setting out")
	}
	request, err := s.request(ctx)
	if err != nil {
		return target.Recovery{}, err
	}
	format, err := s.format(ctx, request, (*site.Site).FormatToRecover)
	if err != nil {
		return target.Recovery{}, err
	}
	return format.Recover(ctx, request, abandon)
}
