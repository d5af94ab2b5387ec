package loader_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

func TestTheTableRemembersWhatToDoWithExtraFields(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		first, later := p.config, p.in(loader.Append)
		first.Schema = declare(p.T, "a bigint")
		mustLoad(p.T, first, `{"a":1,"ssn":"x"}`)
		result := mustLoad(p.T, later, `{"a":2,"ssn":"y"}`)
		p.equal("columns", typesOf(result), "a bigint")
		wantWarnings(p.T, result.Warnings, "ssn: is not in the schema")

		rejecting := later
		rejecting.ExtraFields = loader.RejectExtra
		p.equal("changes", asJSON(mustLoad(p.T, rejecting, `{"a":3}`).SchemaChanges), `[{"what":"extra-fields","from":"drop","to":"reject"}]`)
		_, err := loader.Load(p.Context(), later, piped(`{"a":4,"ssn":"z"}`))
		mustFail(p.T, err, loader.ErrBadRecord, "ssn")
	})
}

func TestALoadSaysWhatItChangedAndRemoved(t *testing.T) {
	inEachFormat(t, true, func(p *place) {
		first := p.config
		first.PartitionBy = []string{"p"}
		p.equal("a new table's changes", asJSON(mustLoad(p.T, first, `{"p":"x","s":{"a":1}}`, `{"p":"y"}`).SchemaChanges), "null")
		added := mustLoad(p.T, p.in(loader.Append), `{"p":"x","s":{"b":true},"n":1}`, `{"p":"x"}`)
		p.equal("an append's changes", asJSON(added.SchemaChanges)+asJSON(added.Removed),
			`[{"what":"column","path":"s.b","from":"","to":"boolean"},{"what":"column","path":"n","from":"","to":"bigint"}]null`)

		if r := mustLoad(p.T, p.in(loader.OverwritePartitions), `{"p":"x"}`).Removed; r.Files != 2 || r.Partitions != 1 || r.Bytes == 0 {
			p.Errorf("replacing a partition removed %+v", r)
		}
		overwrite := p.in(loader.Overwrite)
		overwrite.Format = "orc"
		result := mustLoad(p.T, overwrite, `{"p":"z","n":"text"}`)
		if r := result.Removed; r.Files != 2 || r.Partitions != 2 {
			p.Errorf("the overwrite removed %+v", r)
		}
		p.equal("an overwrite's changes", asJSON(result.SchemaChanges), `[{"what":"column","path":"n","from":"bigint","to":"string"},`+
			`{"what":"column","path":"s","from":"struct\u003ca:bigint,b:boolean\u003e","to":""},`+
			`{"what":"format","from":"parquet","to":"orc"},{"what":"partition-by","from":"p","to":""}]`)
		_, err := loader.Load(p.Context(), p.in(loader.OverwritePartitions), piped(`{"p":"x"}`))
		mustFail(p.T, err, loader.ErrConfig, "no partitions")
	})
}

func TestALaterCommandNeedsOnlyTheTablesName(t *testing.T) {
	inEachFormat(t, true, func(p *place) {
		mustLoad(p.T, p.config, `{"a":1}`)
		named := loader.Config{Database: p.config.Database, Table: "t", IfExists: loader.Append, Connection: p.config.Connection}
		result := mustLoad(p.T, named, `{"a":2}`)
		p.equal("the table", result.TableFormat+" "+result.Location, p.config.TableFormat.Name()+" "+p.config.Location+"/")
		recovery, err := loader.Recover(p.Context(), named, loader.RecoverOptions{})
		p.must(err)
		wantWarnings(p.T, recovery.Warnings)

		if table, _ := p.fake.Table(fakeaws.Database, "t"); table.Parameters["metadata_location"] != "" {
			// Trino's commits leave the location out.
			p.fake.PutTable(fakeaws.Database, types.TableInput{Name: table.Name, TableType: table.TableType, Parameters: table.Parameters})
			p.equal("the location after Trino", mustLoad(p.T, named, `{"a":3}`).Location, result.Location)
		}

		named.Table = "missing"
		_, err = loader.Load(p.Context(), named, piped(`{"a":2}`))
		mustFail(p.T, err, loader.ErrConfig, "--location is required")
	})
}

func TestANullInATypedPartitionKeyIsNamed(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	config := loader.Config{Database: fakeaws.Database, Table: "t", Location: "s3://lake/t/", PartitionBy: []string{"n", "s"}, Connection: fake.Connection("loader")}
	wantWarnings(t, mustLoad(t, config, `{"a":1,"n":1,"s":"x"}`, `{"a":2}`).Warnings, "n: has a null")
}

func TestVerifyNamesTheValuesOfAnInjectedKey(t *testing.T) {
	fake := fakeaws.Start(t, fakeaws.Options{})
	config := loader.Config{Database: fakeaws.Database, Table: "t", Location: "s3://lake/t/", PartitionBy: []string{"shop"}, Connection: fake.Connection("loader")}
	mustLoad(t, config, `{"a":1,"shop":"x"}`)
	table, _ := fake.Table(fakeaws.Database, "t")
	table.Parameters["projection.enabled"], table.Parameters["projection.shop.type"] = "true", "injected"
	fake.PutTable(fakeaws.Database, types.TableInput{
		Name: table.Name, TableType: table.TableType, Parameters: table.Parameters, StorageDescriptor: table.StorageDescriptor, PartitionKeys: table.PartitionKeys,
	})
	config.IfExists, config.Verify = loader.Append, true
	_, _ = loader.Load(t.Context(), config, piped(`{"a":2,"shop":"y"}`, `{"a":3,"shop":"b c"}`)) // The fake counts no rows.
	queries := fake.Queries()
	if sql := queries[len(queries)-1].SQL; !strings.HasSuffix(sql, `AND "shop" IN ('b c', 'y')`) {
		t.Errorf("the count was %s", sql)
	}
}

func TestAnOverwriteNamesAChangeOfCodec(t *testing.T) {
	everywhere(t, func(p *place) {
		snappy := func(c *loader.Config) { c.IfExists, c.Compression = loader.Overwrite, "snappy" }
		p.add(snappy, `{"a":1}`)
		same := p.add(snappy, `{"a":1}`)
		p.equal("with the flag", fmt.Sprint(same.SchemaChanges, same.Warnings), "[] []")
		byDefault := map[bool]string{false: "none", true: "zstd"}[p.isIceberg()]
		changed := mustLoad(p.T, p.in(loader.Overwrite), `{"a":1}`)
		p.equal("without it", asJSON(changed.SchemaChanges), `[{"what":"compression","from":"snappy","to":"`+byDefault+`"}]`)
		wantWarnings(p.T, changed.Warnings, "--compression: is not given, so the overwrite changes the table's codec from snappy")
	})
}
