package loader_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestAnyCutIntoAppendsGivesWhatOneLoadGives(t *testing.T) {
	families := [][]string{
		{`1`, `-7`, `2.5`}, {`1`, `9007199254740993`, `0.25`}, {`0.5`, `3`, `1.000000000000000000001`}, {`4`, `123456789012345678901`, `0.125`},
		{`"2024-01-02"`, `"2024-01-02T03:04:05Z"`}, {`true`}, {`"text"`}, {`[]`, `[1]`, `[1.5,null]`}, {`{}`, `{"a":null}`, `{"a":1}`, `{"a":0.5}`},
		{`[]`, `[{"a":"2024-01-02"}]`, `[{"a":"2024-01-02 03:04:05"}]`},
	}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inEachFormat(t, false, func(p *place) {
				random := rand.New(rand.NewPCG(seed, 0))
				records := generated(8, func(id int) string {
					members := generated(len(families), func(i int) string {
						values := append([]string{"null"}, families[i]...)
						// Early records tend to have the narrow values.
						return fmt.Sprintf(`"c%d":%s`, i, values[random.IntN(min(len(values), 1+id))])
					})
					return fmt.Sprintf(`{"id":%d,%s}`, id, strings.Join(members, ","))
				})
				var cut loader.Result
				for part := range slices.Chunk(records, 1+random.IntN(3)) {
					cut = p.add(nil, part...)
				}
				got := p.rows()
				p.config.Location = p.path("whole/t")
				p.equal("types", typesOf(cut), typesOf(p.add(nil, records...)))
				p.equal("rows", got, p.rows())
			})
		})
	}
}

func TestWideningRewritesOnlyWhatItMust(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1,"score":null}`)
		p.add(nil, `{"id":2,"fee":4}`)
		p.wantRewritten(p.add(nil, `{"id":3,"score":57}`), 2, 0)
		before := p.state()
		dry := p.add(func(c *loader.Config) { c.DryRun = true }, `{"id":4,"fee":4.5}`)
		p.equal("after a dry run", p.state(), before)
		done := p.add(nil, `{"id":4,"fee":4.5}`)
		for _, result := range []loader.Result{dry, done} {
			p.wantRewritten(result, 2, 2)
			p.equal("changes", asJSON(result.SchemaChanges), `[{"what":"column","path":"fee","from":"bigint","to":"double"}]`)
		}
		p.wantRows(`{id:1} {id:2,fee:4} {id:3,score:57} {id:4,fee:4.5}`)
		_, err := loader.Undo(p.Context(), p.config, loader.UndoOptions{})
		p.must(err)
		p.wantRows(`{id:1} {id:2,fee:4} {id:3,score:57}`)
	})
}

func TestTextInAPlaceholderStaysText(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1,"v":null}`)
		p.add(nil, `{"id":2,"v":"007"}`)
		p.equal("types", typesOf(p.add(nil, `{"id":3,"v":7}`)), "id bigint, v string")
		p.wantRows(`{id:1} {id:2,v:"007"} {id:3,v:"7"}`)
	})
}

func TestStoredEmptyTextBecomesNullOnlyByAlter(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.add(nil, `{"id":1,"v":""}`)
		p.add(nil, `{"id":2,"v":5}`)
		p.wantRows(`{id:1,v:""} {id:2,v:"5"}`)
		p.alter(loader.AlterOptions{Columns: []string{"v bigint"}})
		p.wantRows(`{id:1} {id:2,v:5}`)
	})
}

func TestWideningPastTheLimitIsABadRecord(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1,"fee":4,"on":"2024-01-02"}`)
		config := p.in(loader.Append)
		config.MaxRewrite = 100
		for _, record := range []string{`{"id":2,"fee":4.5}`, `{"id":2,"on":"2024-01-02 03:04:05"}`} {
			result, err := loader.Load(p.Context(), config, piped(record))
			mustFail(p.T, err, loader.ErrBadRecord, "athenaload alter --database")
			if !strings.Contains(fmt.Sprint(result.Warnings), "--max-rewrite 100 B") {
				p.Errorf("the warnings are %q", result.Warnings)
			}
		}
		config.OnError = loader.Discard
		result := mustLoad(p.T, config, `{"id":2,"fee":4.5}`, `{"id":3,"on":"2024-01-02 03:04:05"}`, `{"id":4,"fee":5}`)
		p.equal("rejected", fmt.Sprint(result.Rejected), "2")
		p.wantRows(`{id:1,fee:4,on:2024-01-02} {id:4,fee:5}`)
	})
}

func TestWideningLeavesReplacedRowsOut(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(byP, `{"p":"a","id":1,"v":1}`, `{"p":"b","id":2,"v":2}`, `{"p":"b","id":3,"v":3}`)
		config := p.in(loader.OverwritePartitions)
		config.DryRun = true
		replaces := mustLoad(p.T, config, `{"p":"a","id":4,"v":0.5}`).Replaces
		result := mustLoad(p.T, p.in(loader.OverwritePartitions), `{"p":"a","id":4,"v":0.5}`)
		p.wantRewritten(result, 1, 1)
		p.equal("removed", fmt.Sprint(*result.Removed), fmt.Sprint(loader.Replaces{Files: 1, Bytes: replaces.Bytes, Partitions: 1}))
		p.wantRows(`{p:"a",id:4,v:0.5} {p:"b",id:2,v:2} {p:"b",id:3,v:3}`)
		if !p.isIceberg() {
			return
		}
		upsert := func(c *loader.Config) { c.IfExists, c.Key = loader.Upsert, []string{"id"} }
		p.add(upsert, `{"p":"b","id":2,"w":1}`, `{"p":"b","id":5,"w":1}`)
		p.add(upsert, `{"p":"a","id":5,"w":1.5}`, `{"p":"a","id":3}`)
		p.wantRows(`{p:"a",id:3} {p:"a",id:4,v:0.5} {p:"a",id:5,w:1.5} {p:"b",id:2,w:1}`)
	})
}

func TestWideningAndARacingAppend(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"v":1,"w":1}`)
		// No double holds the racing number, so the second run must choose a decimal.
		result := p.add(func(c *loader.Config) { c.OnProgress = beforeCommit(func() { p.add(nil, `{"v":9007199254740993}`) }) }, `{"v":0.5}`)
		p.equal("types", typesOf(result), "v decimal(38,1), w bigint")
		p.add(func(c *loader.Config) { c.OnProgress = beforeCommit(func() { p.add(nil, `{"w":2.5}`) }) }, `{"w":3}`)
		p.wantRows(`{v:10,w:1} {v:5} {v:90071992547409930} {w:2.5} {w:3}`)
	})
}
