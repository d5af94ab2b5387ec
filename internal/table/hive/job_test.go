package hive

import (
	"fmt"
	"testing"

	"github.com/athenaload/athenaload/internal/table/target"
)

func TestAPartListsOnlyItsShardsFiles(t *testing.T) {
	for key, own := range map[string]bool{
		"p=1/t-00001.parquet": true, "t-00001_00002.orc": true,
		"t-00002.parquet": false, "t.parquet": false, "../t-00001.parquet": false, "_athenaload/t-00001.parquet": false,
	} {
		part := target.Part{Shard: 1, Files: fmt.Appendf(nil, `[{"key":%q}]`, key)}
		if _, err := filesOf(target.Request{Table: "t"}, target.Job{}, part); (err == nil) != own {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
