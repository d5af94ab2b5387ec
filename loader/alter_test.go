package loader_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/writers"
)

func TestAlterConvertsValuesOrChangesNothing(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1}`)
		p.add(nil, `{"id":2,"room":"12","json":"{\"a\":1}","s":{"K 1":1,"k2":2},"due":"03/11/2024"}`, `{"id":3,"room":"12b"}`)
		before := p.rows()
		for _, p.config.DryRun = range []bool{true, false} {
			_, err := loader.Alter(p.Context(), p.config, loader.AlterOptions{Columns: []string{"room bigint"}})
			mustFail(p.T, err, loader.ErrBadRecord, `row 2: room: "12b"`)
		}
		p.wantRows(before)

		p.config.TimeFormats = []string{"dd/MM/yyyy"}
		options := loader.AlterOptions{Columns: []string{"json struct<a:int>", "s map<string,bigint>", "due date", "added boolean"}}
		result := p.alter(options)
		p.wantRewritten(result, 1, 1)
		p.equal("types", typesOf(result), "id bigint, room string, json struct<a:int>, s map<string,bigint>, due date, added boolean")
		p.wantRows(`{id:1} {id:2,room:"12",json:{a:1},s:["K 1"=1,"k2"=2],due:2024-11-03} {id:3,room:"12b"}`)
		p.equal("a repeat", string(p.alter(options).Status), "up-to-date")
	})
}

func TestAFloatKeepsItsValueAsADouble(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.add(func(c *loader.Config) {
			c.Columns = []string{"f float", "a array<float>", "s struct<k:float>", "text float"}
		},
			`{"f":0.1,"a":[0.1],"s":{"k":0.1},"text":0.1}`)
		p.alter(loader.AlterOptions{Columns: []string{"f double", "a array<double>", "s map<string,double>", "text string"}})
		p.wantRows(`{f:0.10000000149011612,a:[0.10000000149011612],s:["k"=0.10000000149011612],text:"0.1"}`)
	})
}

func TestRenamesKeepKeysAndDropsLast(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(func(c *loader.Config) { c.SortBy = []string{"n desc"} }, `{"n":1,"s":{"Zip Code":"a","secret":"x"}}`)
		result := p.alter(loader.AlterOptions{Rename: []string{"n=number", "s.zip_code=zip", "s=ship"}, Drop: []string{"s.secret"}})
		p.wantRewritten(result, 1, 0)
		if changes := asJSON(result.SchemaChanges); !strings.Contains(changes, `{"what":"rename","path":"number","from":"n","to":"number"}`) {
			p.Errorf("the changes are %s", changes)
		}
		p.equal("types", typesOf(p.add(nil, `{"n":2}`, `{"n":3,"s":{"Zip Code":"b","secret":"y"}}`)), "number bigint, ship struct<zip:string>")
		p.alter(loader.AlterOptions{Columns: []string{"ship.secret string"}})
		p.add(nil, `{"n":4,"s":{"secret":"z"}}`)
		p.compact(loader.CompactOptions{})
		p.equal("rows", strings.Join(p.rowsInOrder(), " "), `{number:4,ship:{secret:"z"}} {number:3,ship:{zip:"b"}} {number:2} {number:1,ship:{zip:"a"}}`)
	})
}

func TestAColumnThatIsDeclaredAgainTakesItsFormerKeys(t *testing.T) {
	everywhere(t, func(p *place) {
		const record = `{"id":%d,"ua":"x","s":{"Zip Code":"a","n":1},"t":[{"k":1,"m":2}]}`
		p.add(nil, fmt.Sprintf(record, 1))
		p.alter(loader.AlterOptions{Rename: []string{"ua=agent", "s=ship", "s.zip_code=zip", "t[].k=kind"}})
		p.alter(loader.AlterOptions{Drop: []string{"agent", "ship", "t[].kind"}})
		p.alter(loader.AlterOptions{Rename: []string{"t=tags"}})
		p.add(nil, fmt.Sprintf(record, 2))
		_, err := loader.Alter(p.Context(), p.config, loader.AlterOptions{Columns: []string{"ship.zip string"}})
		mustFail(p.T, err, loader.ErrConfig, "--column 'ship struct<")
		p.alter(loader.AlterOptions{Columns: []string{"agent string", "ship struct<zip:string,n:int>", "tags array<struct<m:bigint,kind:int>>"}})
		p.add(nil, fmt.Sprintf(record, 3))
		p.compact(loader.CompactOptions{})
		p.wantRows(`{id:1,tags:[{m:2}]} {id:2,tags:[{m:2}]} {id:3,tags:[{m:2,kind:1}],agent:"x",ship:{zip:"a",n:1}}`)
	})
}

func TestAFormerKeyStaysWithTheColumnThatHasTakenIt(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.add(nil, `{"id":1,"ua":"x"}`)
		p.alter(loader.AlterOptions{Rename: []string{"ua=agent"}})
		p.alter(loader.AlterOptions{Drop: []string{"agent"}})
		p.alter(loader.AlterOptions{Columns: []string{"ua string", "agent string"}})
		p.add(nil, `{"id":2,"ua":"y","agent":"z"}`)
		p.compact(loader.CompactOptions{})
		p.wantRows(`{id:1} {id:2,ua:"y",agent:"z"}`)
	})
}

func TestAColumnThatTookAnothersNameIsDroppedAlone(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"id":1,"price":"old","price_v2":10}`)
		renamed := p.alter(loader.AlterOptions{Rename: []string{"price=price_old", "price_v2=price"}})
		p.equal("changes", asJSON(renamed.SchemaChanges),
			`[{"what":"rename","path":"price_old","from":"price","to":"price_old"},{"what":"rename","path":"price","from":"price_v2","to":"price"}]`)
		p.alter(loader.AlterOptions{Drop: []string{"price"}})
		p.add(nil, `{"id":2,"price":"new","price_v2":20}`)
		p.compact(loader.CompactOptions{}) // The rows are read from the files, which Iceberg has not rewritten.
		p.wantRows(`{id:1,price_old:"old"} {id:2,price_old:"new"}`)
	})
}

