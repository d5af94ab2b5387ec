package metadata

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
)

const foreign = `{"format-version":2,"table-uuid":"u","location":"s3://b/t","last-sequence-number":5,"last-updated-ms":9000000000000,
"schema":{},"partition-spec":[],"last-column-id":2,"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,"identifier-field-ids":[1],"fields":[
{"id":1,"name":"id","required":true,"type":"long"},{"id":2,"name":"region","required":false,"type":"string"}]}],
"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[{"name":"b","transform":"bucket[4]","source-id":1,"field-id":1000},
{"name":"region","transform":"identity","source-id":2,"field-id":1001}]}],"last-partition-id":1001,
"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}],"current-snapshot-id":9007199254740993,
"refs":{"main":{"snapshot-id":9007199254740993,"type":"branch","min-snapshots-to-keep":7},"audit":{"snapshot-id":1,"type":"tag"}},
"statistics":[{"snapshot-id":9007199254740993,"statistics-path":"s3://b/t/stats"}],"snapshots":[
{"snapshot-id":1,"sequence-number":1,"key-id":"k"},{"snapshot-id":3,"parent-snapshot-id":2,"sequence-number":3},
{"snapshot-id":4,"parent-snapshot-id":3,"sequence-number":4},{"snapshot-id":9007199254740993,"parent-snapshot-id":3,"sequence-number":5}]}`

func parse(t *testing.T, text string) *Table {
	t.Helper()
	table, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestACommitKeepsWhatOthersWrote(t *testing.T) {
	base := parse(t, foreign)
	before, _ := base.Marshal()
	next := base.Next("s3://b/t/metadata/old.json")
	next.UseSchema(append(base.Schema().Fields(), iceberg.NestedField{ID: 3, Name: "b", Type: iceberg.StringType{}}))
	next.NamePartitions(nil)
	next.Commit(6, "list", nil)
	data, err := next.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"statistics":[{"snapshot-id":9007199254740993,"statistics-path":"s3://b/t/stats"}]`,
		`"main":{"snapshot-id":6,"type":"branch","min-snapshots-to-keep":7}`, `"audit":{"snapshot-id":1,"type":"tag"}`,
		`"parent-snapshot-id":9007199254740993,"sequence-number":6,"timestamp-ms":9000000000001`,
		`"metadata-log":[{"metadata-file":"s3://b/t/metadata/old.json","timestamp-ms":9000000000000}]`,
		`{"snapshot-id":1,"sequence-number":1,"key-id":"k"}`,
		`"schema-id":1,"identifier-field-ids":[1]`, `"last-column-id":3`, `"name":"b_part"`, `"name":"region","transform":"identity"`,
	} {
		if !bytes.Contains(data, []byte(want)) {
			t.Errorf("no %s in %s", want, data)
		}
	}
	if bytes.Contains(data, []byte(`"schema":`)) || bytes.Contains(data, []byte(`"partition-spec":`)) {
		t.Errorf("version 1's members stay in %s", data)
	}
	if after, _ := base.Marshal(); !bytes.Equal(before, after) {
		t.Errorf("the base changed: %s", after)
	}
}

func TestExpiryKeepsWhatTheTableAsksFor(t *testing.T) {
	const newest = 9007199254740993
	plain := strings.Replace(foreign, `,"min-snapshots-to-keep":7`, "", 1)
	with := func(properties string) string { return `{"properties":{` + properties + `},` + plain[1:] }
	for name, c := range map[string]struct {
		text string
		want []int64
	}{
		"a tag":            {plain, []int64{1, newest}},
		"main's own count": {foreign, []int64{1, 3, newest}},
		"a count":          {with(`"history.expire.min-snapshots-to-keep":"2"`), []int64{1, 3, newest}},
		"an age":           {with(`"history.expire.max-snapshot-age-ms":"9000000000000"`), []int64{1, 3, 4, newest}},
		"Athena's age":     {with(`"vacuum_max_snapshot_age_seconds":"9000000000"`), []int64{1, 3, 4, newest}},
		"no collection":    {with(`"gc.enabled":"false"`), []int64{1, 3, 4, newest}},
		"a branch":         {strings.Replace(plain, `1,"type":"tag"`, `4,"type":"branch"`, 1), []int64{3, 4, newest}},
		"statistics":       {strings.Replace(plain, `9007199254740993,"statistics-path"`, `4,"statistics-path"`, 1), []int64{1, 4, newest}},
	} {
		table := parse(t, c.text)
		table.Expire(func(Snapshot) bool { return true })
		var got []int64
		for _, snapshot := range table.Snapshots {
			got = append(got, snapshot.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestExpiryLeavesNoGapInTheLog(t *testing.T) {
	table := parse(t, foreign).Next("old")
	table.SnapshotLog = []snapshotLogEntry{{1, 1}, {4, 2}, {3, 3}}
	table.Expire(func(s Snapshot) bool { return s.ID == 4 })
	if want := []snapshotLogEntry{{3, 3}}; !slices.Equal(table.SnapshotLog, want) {
		t.Errorf("got %v, want %v", table.SnapshotLog, want)
	}
}

func TestSpecsLoseOnlyTheFieldsFromADroppedColumnOn(t *testing.T) {
	next := parse(t, foreign).Next("old")
	next.UseSchema(next.Schema().Fields()[:1])
	if err := next.TrimSpecs(); err != nil {
		t.Fatal(err)
	}
	if fields := SpecFields(next.Specs[0]); len(fields) != 1 || fields[0].FieldID != 1000 {
		t.Errorf("got %v", fields)
	}

	next = parse(t, strings.Replace(foreign, `"sequence-number":4`, `"sequence-number":4,"summary":{"total-equality-deletes":"1"}`, 1)).Next("old")
	next.UseSchema(next.Schema().Fields()[:1])
	if err := next.TrimSpecs(); err == nil {
		t.Error("widened the reach of equality deletes")
	}
}

func TestCompressedMetadataIsRead(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(foreign)); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	if table := parse(t, zipped.String()); table.Location != "s3://b/t" {
		t.Errorf("got %+v", table)
	}
}

func TestIncompleteMetadataIsRefused(t *testing.T) {
	for _, member := range []string{"format-version", "schemas", "partition-specs", "snapshots"} {
		var members map[string]json.RawMessage
		if err := json.Unmarshal([]byte(foreign), &members); err != nil {
			t.Fatal(err)
		}
		delete(members, member)
		data, _ := json.Marshal(members)
		if _, err := Parse(data); err == nil {
			t.Errorf("read metadata without %s", member)
		}
	}
}
