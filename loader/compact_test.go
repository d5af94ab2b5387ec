package loader_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/loader"
)

func TestCompactMergesEachPartitionOnce(t *testing.T) {
	everywhere(t, func(p *place) {
		p.config.Workers = 2
		first := func(c *loader.Config) { c.PartitionBy, c.LoadID = []string{"p"}, "first" }
		p.add(first, `{"p":"a","n":1}`, `{"p":"b","n":2}`, `{"p":"c","n":3}`)
		p.add(nil, `{"p":"a","n":4,"late":true}`, `{"p":"b","n":5}`)
		rows := p.rows()
		p.wantRewritten(p.compact(loader.CompactOptions{Partitions: []string{"p=b"}}), 2, 2)
		p.wantFiles(4)
		result := p.compact(loader.CompactOptions{})
		p.equal("result", fmt.Sprint(result.Status, " ", result.Rows, result.Files, result.Partitions), "compacted 2 1 1")
		p.wantFiles(3)
		p.wantRows(rows)
		history := p.history()
		p.equal("a repeat", string(p.compact(loader.CompactOptions{}).Status), "up-to-date")
		p.equal("history", p.history(), history)
		p.equal("a repeated load", string(p.add(first, `{"p":"a"}`).Status), "already-loaded")
		_, err := loader.Compact(p.Context(), p.config, loader.CompactOptions{Partitions: []string{"q=b"}})
		mustFail(p.T, err, loader.ErrConfig, "the keys are p")
	})
}

func TestCompactKeepsTheOrderAndTheFileSize(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.config.Workers = 3
		records := generated(120_000, func(i int) string { return fmt.Sprintf(`{"n":%d,"h":"%x"}`, i, uint64(i)*0x9e3779b97f4a7c15) })
		for part := range slices.Chunk(records, 30_000) {
			p.add(nil, part...)
		}
		p.config.MaxFileSize = 2 << 20
		p.wantRewritten(p.compact(loader.CompactOptions{}), 4, 4)
		p.equal("a repeat", string(p.compact(loader.CompactOptions{}).Status), "up-to-date")
		rows, jumps := p.rowsInOrder(), 0
		p.equal("rows", fmt.Sprint(len(rows)), "120000")
		previous := -1
		for _, row := range rows {
			var n int
			_, err := fmt.Sscanf(row, "{n:%d,", &n)
			p.must(err)
			if n != previous+1 {
				jumps++
			}
			previous = n
		}
		// The files may be listed in any order, so the numbers may jump where one starts.
		if data, _ := p.liveFiles(p.objects()); jumps > len(data) {
			p.Errorf("the order of the rows breaks %d times in %d files", jumps, len(data))
		}
	})
}

