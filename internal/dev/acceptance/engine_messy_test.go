//go:build engine

package acceptance

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/rig"
)

// messyRecords pairs each input with the row that it must become.
var messyRecords = [][2]string{
	{
		`{"ID":1,"Unit Price":3,"room":12.50,"wei":1,"seen":"2022-06-01T23:30:00.250-03:00","born":"1931-02-03","zip":"0150","gap":"",` +
			`"meta":{"k8s.io/app":"web","Tier":"a","tier":"b","9lives":true,"größe":1},"items":[{"sku":"a","at":[[1,2],[]]},null,{}],"never":null,"opts":{},"select":[]}`,
		`{"id":1,"unit_price":3,"room":"12.50","wei":1,"seen":"2022-06-02 02:30:00.250","born":"1931-02-03","zip":"0150",` +
			`"meta":{"k8s_io_app":"web","tier":"a","tier_2":"b","9lives":true,"größe":1},"items":[{"sku":"a","at":[[1,2],[]]},null,{}],"opts":{},"select":[]}`,
	},
	{
		`{"id":2,"unit price":0.1,"room":{"wing": ["n"]},"wei":-55000000000000000000123,"seen":"1955-11-05 06:00:00.5","born":"","zip":"7","gap":4,` +
			`"meta":{},"items":[{"at":[null,[null,2.5]],"Late":{"deep":{"er":"\ud83d\ude00\n"}}}],"exact":9007199254740993}`,
		`{"id":2,"unit_price":0.1,"room":"{\"wing\": [\"n\"]}","wei":-55000000000000000000123,"seen":"1955-11-05 06:00:00.5","zip":"7","gap":4,` +
			`"meta":{},"items":[{"at":[null,[null,2.5]],"late":{"deep":{"er":"😀\n"}}}],"exact":"9007199254740993.0"}`,
	},
	{
		`{"exact":0.5,"id":0,"id":3,"room":"12b","meta":null,"items":[],"_hidden":false}`,
		`{"id":3,"exact":"0.5","room":"12b","items":[],"_hidden":false}`,
	},
}

const messyColumns = "id bigint, unit_price double, room string, wei decimal(38,0), seen timestamp, born date, zip string, gap bigint, " +
	"meta struct<k8s_io_app:string,tier:string,tier_2:string,9lives:boolean,größe:bigint>, " +
	"items array<struct<sku:string,at:array<array<double>>,late:struct<deep:struct<er:string>>>>, " +
	"never string, opts map<string,string>, select array<string>, exact decimal(38,1), _hidden boolean, by_host map<string,struct<hits:bigint>>"

var awkwardValues = []string{
	"in/out", "a=b", "5% off", "%2F", "09:15", "a+b", "#1?", "it's", `"quoted"`, `back\slash`, "*[x]{y}^", " padded ", "tab\there",
	"..", "_under", "Case", "case", "null", "Ünïcødé 日本 😀", "a,b;c&d", "$1|<2>~`",
}

func TestInferredMessyDataReadsBackEqual(t *testing.T) {
	var input, want strings.Builder
	for _, pair := range messyRecords {
		fmt.Fprintln(&input, pair[0])
		fmt.Fprintln(&want, pair[1])
	}
	for n := range 300 {
		value, err := json.Marshal(awkwardValues[n%len(awkwardValues)])
		check(t, err)
		record := fmt.Sprintf(`{"id":%d,"by_host":{"Host-%d.example":{"hits":%d}},"place":%s}`, 10+n, n, n, value)
		fmt.Fprintln(&input, record)
		fmt.Fprintln(&want, record)
	}
	fmt.Fprintln(&input, `{"id":1000,"place":""}`)
	fmt.Fprintln(&want, `{"id":1000}`)

	inEachFormat(t, func(t *testing.T, u *user, r *rig.Rig, format string) {
		result := u.load(format, input.String(), "--format", format, "--compression", "zstd", "--partition-by", "place")
		equal(t, "columns", result.Columns.String(), messyColumns)
		equal(t, "partitions", result.Partitions, len(awkwardValues)+1)
		fields := parseSchema(t, messyColumns+", place string")
		expectRecords(t, fields, r.Trino.Query(t, "SELECT * FROM "+format+" ORDER BY id").Lines(), want.String())
		expectAnswer(t, r, "SELECT count(*), min(id) FROM "+format+" WHERE place = '5% off'", "[15,12]")
	})
}

