//go:build aws || engine

package smoke

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	gluetypes "github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/store/s3store"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
	"github.com/athenaload/athenaload/writers"
)

const (
	first = `{"id":1,"country":"DE","sent":"2024-10-15T11:12:13.456Z","total":12.5,"ship":{"city":"Köln"},"tags":["a","b"]}
{"id":2,"country":"JP","sent":"1999-12-31 23:59:59","total":0.01,"ship":null,"tags":[]}`
	second = `{"id":3,"country":"DE","coupon":"WINTER"}`
	third  = `{"id":3,"country":"US","coupon":"SPRING"}`
)

// smoke loads and queries a table of each kind. All that it makes is in one
// new database and under one new prefix, which share the name that it returns.
func smoke(t *testing.T, bucket, workgroup string, register loader.Register) string {
	name := "athenaload_smoke_" + strings.ToLower(rand.Text()[:12])
	folder := "s3://" + bucket + "/" + name + "/"
	connection := athena.Connection{Workgroup: workgroup, QueryResults: folder + "results/"}
	client, err := athena.Connect(t.Context(), connection)
	must(t, err)
	t.Logf("using the database %s and %s", name, folder)
	t.Cleanup(client.Close)
	t.Cleanup(func() { removeObjects(t, s3store.NewClient(client.Config()), bucket, name+"/") })
	t.Cleanup(func() { removeDatabase(t, glue.NewFromConfig(client.Config()), name) })

	for _, config := range []loader.Config{
		{Table: "hive_parquet", Compression: writers.Snappy},
		{Table: "hive_orc", Format: writers.ORC, Compression: writers.Zlib},
		{Table: "projected", Compression: writers.Zstd, Projection: true},
		{Table: "iceberg_parquet", TableFormat: iceberg.Format()},
	} {
		config.Database, config.BaseLocation, config.CreateDatabase = name, folder, true
		config.Connection, config.Register, config.Verify = connection, register, true
		config.PartitionBy, config.Columns = []string{"country"}, []string{"total decimal(8,2)"}
		t.Run(config.Table, func(t *testing.T) { table{t, client, config}.exercise() })
	}
	return name
}

type table struct {
	*testing.T
	client *athena.Client
	config loader.Config
}

func (t table) exercise() {
	t.load(loader.Error, first)
	t.want("id, country, CAST(sent AS timestamp(3)), total, ship.city, cardinality(tags)",
		"1|DE|2024-10-15 11:12:13.456|12.50|Köln|2", "2|JP|1999-12-31 23:59:59.000|0.01|NULL|0")
	t.load(loader.Append, second)
	t.want("id, country, coupon", "1|DE|NULL", "2|JP|NULL", "3|DE|WINTER")
	if t.config.TableFormat != nil {
		t.load(loader.Upsert, third, "id")
		t.want("id, country, coupon", "1|DE|NULL", "2|JP|NULL", "3|US|SPRING")
	}
	t.load(loader.Overwrite, third)
	t.want("id, country, coupon", "3|US|SPRING")
}

func (t table) load(mode loader.IfExists, records string, key ...string) {
	t.Helper()
	t.config.IfExists, t.config.Key = mode, key
	if _, err := loader.Load(t.Context(), t.config, loader.Reader("records", strings.NewReader(records))); err != nil {
		t.Fatalf("--if-exists %s: %v", mode, err)
	}
}

func (t table) want(columns string, wanted ...string) {
	t.Helper()
	sql := "SELECT " + columns + " FROM " + t.config.Table + " ORDER BY id"
	result, err := t.client.Query(t.Context(), athena.Query{SQL: sql, Database: t.config.Database})
	must(t.T, err)
	var rows []string
	for row, err := range result.Rows(t.Context()) {
		must(t.T, err)
		cells := slices.Repeat([]string{"NULL"}, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = *cell
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	if !slices.Equal(rows, wanted) {
		t.Errorf("%s gave %q, want %q", sql, rows, wanted)
	}
}

// Glue removes a database's tables and partitions with it. The test's own context has ended by now.
func removeDatabase(t *testing.T, client *glue.Client, name string) {
	_, err := client.DeleteDatabase(context.Background(), &glue.DeleteDatabaseInput{Name: &name})
	if _, absent := errors.AsType[*gluetypes.EntityNotFoundException](err); !absent {
		must(t, err)
	}
}

func removeObjects(t *testing.T, client *s3.Client, bucket, prefix string) {
	ctx := context.Background()
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		must(t, err)
		for _, object := range page.Contents {
			_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: object.Key})
			must(t, err)
		}
	}
	for pages := s3.NewListMultipartUploadsPaginator(client, &s3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		must(t, err)
		for _, upload := range page.Uploads {
			t.Errorf("a load left the upload of %s open", *upload.Key)
			_, err := client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &bucket, Key: upload.Key, UploadId: upload.UploadId})
			must(t, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
