package loader_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

const hmacKey = "ATHENALOAD_HMAC_KEY"

func TestShapedLoads(t *testing.T) {
	for name, c := range map[string]struct {
		config             loader.Config
		lines, types, rows string
		filtered           int64
	}{
		"cloudtrail": {
			loader.Config{Source: loader.CloudTrail},
			`{"Records":[{"eventName":"A","apiVersion":"2012-08-10","requestParameters":{"k": 1}}]}` + "\n" + `{"digestStartTime":"2024-01-01T00:00:00Z"}`,
			"eventname string, apiversion string, requestparameters string", `{eventname:"A",apiversion:"2012-08-10",requestparameters:"{\"k\": 1}"}`, 1,
		},
		"cloudwatch-logs": {
			loader.Config{Source: loader.CloudWatchLogs},
			`{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":""}]}{"owner":"1","logGroup":"g","logStream":"2024/11/03","logEvents":[{"id":"7","timestamp":1730662890123,"message":"up"}]}`,
			"owner string, loggroup string, logstream string, id string, timestamp timestamp, message string",
			`{owner:"1",loggroup:"g",logstream:"2024/11/03",id:"7",timestamp:2024-11-03T19:41:30.123Z,message:"up"}`, 1,
		},
		"dynamodb": {
			loader.Config{Source: loader.DynamoDB}, `{"Item":{"pk":{"S":"007"},"day":{"S":"2024-11-03"},"n":{"N":"12"},"tags":{"SS":["x"]},"m":{"M":{"on":{"BOOL":true}}}}}`,
			"pk string, day string, n bigint, tags array<string>, m struct<on:boolean>", `{pk:"007",day:"2024-11-03",n:12,tags:["x"],m:{on:true}}`, 0,
		},
		"mongodb": {
			loader.Config{Source: loader.MongoDB}, `{"_id":{"$oid":"5f1d"},"n":{"$numberLong":"7"},"at":{"$date":{"$numberLong":"1730662890123"}}}`,
			"_id string, n bigint, at timestamp", `{_id:"5f1d",n:7,at:2024-11-03T19:41:30.123Z}`, 0,
		},
		"jq": {
			loader.Config{JQ: "select(.keep) | {a: .v[]}"}, `{"keep":true,"v":[9007199254740993,2]}` + "\n" + `{"keep":false,"v":[3]}`,
			"a bigint", `{a:9007199254740993} {a:2}`, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := inNewFolder(t, c.config)
			config.DryRun = true
			dry := mustLoad(t, config, c.lines)
			config.DryRun = false
			for _, result := range []loader.Result{dry, mustLoad(t, config, c.lines)} {
				if typesOf(result) != c.types || result.Filtered != c.filtered {
					t.Errorf("got %s with %d filtered", typesOf(result), result.Filtered)
				}
				wantWarnings(t, result.Warnings)
			}
			wantRows(t, config.Location, c.rows)
		})
	}
}

func TestTheTableRemembersItsShaping(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		const item = `{"a":{"N":"1"},"b":{"N":"2"},"ssn":{"S":"x"}}`
		first, later := p.config, p.in(loader.Append)
		first.Source, first.Drop, first.JQ = loader.DynamoDB, []string{"SSN"}, ".c = .a"
		mustLoad(p.T, first, item)
		p.equal("an append's columns", typesOf(mustLoad(p.T, later, item)), "a bigint, b bigint, c bigint")

		later.Drop = []string{"b"}
		wantWarnings(p.T, mustLoad(p.T, later, item).Warnings, "b: is dropped, so it is null in new rows")
		p.equal("an overwrite's columns", typesOf(mustLoad(p.T, p.in(loader.Overwrite), item)), "a bigint, c bigint")

		otherSource, otherProgram := later, p.in(loader.Overwrite)
		otherSource.Source, otherProgram.JQ = loader.MongoDB, "."
		for _, config := range []loader.Config{otherSource, otherProgram} {
			_, err := loader.Load(p.Context(), config, piped(item))
			mustFail(p.T, err, loader.ErrConfig, "contradicts the table")
		}
	})
}

func TestTheTableNoticesAnotherKey(t *testing.T) {
	config := inNewFolder(t, loader.Config{JQ: ".a |= hmac", IfExists: loader.Append})
	t.Setenv(hmacKey, "first")
	mustLoad(t, config, `{"a":"x"}`)
	config.JQ = ""
	mustLoad(t, config, `{"a":"x"}`)
	for key, words := range map[string]string{"": "so set " + hmacKey, "second": "is not the key"} {
		t.Setenv(hmacKey, key)
		_, err := loader.Load(t.Context(), config, piped(`{"a":"x"}`))
		mustFail(t, err, loader.ErrConfig, words)
	}
	if rows := storedRows(t, config.Location); len(rows) != 2 || rows[0] != rows[1] || len(rows[0]) != len(`{a:""}`)+64 {
		t.Errorf("the table holds %v", rows)
	}
}