func TestAKeyThatLeavesItsColumnIsNoRename(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.add(nil, `{"a":"old"}`)
		p.alter(loader.AlterOptions{Rename: []string{"a=b"}})
		result := p.add(func(c *loader.Config) { c.Columns = []string{"b string KEYS ('b')"} }, `{"a":"A","b":"B"}`)
		p.equal("changes", asJSON(result.SchemaChanges), `[{"what":"column","path":"a","from":"","to":"string"}]`)
	})
}

func TestAlterLayout(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"p":"x","a":2}`, `{"p":"y","a":3}`)
		p.add(nil, `{"p":"x","a":1}`)
		const rows = `{p:"x",a:1} {p:"x",a:2} {p:"y",a:3}`
		p.wantRewritten(p.alter(loader.AlterOptions{PartitionBy: []string{"p"}}), 2, 2)
		p.wantRows(rows)
		p.wantFiles(2)
		p.equal("format", p.alter(loader.AlterOptions{Format: writers.ORC, Compression: writers.Zlib}).Format, "orc")
		p.equal("codec", p.alter(loader.AlterOptions{Format: writers.Parquet}).Compression, "gzip")
		p.wantRows(rows)
		p.alter(loader.AlterOptions{PartitionBy: []string{"none"}, SortBy: []string{"a desc"}})
		want := `{p:"y",a:3} {p:"x",a:2} {p:"x",a:1}`
		if p.fake != nil && !p.isIceberg() {
			want = `{a:3,p:"y"} {a:2,p:"x"} {a:1,p:"x"}` // Glue has a table's partition columns last.
		}
		p.equal("rows", strings.Join(p.rowsInOrder(), " "), want)
		p.wantRewritten(p.alter(loader.AlterOptions{SortBy: []string{"none"}}), 0, 0)
	})
}

func TestAlterRefusesWhatCannotWork(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		_, err := loader.Alter(p.Context(), p.config, loader.AlterOptions{Drop: []string{"a"}})
		mustFail(p.T, err, nil, "holds no table")
		p.add(func(c *loader.Config) { c.PartitionBy, c.SortBy = []string{"p"}, []string{"a"} }, `{"p":"x","a":1,"b":"","s":{"c":1}}`)
		before := p.state()
		for says, options := range map[string]loader.AlterOptions{
			"say what to change":  {},
			"--partition-by none": {Drop: []string{"p"}},
			"--sort-by none":      {Drop: []string{"a"}},
			"--drop nope: the":    {Drop: []string{"nope"}},
			"drop s itself":       {Drop: []string{"s.c"}},
			"two columns":         {Rename: []string{"a=b"}},
			"another struct":      {Rename: []string{"a=s.a"}},
			"OLD=NEW":             {Rename: []string{"a"}},
			"no such field":       {PartitionBy: []string{"nope"}},
			"is not for parquet":  {Compression: writers.Zlib},
		} {
			_, err := loader.Alter(p.Context(), p.config, options)
			mustFail(p.T, err, loader.ErrConfig, says)
		}
		p.equal("the table", p.state(), before)
		if !p.isIceberg() {
			_, err = loader.Alter(p.Context(), p.config, loader.AlterOptions{PartitionBy: []string{"b"}})
			mustFail(p.T, err, loader.ErrBadRecord, "b_part=b")
		}
	})
}

func TestARewriteIsAPhaseOfItsOwn(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.add(nil, `{"a":1}`)
		phases := map[loader.Phase]bool{}
		p.config.OnProgress = func(progress loader.Progress) { phases[progress.Phase] = true }
		p.alter(loader.AlterOptions{Columns: []string{"a string"}})
		p.equal("phases", fmt.Sprint(phases), "map[checking:true committing:true rewriting:true]")
	})
}

func TestAlterAndARacingAppend(t *testing.T) {
	everywhere(t, func(p *place) {
		p.add(nil, `{"a":1,"b":1}`)
		config := p.config
		config.OnProgress = beforeCommit(func() { p.add(nil, `{"a":2}`) })
		result, err := loader.Alter(p.Context(), config, loader.AlterOptions{Columns: []string{"a string"}})
		p.must(err)
		p.equal("rewritten rows", fmt.Sprint(result.Rows), "2")
		p.add(func(c *loader.Config) {
			c.OnProgress = beforeCommit(func() { p.alter(loader.AlterOptions{Columns: []string{"b string"}}) })
		}, `{"b":3}`)
		p.wantRows(`{a:"1",b:"1"} {a:"2"} {b:"3"}`)
	})
}