func TestPartitionKeysOfEachTypeAndSource(t *testing.T) {
	r := rig.New(t)
	input := lines(
		`{"id":1,"n":-7,"ok":true,"due":"1969-12-31","cost":1.5,"geo":{"Country":"NO"},"at":"2024-02-29T23:30:00-01:00"}`,
		`{"id":2,"n":9223372036854775807,"ok":false,"due":"2024-01-01","cost":"-0.25","geo":{},"at":"1969-12-31 23:00:00"}`,
		`{"id":3}`)
	engineUser(t, r).load("t", input, "--column", "cost decimal(5,2)", "--partition-by", "n,ok,due,cost,geo.country,d=day(at)")
	expectAnswer(t, r, `SELECT * FROM "t$partitions" JOIN (SELECT id, n FROM t) USING (n)`,
		`[-7,true,"1969-12-31","1.50","NO","2024-03-01",1]`, `[9223372036854775807,false,"2024-01-01","-0.25",null,"1969-12-31",2]`)
	expectAnswer(t, r, "SELECT id FROM t WHERE n IS NULL AND ok IS NULL AND due IS NULL AND cost IS NULL AND d IS NULL", "[3]")
}

func TestInputsAndRejectsOnS3(t *testing.T) {
	r := rig.New(t)
	u := engineUser(t, r)
	r.Put(t, "in/2024/a b+c.json", []byte(lines(`{"id":1}`, `{"id":"x"}`, `{"id":2}`)))
	r.Put(t, "in/packed.gz", []byte(gzipped(t, `[{"id":3,"late":true},{"id":4}]`)))
	r.Put(t, "in/_SUCCESS", []byte("done"))
	r.Put(t, "in_old/stale.json", []byte(`{"id":-1}`))
	r.Put(t, "single.json", []byte(`{"id":5}`))
	root := "s3://" + r.Bucket + "/" + r.Prefix

	result := u.load("t", "", root+"in", root+"single.json", "--column", "id int", "--on-error", "route", "--rejects", root+"rejects/bad.ndjson")
	equal(t, "rows and rejects", [2]int{result.Rows, result.Rejected}, [2]int{5, 1})
	expectAnswer(t, r, "SELECT id, late FROM t", "[1,null]", "[2,null]", "[3,true]", "[4,null]", "[5,null]")
	reject := decode[row](t, string(r.Get(t, "rejects/bad.ndjson")))
	if !includes(reject, row{"input": root + "in/2024/a b+c.json", "line": 2.0, "path": "id", "text": `{"id":"x"}`}) {
		t.Errorf("routed %v", reject)
	}
	equalList(t, "objects beside the rejects", r.Keys(t, "rejects/"), "rejects/bad.ndjson")
	equalList(t, "open uploads", r.OpenUploads(t, ""))
}

// Hive's parser of types looks at one UTF-16 unit at a time, so to it a letter past U+FFFF is no letter.
func TestKeysInAnyScriptGiveATableThatCanBeQueried(t *testing.T) {
	r := rig.New(t)
	engineUser(t, r).load("t", `{"s":{"":1,"$":2,"日本":3,"İ":4,"ΟΔΟΣ":5,"٣":6,"²":7,"😀":8,"𠮷田":9,"𝟘":10}}`)
	expectAnswer(t, r, "SELECT s FROM t", "[[1,2,3,4,5,6,7,8,9,10]]")
}
