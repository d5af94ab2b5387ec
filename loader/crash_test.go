package loader_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// inBubble runs the test on a new fake AWS and a fake clock, where waiting out a lease takes no time.
func (p *place) inBubble(test func(*place)) {
	synctest.Test(p.T, func(t *testing.T) {
		p := &place{T: t, config: p.config, fake: fakeaws.Start(t, fakeaws.Options{})}
		p.config.Connection = p.fake.Connection("loader")
		test(p)
		time.Sleep(time.Minute) // The clock stops with the test, so let the last timers run out.
	})
}

// dieAtEachRequest cuts a change off at each of its requests in turn, on a new table each time, and then repeats it.
func (p *place) dieAtEachRequest(prepare func(*place), change func(*place, loader.Config) error, check func(p *place, when string)) {
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for fatal, died := 0, true; died && !p.Failed(); fatal += stride {
		p.inBubble(func(p *place) {
			prepare(p)
			p.fake.ResetCalls()
			var crashed atomic.Bool
			p.fake.SetHook(func(call fakeaws.Call) fakeaws.Fault {
				if call.Client == "dying" && call.Index >= fatal {
					crashed.Store(true)
					p.fake.Crash("dying")
				}
				return fakeaws.Fault{}
			})
			dying := p.config
			dying.Connection = p.fake.Connection("dying")
			err := change(p, dying)
			died = crashed.Load()
			p.must(change(p, p.config))
			check(p, fmt.Sprintf("after dying at request %d (%v)", fatal, err))
		})
	}
}

func TestADeleteIsRememberedThoughItsLoadDiesAtAnyRequest(t *testing.T) {
	upsert := func(p *place, config loader.Config, events string) error {
		config.IfExists, config.Key, config.SequenceBy, config.DeleteWhen = loader.Upsert, []string{"id"}, []string{"v"}, "op=d"
		_, err := loader.Load(p.Context(), config, piped(events))
		return err
	}
	inEachFormat(t, true, func(p *place) {
		if !p.isIceberg() {
			return
		}
		p.dieAtEachRequest(func(p *place) {
			p.must(upsert(p, p.config, `{"id":1,"v":1,"op":"c"} {"id":2,"v":1,"op":"c"} {"id":3,"v":5,"op":"d"}`))
		}, func(p *place, config loader.Config) error {
			return upsert(p, config, `{"id":1,"v":5,"op":"d"} {"id":2,"v":5,"op":"u"}`)
		}, func(p *place, when string) {
			p.must(upsert(p, p.config, `{"id":1,"v":4,"op":"u"} {"id":2,"v":4,"op":"u"} {"id":3,"v":4,"op":"u"}`))
			p.equal("rows "+when, p.rows(), `{id:2,v:5,op:"u"}`)
		})
	})
}
