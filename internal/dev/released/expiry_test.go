package released

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

func TestIcebergLoadIDsOutliveTheReleasesSnapshots(t *testing.T) {
	t.Parallel()
	w := restore(t, "iceberg")
	const appending = "--table-format iceberg --if-exists append "
	w.load(appending, `{"id":4}`)
	w.expireSnapshots()
	for _, id := range []string{"first", "third"} {
		equal(t, "a repeat of "+id, w.load(appending+"--load-id "+id, `{"id":99}`).Status, "already-loaded")
	}
}

// expireSnapshots leaves only the latest snapshot in the table's metadata, as an engine's upkeep would.
func (w *world) expireSnapshots() {
	table, _ := w.fake.Table(fakeaws.Database, tableName)
	url := table.Parameters["metadata_location"]
	var metadata map[string]json.RawMessage
	check(w.t, json.Unmarshal(w.content(url), &metadata))
	for _, name := range []string{"snapshots", "snapshot-log"} {
		var history []json.RawMessage
		check(w.t, json.Unmarshal(metadata[name], &history))
		metadata[name] = fmt.Appendf(nil, "[%s]", history[len(history)-1])
	}
	text, err := json.Marshal(metadata)
	check(w.t, err)
	w.fake.PutObject(fakeaws.Bucket, strings.TrimPrefix(url, bucketURL), text)
}
