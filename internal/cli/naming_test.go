package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

func TestOneWayToNameATable(t *testing.T) {
	flags := []string{"--table", "shop.orders", "--location", filepath.Join(t.TempDir(), "t"), "--register", "none", "--table-format", "hive", "--single-writer"}
	input := writeFile(t, `{"a":1}`)
	for _, line := range []string{
		"load " + input, "describe", "history", "compact", "alter --sort-by a", "recover",
		"job plan --if-exists append --shards 1 --load-id j " + input, "job infer --shard 0 --load-id j", "job stage --shard 0 --load-id j",
		"job status --load-id j", "job commit --load-id j", "undo",
	} {
		run{}.want(t, exitOK, append(strings.Fields(line), flags...)...)
	}
	contains(t, run{}.want(t, exitOK, append([]string{"recover", "shop.orders"}, flags[2:]...)...).stdout, `"database":"shop","table":"orders"`)

	contains(t, run{}.want(t, exitOK, append([]string{"history"}, flags...)...).stdout, " create ")

	describe := append([]string{"describe"}, flags...)
	contains(t, run{env: map[string]string{"ATHENALOAD_DATABASE": "other"}}.want(t, exitOK, describe...).stdout, "shop.orders")
	run{}.want(t, exitOK, append(describe, "--database", "SHOP")...)
	contains(t, run{}.want(t, exitConfig, append(describe, "--database", "other")...).stderr, "--database says other")
	contains(t, run{}.want(t, exitConfig, "load", "--table", "a.b.c").stderr, "DATABASE.TABLE")
}

func TestDescribeKeepsADotInATablesOwnName(t *testing.T) {
	fake := startAWS(t, fakeaws.Options{})
	for _, name := range []string{"shop.orders", "orders", "items"} {
		fake.PutTable("shop", types.TableInput{Name: &name, StorageDescriptor: &types.StorageDescriptor{Location: new("s3://lake/" + name)}})
	}
	for line, want := range map[string]string{
		"--database shop --table shop.orders": "s3://lake/shop.orders",
		"shop.shop.orders":                    "s3://lake/shop.orders",
		"--table shop.orders":                 "s3://lake/orders",
		"--database shop --table shop.items":  "s3://lake/items",
	} {
		contains(t, run{}.want(t, exitOK, strings.Fields("describe "+line)...).stdout, want)
	}
}

func TestDescribeByNameShowsWhatTheTableRemembers(t *testing.T) {
	startAWS(t, fakeaws.Options{})
	for _, format := range []string{"hive", "iceberg"} {
		piping(`{"id":1,"at":"2024-11-03T10:00:00Z","secret":2}`).want(t, exitOK, "load", "--table", "db."+format, "--location", "s3://lake/"+format,
			"--table-format", format, "--register", "glue", "--partition-by", "dt=day(at)", "--sort-by", "id", "--drop", "secret")
		contains(t, run{}.want(t, exitOK, "describe", "db."+format).stdout, "Format        parquet", "day(at)", "Sort by       id", "Drop          secret")
	}
}