func TestAHiddenValueAppearsNowhere(t *testing.T) {
	t.Setenv(hmacKey, "key")
	lines := []string{`{"n":1,"ssn":"secret"}`, `{"n":"x","ssn":"secret"}`, `{"n":1,"ssn":"secret"`, `"secret"`, `{"ssn":secret}`}
	for _, c := range []struct {
		config loader.Config
		text   string
	}{
		{loader.Config{Drop: []string{"ssn"}}, `{"n":"x"}`},
		{loader.Config{JQ: "del(.ssn)"}, `{"n":"x"}`},
		{loader.Config{JQ: ".ssn |= hmac"}, ""},
	} {
		config := inNewFolder(t, c.config)
		config.Columns, config.OnError, config.Rejects = []string{"n int"}, loader.Route, filepath.Join(t.TempDir(), "rejects")
		var said strings.Builder
		var rejects []string
		config.OnReject = func(e *loader.RecordError) error {
			rejects = append(rejects, fmt.Sprintf("%d:%s", e.Line, e.Text))
			said.WriteString(e.Error())
			return nil
		}
		config.DryRun = true
		said.WriteString(asJSON(mustLoad(t, config, lines...)))
		config.DryRun = false
		said.WriteString(asJSON(mustLoad(t, config, lines...)))
		file, err := os.ReadFile(config.Rejects)
		if all := said.String() + string(file) + fmt.Sprint(storedRows(t, config.Location)); err != nil || strings.Contains(all, "secret") {
			t.Errorf("got %v, and %s", err, all)
		}
		if got, want := strings.Join(rejects, " "), "2:"+c.text+" 3: 4: 5:"; got != want {
			t.Errorf("the rejects are %s, want %s", got, want)
		}
	}
}

func TestAFollowedStreamKeepsNoDroppedValue(t *testing.T) {
	config := inNewFolder(t, loader.Config{IfExists: loader.Append, Drop: []string{"ssn"}, Columns: []string{"n int"}, TempDir: t.TempDir()})
	mustLoad(t, config, `{"n":1}`)
	config.Drop = nil
	_, err := loader.Follow(t.Context(), config, loader.FollowOptions{Interval: time.Hour}, piped(`{"n":2,"ssn":"secret"}`, `{"ssn":"secret"`, `{"n":3}`))
	mustFail(t, err, loader.ErrBadRecord, "without 1 bad record")
	kept, readErr := os.ReadFile(err.Error()[strings.LastIndex(err.Error(), " from ")+len(" from "):])
	if readErr != nil || string(kept) != "{\"n\":2}\n{\"n\":3}\n" {
		t.Errorf("kept %q, %v", kept, readErr)
	}
}

func TestAJobShapesItsShardsWithOneKey(t *testing.T) {
	for _, format := range []loader.TableFormat{nil, iceberg.Format()} {
		p := &place{T: t, home: t.TempDir(), config: inNewFolder(t, loader.Config{TableFormat: format})}
		p.Setenv(hmacKey, "first")
		config := p.config
		config.LoadID, config.JQ, config.Drop = "j", "select(.a > 1) | .h |= hmac", []string{"ssn"}
		const text = `{"a":1}` + "\n" + `{"a":2,"h":"x","ssn":"y"}` + "\n"
		_, err := loader.PlanJob(p.Context(), config, 2, loader.Path(p.write("1.json", text)), loader.Path(p.write("2.json", text)))
		p.must(err)
		for _, step := range []func(context.Context, loader.Config, int) (loader.Shard, error){loader.InferShard, loader.StageShard} {
			_, err = step(p.Context(), config, 0)
			p.must(err)
			_, err = loader.InferShard(p.Context(), config, 1)
			p.must(err)
		}
		p.Setenv(hmacKey, "second")
		_, err = loader.StageShard(p.Context(), config, 1)
		mustFail(p.T, err, loader.ErrConfig, "give each step the same")
		p.Setenv(hmacKey, "first")
		_, err = loader.StageShard(p.Context(), config, 1)
		p.must(err)

		p.Setenv(hmacKey, "")
		result, err := loader.CommitJob(p.Context(), config)
		p.must(err)
		p.equal("the result", fmt.Sprint(result.Rows, result.Filtered, " ", typesOf(result)), "2 2 a bigint, h string")
		p.Setenv(hmacKey, "second")
		_, err = loader.Load(p.Context(), p.in(loader.Append), piped(text))
		mustFail(p.T, err, loader.ErrConfig, "is not the key")
	}
}

