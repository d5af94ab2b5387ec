//go:build engine

package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/columntest"
	"github.com/athenaload/athenaload/internal/dev/rig"
)

// version gives ten records for each of twelve partitions. Successive versions share half of their partitions.
func version(number int) string {
	var input strings.Builder
	for n := range 120 {
		fmt.Fprintf(&input, `{"version":%d,"n":%d,"p":%d}`+"\n", number, n, 6*number+n%12)
	}
	return input.String()
}

func TestKilledOverwriteRecoversToOldOrNew(t *testing.T) {
	r := rig.New(t)
	u := engineUser(t, r)
	flags := []string{"--partition-by", "p", "--if-exists", "overwrite"}
	random := columntest.Rand(1)
	var tables, counts []string
	for i := range 12 {
		table := fmt.Sprint("t", i)
		began := time.Now()
		u.load(table, version(1), flags...)
		span := time.Since(began)

		// The first load's time says roughly how long a load takes here. A load spends
		// much of it starting, so most kills are timed from a sign of a later step.
		entries := len(r.Keys(t, table+"/_athenaload/_log/"))
		p := u.start(strings.NewReader(version(2)), u.on(table, "load", flags...)...)
		reached := []func() bool{
			func() bool { return true },
			func() bool { return len(r.OpenUploads(t, table+"/")) > 0 },
			func() bool { return len(r.Keys(t, table+"/_athenaload/_log/")) > entries },
		}[i%3]
		for !reached() && !p.hasEnded() {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(random.Float64() * float64(span) / 2))
		_ = p.cmd.Process.Kill() // It may have ended, which is one of the moments.
		p.wait()
		tables = append(tables, table)
		counts = append(counts, fmt.Sprintf("SELECT '%s', version, count(*), count(DISTINCT n), min(p), max(p) FROM %[1]s GROUP BY 2", table))
	}

	// Each recovery waits out a dead lease, so they run at once.
	var recoveries []*process
	for _, table := range tables {
		recoveries = append(recoveries, u.start(nil, u.on(table, "recover")...))
	}
	var want []string
	recovered := 0
	for i, table := range tables {
		result := recoveries[i].wait().expect(0)
		recovered += result.Finished + result.Cancelled
		files := withoutRecords(r.Keys(t, table+"/"))
		equal(t, "objects of "+table, len(files), 12)
		if result.Finished > 0 || (result.Cancelled == 0 && strings.Contains(files[0], "p=12/")) {
			want = append(want, fmt.Sprintf(`["%s",2,120,120,12,23]`, table))
		} else {
			want = append(want, fmt.Sprintf(`["%s",1,120,120,6,17]`, table))
		}
		t.Logf("%s: finished %d, cancelled %d", table, result.Finished, result.Cancelled)
	}
	expectAnswer(t, r, strings.Join(counts, " UNION ALL "), want...)
	equalList(t, "open uploads", r.OpenUploads(t, ""))
	if recovered == 0 {
		t.Error("no kill met a load at work")
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func TestRacingAppendsAllLand(t *testing.T) {
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, table string) {
		// The table does not exist yet, so they also race to create it.
		var racers []*process
		var want []string
		for racer := range 8 {
			input := numbered(fmt.Sprintf(`{"racer":%d,"n":%%d,"p":"shared"}`, racer), 0, 1000) +
				numbered(fmt.Sprintf(`{"racer":%d,"n":%%d,"p":"own%[1]d"}`, racer), 1000, 10)
			args := u.on(table, "load", "--format", table, "--partition-by", "p", "--if-exists", "append")
			racers = append(racers, u.start(strings.NewReader(input), args...))
			want = append(want, fmt.Sprintf("[%d,1010,1010]", racer))
		}
		for _, racer := range racers {
			equal(t, "status", racer.wait().expect(0).Status, "loaded")
		}

		racers = nil
		for range 4 {
			args := u.on(table, "load", "--if-exists", "append", "--load-id", "once")
			racers = append(racers, u.start(strings.NewReader(`{"racer":100,"n":0,"p":"shared"}`), args...))
		}
		statuses := map[string]int{}
		for _, racer := range racers {
			statuses[racer.wait().expect(0).Status]++
		}
		equal(t, "statuses under one load id", fmt.Sprint(statuses), "map[already-loaded:3 loaded:1]")

		expectAnswer(t, r, "SELECT racer, count(*), count(DISTINCT n) FROM "+table+" GROUP BY 1", append(want, "[100,1,1]")...)
		equalList(t, "open uploads", r.OpenUploads(t, table+"/"))
	})
}

func TestRacingAppendsWithNewColumnsLandWholeOrFailClean(t *testing.T) {
	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, table string) {
		u.load(table, `{"racer":-1}`, "--format", table)
		var racers []*process
		for racer := range 4 {
			input := fmt.Sprintf(`{"racer":%d,"c%[1]d":%[1]d}`, racer)
			racers = append(racers, u.start(strings.NewReader(input), u.on(table, "load", "--if-exists", "append")...))
		}
		var landed []int
		selected := "racer"
		for racer, p := range racers {
			if o := p.wait(); o.exit != 0 {
				o.expect(1)
				continue
			}
			landed, selected = append(landed, racer), fmt.Sprintf("%s, c%d", selected, racer)
		}
		if len(landed) == 0 {
			t.Fatal("no load won")
		}
		want := []string{"[-1" + strings.Repeat(",null", len(landed)) + "]"}
		for i, racer := range landed {
			want = append(want, fmt.Sprintf("[%d%s,%[1]d%[3]s]", racer, strings.Repeat(",null", i), strings.Repeat(",null", len(landed)-i-1)))
		}
		expectAnswer(t, r, "SELECT "+selected+" FROM "+table, want...)
		equalList(t, "open uploads", r.OpenUploads(t, table+"/"))
	})
}