func TestCompactAppliesDeletesAndExpires(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1,"v":1}`, `{"id":2,"v":1}`)
		if !p.isIceberg() {
			_, err := loader.Compact(p.Context(), p.config, loader.CompactOptions{Expire: time.Now()})
			mustFail(p.T, err, loader.ErrConfig, "for Iceberg tables")
			return
		}
		upsert := func(c *loader.Config) { c.IfExists, c.Key = loader.Upsert, []string{"id"} }
		p.add(upsert, `{"id":1,"v":2}`)
		config := p.config
		config.OnProgress = beforeCommit(func() { p.add(upsert, `{"id":2,"v":3}`) })
		_, err := loader.Compact(p.Context(), config, loader.CompactOptions{})
		p.must(err)
		if result := p.compact(loader.CompactOptions{Expire: time.Now().Add(time.Second)}); result.Expired == 0 {
			p.Errorf("nothing expired: %+v", result)
		}
		p.wantRows(`{id:1,v:2} {id:2,v:3}`)
		var stored []string
		for key := range p.objects() {
			if strings.HasSuffix(key, ".parquet") {
				stored = append(stored, key)
			}
		}
		if len(stored) != 1 {
			p.Errorf("the location has the files %v, want one", stored)
		}
	})
}

func TestCompactAndRacingLoads(t *testing.T) {
	everywhere(t, func(p *place) {
		commits := 0
		counting := func(race func()) func(loader.Progress) {
			once := beforeCommit(race)
			return func(progress loader.Progress) {
				if progress.Phase == loader.PhaseCommitting {
					commits++
				}
				once(progress)
			}
		}
		compactBeside := func(race func()) {
			config := p.config
			config.OnProgress = counting(race)
			_, err := loader.Compact(p.Context(), config, loader.CompactOptions{})
			p.must(err)
		}
		p.add(nil, `{"n":1}`)
		p.add(nil, `{"n":2}`)
		compactBeside(func() { p.add(nil, `{"n":3,"late":true}`) })
		p.add(func(c *loader.Config) { c.OnProgress = counting(func() { p.compact(loader.CompactOptions{}) }) }, `{"n":4}`)
		p.equal("tries at the two commits", fmt.Sprint(commits), "2")
		p.wantRows(`{n:1} {n:2} {n:3,late:true} {n:4}`)
		compactBeside(func() { mustLoad(p.T, p.in(loader.Overwrite), `{"n":5}`) })
		p.wantRows(`{n:5}`)
	})
}

func TestRewritesKeepColumnsThatTheTableLacks(t *testing.T) {
	inEachFormat(t, true, func(p *place) {
		if p.isIceberg() {
			return // It has no files but those that its manifests name.
		}
		other := inNewFolder(p.T, loader.Config{})
		mustLoad(p.T, other, `{"n":3,"extra":"x"}`)
		foreign := (&place{T: p.T, config: other}).objects()
		p.add(nil, `{"n":1}`)
		p.add(nil, `{"n":2}`)
		for key, content := range foreign {
			if strings.HasSuffix(key, ".parquet") {
				p.put("foreign.parquet", string(content))
			}
		}
		wantWarnings(p.T, p.compact(loader.CompactOptions{}).Warnings, "1 file left alone")
		_, err := loader.Alter(p.Context(), p.config, loader.AlterOptions{Columns: []string{"n string"}})
		mustFail(p.T, err, loader.ErrConfig, "--drop extra")
		_, err = loader.Load(p.Context(), p.in(loader.Append), piped(`{"n":0.5}`))
		mustFail(p.T, err, loader.ErrBadRecord, "athenaload alter")
		p.wantRows(`{n:1} {n:2} {n:3,extra:"x"}`)
		p.wantRewritten(p.alter(loader.AlterOptions{Drop: []string{"extra"}}), 1, 0)
		p.wantRows(`{n:1} {n:2} {n:3}`)
	})
}

func TestALoadNamesCompactAmongManySmallFiles(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		records := generated(60_000, func(i int) string {
			return fmt.Sprintf(`{"h":"%x%x"}`, uint64(i)*0x9e3779b97f4a7c15, uint64(i)*0xbf58476d1ce4e5b9)
		})
		wantWarnings(p.T, p.add(nil, records[0]).Warnings)
		warnings := p.add(func(c *loader.Config) { c.MaxFileSize = 16 << 10 }, append(records, records...)...).Warnings
		if !strings.Contains(fmt.Sprint(warnings), "athenaload compact --database") {
			p.Errorf("the warnings are %q", warnings)
		}
		p.compact(loader.CompactOptions{})
		wantWarnings(p.T, p.add(nil, records[0]).Warnings)
	})
}

func TestARewriteThatDiesAtAnyRequestLosesNothing(t *testing.T) {
	rewrites := map[string]func(*place, loader.Config) error{
		"compact": func(p *place, config loader.Config) error {
			_, err := loader.Compact(p.Context(), config, loader.CompactOptions{})
			return err
		},
		"alter": func(p *place, config loader.Config) error {
			_, err := loader.Alter(p.Context(), config, loader.AlterOptions{PartitionBy: []string{"p"}})
			return err
		},
		"widen": func(p *place, config loader.Config) error {
			config.IfExists, config.LoadID = loader.Append, "last"
			_, err := loader.Load(p.Context(), config, piped(`{"p":"a","n":3.5}`))
			return err
		},
	}
	for name, rewrite := range rewrites {
		t.Run(name, func(t *testing.T) {
			inEachFormat(t, true, func(p *place) {
				want := `{p:"a",n:1} {p:"b",n:2}`
				if name == "widen" {
					want = `{p:"a",n:1} {p:"a",n:3.5} {p:"b",n:2}`
				}
				prepare := func(p *place) {
					p.add(nil, `{"p":"a","n":1}`)
					p.add(nil, `{"p":"b","n":2}`)
				}
				p.dieAtEachRequest(prepare, rewrite, func(p *place, when string) { p.equal("rows "+when, p.rows(), want) })
			})
		})
	}
}
