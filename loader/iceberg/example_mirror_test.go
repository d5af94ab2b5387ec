package iceberg_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// With a sequence, an event that arrives late does not replace a newer one.
func ExampleFormat_mirror() {
	folder, err := os.MkdirTemp("", "accounts")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = os.RemoveAll(folder) }()

	config := loader.Config{
		Database: "shop", Table: "accounts", Location: folder, TableFormat: iceberg.Format(),
		IfExists: loader.Upsert, Key: []string{"id"}, SequenceBy: []string{"version"},
	}
	for _, event := range []string{`{"id":1,"version":5,"plan":"pro"}`, `{"id":1,"version":3,"plan":"free"}`} {
		result, err := loader.Load(context.Background(), config, loader.Reader("events", strings.NewReader(event)))
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(*result.Inserted, "inserted,", *result.Stale, "stale")
	}
	// Output:
	// 1 inserted, 0 stale
	// 0 inserted, 1 stale
}
