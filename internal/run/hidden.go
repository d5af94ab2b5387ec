package run

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/shape"
	"github.com/athenaload/athenaload/internal/table/target"
)

// masker keeps the values of key=value folders out of names and messages, if shaping drops or hashes their keys.
// It serves any number of goroutines, and a nil one masks nothing.
type masker struct {
	// hiding is nil while no shaping is known.
	hiding atomic.Pointer[hiding]
}

type hiding struct {
	plan *shape.Plan
	// location is left whole, or the commands in messages would not work.
	location string
}

// learn takes the shaping of the settings, and of the table if there is one, until a load has settled its own.
func (m *masker) learn(s Settings, table *target.Definition) {
	if table == nil && m.hiding.Load() != nil {
		return // An earlier load of the session knew at least as much.
	}
	table = cmp.Or(table, &target.Definition{})
	// Shaping that is not valid ends the load before it names an input.
	drops, _ := shape.AddDrops(table.Remembered.Drop, s.Drop, table.Fields)
	if plan, err := shape.New(shape.Options{Drop: drops, JQ: cmp.Or(table.Remembered.JQ, s.JQ)}); err == nil {
		m.use(plan, s.Location)
	}
}

func (m *masker) use(plan *shape.Plan, location string) { m.hiding.Store(&hiding{plan, location}) }

func (m *masker) mask(text string) string {
	if m == nil || !strings.Contains(text, "=") {
		return text
	}
	h := m.hiding.Load()
	if h == nil || !h.plan.Hides() {
		return text
	}
	parts := []string{text}
	if h.location != "" {
		parts = strings.Split(text, h.location)
	}
	for i, part := range parts {
		parts[i] = input.MaskFolders(part, h.plan.HidesKey)
	}
	return strings.Join(parts, h.location)
}

// learnBeforeFailing looks for the table's shaping when an error that may name a folder comes before the table is opened.
func (s *Session) learnBeforeFailing(ctx context.Context, err error) {
	if err != nil && strings.Contains(err.Error(), "=") && s.settings.IfExists != target.Error && s.settings.Execution != disabled {
		_, _, _ = s.look(ctx, new(Report)) // Without a table, the settings' own shaping is all there is.
	}
}

// Mask returns a warning or an error's text as it may be shown.
func (r Report) Mask(text string) string { return r.masker.mask(text) }

// MaskError is Mask for an error, which may be nil. It keeps the error's kind.
func (r Report) MaskError(err error) error {
	if err == nil || r.Mask(err.Error()) == err.Error() {
		return err
	}
	return maskedError{r.Mask(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