func TestHints(t *testing.T) {
	for document, want := range map[string]string{
		`{"Records":[{"eventName":"A"}]}`:                                      "--source cloudtrail",
		`{"messageType":"DATA_MESSAGE","logEvents":[{"id":"1"}]}`:              "--source cloudwatch-logs",
		`{"Item":{"pk":{"S":"a"},"on":{"BOOL":true}}}`:                         "--source dynamodb",
		`{"_id":{"$oid":"5f1d"},"a":1}`:                                        "--source mongodb",
		`{"a":{"0":1,"1":2},"b":{"0":"x","1":"y"}}`:                            `orient="records"`,
		`{"page":1,"data":{"total":2,"products":[{"a":1}]}}`:                   `--records "data.products"`,
		`{"timestamp":1,"action":"ALLOW","ruleGroupList":[{"ruleGroup":"a"}]}`: "",
		`{"id":1,"items":[{"a":1},{"a":2}]}`:                                   "",
	} {
		got := strings.Join(mustLoad(t, inNewFolder(t, loader.Config{DryRun: true}), document).Warnings, "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", document, got, want)
		}
	}
	nested := mustLoad(t, inNewFolder(t, loader.Config{DryRun: true, Drop: []string{"ssn"}}), `{"user":{"ssn":"x"}}`)
	wantWarnings(t, nested.Warnings, "--drop ssn: no record has", "user.ssn: is kept")
}

func TestAnExportsFolderLoadsWithoutItsManifests(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		p.must(os.MkdirAll(p.path("in/month=01"), 0o700))
		p.write("in/manifest-files.md5", "nqEH3Q==")
		p.write("in/month=01/items.json", `{"Item":{"a":{"N":"1"}}}`)
		first := p.config
		first.Source, first.PartitionBy = loader.DynamoDB, []string{"month"}
		for _, config := range []loader.Config{first, p.in(loader.Append)} {
			result, err := loader.Load(p.Context(), config, loader.Path(p.path("in")))
			p.must(err)
			p.equal("rows, inputs and partitions", fmt.Sprint(result.Rows, result.Inputs, result.Partitions), "1 1 1")
		}
	})
}

func TestHMACMissesNoSpellingOfItsKey(t *testing.T) {
	t.Setenv(hmacKey, "secret")
	config := inNewFolder(t, loader.Config{JQ: ".email |= hmac", OnError: loader.Discard})
	const lines = `{"email":"a"}` + "\n" + `{"Email":"b"}`
	if result := mustLoad(t, config, lines); typesOf(result) != "email string" || result.Rejected != 1 {
		t.Errorf("got %s with %d rejected", typesOf(result), result.Rejected)
	}
	config = inNewFolder(t, loader.Config{JQ: `walk(if type == "object" then with_entries(.key |= ascii_downcase) else . end) | .email |= hmac`})
	if result := mustLoad(t, config, lines); typesOf(result) != "email string" || result.Rows != 2 {
		t.Errorf("with the advice, got %s and %d rows", typesOf(result), result.Rows)
	}
}

func TestANewDropThatFindsNothingWarns(t *testing.T) {
	config := inNewFolder(t, loader.Config{Drop: []string{"user.sn", "card"}, IfExists: loader.Append})
	const line = `{"user":{"ssn":"x"},"Card":1}`
	wantWarnings(t, mustLoad(t, config, line).Warnings, "--drop user.sn: no record has this field")
	wantWarnings(t, mustLoad(t, config, line).Warnings)
}

func TestASourcesDecimalsAreNotTakenForPrintedDoubles(t *testing.T) {
	for source, line := range map[loader.Source]string{
		loader.DynamoDB: `{"a":{"N":"90071992547409.93"},"b":{"N":"9.0000000000000001"},"c":{"N":"0.30000000000000004"}}`,
		loader.MongoDB:  `{"a":{"$numberDecimal":"90071992547409.93"},"b":{"$numberDecimal":"9.0000000000000001"},"c":{"$numberDouble":"0.30000000000000003"}}`,
	} {
		config := inNewFolder(t, loader.Config{Source: source})
		if got := typesOf(mustLoad(t, config, line)); got != "a decimal(38,4), b decimal(38,17), c double" {
			t.Errorf("%s gives %s", source, got)
		}
		// Decimals are shown without their point.
		wantRows(t, config.Location, `{a:900719925474099300,b:900000000000000010,c:0.30000000000000004}`)
	}
}
