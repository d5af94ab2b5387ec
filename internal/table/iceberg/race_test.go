package iceberg

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Each pair is run twice: with the rival between the load's staging and its
// commit, and between its proposal and its swap.
func TestALoadThatAnotherOvertakes(t *testing.T) {
	t.Parallel()
	old := rows("1 eu a", "2 eu b", "3 us c")
	for name, c := range map[string]struct {
		empty       bool
		ours, rival job
		err         error
		want        []string
	}{
		"appends of the same new column": {
			ours: job{mode: target.Append, rows: rows("4 eu d"), extra: rows("x", "y")}, rival: job{mode: target.Append, rows: rows("5 eu e"), extra: rows("x")},
			want: append(rows("4 eu d d d", "5 eu e e"), old...),
		},
		"appends whose new columns took one id": {
			ours: job{mode: target.Append, rows: rows("4 eu d"), extra: rows("y")}, rival: job{mode: target.Append, rows: rows("5 eu e"), extra: rows("x")},
			err: fault.ErrConflict, want: append(rows("5 eu e e"), old...),
		},
		"an overwrite whose new column took an append's id": {
			ours: job{mode: target.Overwrite, rows: rows("4 eu d"), extra: rows("y")}, rival: job{mode: target.Append, rows: rows("5 eu e"), extra: rows("x")},
			err: fault.ErrConflict, want: append(rows("5 eu e e"), old...),
		},
		"an append after the partitioning changed": {
			ours: job{mode: target.Append, rows: rows("4 eu d")}, rival: job{mode: target.Overwrite, rows: rows("5 eu e"), flat: true},
			err: fault.ErrConflict, want: rows("5 eu e"),
		},
		"an overwrite after an append": {
			ours: job{mode: target.Overwrite, rows: rows("4 eu d")}, rival: job{mode: target.Append, rows: rows("5 eu e"), extra: rows("x")},
			want: rows("4 eu d"),
		},
		"partitions after an append": {
			ours: job{mode: target.OverwritePartitions, rows: rows("4 eu d")}, rival: job{mode: target.Append, rows: rows("5 eu e", "6 us f")},
			want: rows("3 us c", "4 eu d", "6 us f"),
		},
		"upserts of the same keys": {
			ours: job{mode: target.Upsert, rows: rows("1 us x", "9 us y", "9 us z")}, rival: job{mode: target.Upsert, rows: rows("1 eu r", "9 eu s", "8 eu t")},
			want: rows("1 us x", "2 eu b", "3 us c", "8 eu t", "9 us z"),
		},
		"an upsert after its rows moved to other files": {
			ours: job{mode: target.Upsert, rows: rows("1 us x")}, rival: job{mode: target.Overwrite, rows: rows("2 eu b", "1 eu a")},
			want: rows("1 us x", "2 eu b"),
		},
		"one load id twice": {
			ours: job{mode: target.Append, rows: rows("4 eu d"), change: withID("a")}, rival: job{mode: target.Append, rows: rows("4 eu d"), change: withID("a")},
			want: append(rows("4 eu d"), old...),
		},
		"two creators": {
			empty: true, ours: job{mode: target.Error, rows: rows("4 eu d")}, rival: job{mode: target.Error, rows: rows("5 eu e")},
			err: fault.ErrExists, want: rows("5 eu e"),
		},
		"two creators that append": {
			empty: true, ours: job{mode: target.Upsert, rows: rows("4 eu d")}, rival: job{mode: target.Append, rows: rows("5 eu e", "4 us f")},
			want: rows("4 eu d", "5 eu e"),
		},
	} {
		for _, late := range []bool{false, true} {
			if testing.Short() && !late {
				continue
			}
			t.Run(fmt.Sprint(name, "/late=", late), func(t *testing.T) {
				w := remote(t, target.RegisterGlue)
				if !c.empty {
					w.load(job{mode: target.Error, rows: old})
				}
				c.rival.client = "rival"
				ours, rival := w.staged(c.ours), w.staged(c.rival)
				overtake := sync.OnceFunc(func() {
					if _, err := rival.commit(t.Context()); err != nil {
						t.Error(err)
					}
				})
				w.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
					if call.Client == "client" && (!late || call.Operation == "UpdateTable" || call.Operation == "CreateTable") {
						overtake()
					}
					return fakeaws.Fault{}
				})
				if _, err := ours.commit(t.Context()); !errors.Is(err, c.err) {
					t.Errorf("got %v, want %v", err, c.err)
				}
				w.holds(c.want...)
			})
		}
	}
}

func TestEightLoadsAtOnceAllLand(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		if w.register == target.RegisterAthena { // The fake runs no two statements as one.
			w.load(job{mode: target.Error})
		}
		want := rows("0 eu shared")
		var loads sync.WaitGroup
		for i := 1; i <= 8; i++ {
			own := fmt.Sprint(i, " us own")
			want = append(want, own)
			loads.Go(func() {
				if _, err := w.try(t.Context(), job{mode: target.Upsert, rows: rows(own, "0 eu shared")}); err != nil {
					t.Error(err)
				}
			})
		}
		loads.Wait()
		w.holds(want...)
	})
}

func TestRecoveryLeavesALiveLoadAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.format.LeaseTerm = 80 * time.Millisecond
		stage := w.staged(job{mode: target.Error, rows: rows("1 eu a")})
		if got := must(Format{LeaseTerm: time.Minute}.Recover(t.Context(), w.request(job{}), false))(t); got.Cancelled > 0 {
			t.Errorf("got %+v", got)
		}
		must(stage.commit(t.Context()))(t)
		w.holds("1 eu a")
	})
}

func TestALoadThatWasCancelledCannotCommit(t *testing.T) {
	everywhere(t, func(t *testing.T, w *world) {
		w.format.LeaseTerm = time.Hour
		w.load(job{mode: target.Error, rows: rows("1 eu a")})
		// With no files to miss, only its lease can stop it.
		stage := w.staged(job{mode: target.Overwrite})
		if got := w.recover(false); got.Cancelled != 1 {
			t.Errorf("got %+v", got)
		}
		_, err := stage.commit(t.Context())
		wantError(t, err, fault.ErrConflict, "cancelled it")
		w.holds("1 eu a")
	})
}
