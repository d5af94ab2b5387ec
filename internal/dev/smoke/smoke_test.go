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

	keyed = `{"id":1,"store":7,"sold":"2024-02-29","aisle":"a"}
{"id":2,"store":-1,"sold":"2024-03-01","aisle":"b"}`
	nullTextKey   = `{"id":3,"store":7,"sold":"2024-03-01","aisle":null}`
	nullTypedKeys = `{"id":4,"store":null,"sold":null,"aisle":"a"}`

	comment = "it's the sum, in €"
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
		config.PartitionBy, config.Columns = []string{"country"}, []string{"total decimal(8,2) COMMENT '" + strings.ReplaceAll(comment, "'", "''") + "'"}
		t.Run(config.Table, func(t *testing.T) { table{t, client, config}.exercise() })

		config.Table += "_keys"
		config.PartitionBy, config.Columns = []string{"store", "sold", "aisle"}, []string{"store int", "sold date"}
		t.Run(config.Table, func(t *testing.T) { table{t, client, config}.exerciseKeys() })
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
	t.wantComment("total", comment)
	if t.config.TableFormat != nil {
		t.load(loader.Upsert, third, "id")
		t.want("id, country, coupon", "1|DE|NULL", "2|JP|NULL", "3|US|SPRING")
	}
	t.load(loader.Overwrite, third)
	t.want("id, country, coupon", "3|US|SPRING")
}

// exerciseKeys filters on each key, since the catalog takes part in that.
func (t table) exerciseKeys() {
	const columns = "id, store, sold, aisle"
	t.load(loader.Error, keyed)
	t.wantWhere(columns, "store = -1", "2|-1|2024-03-01|b")
	t.wantWhere(columns, "sold < DATE '2024-03-01'", "1|7|2024-02-29|a")
	if t.config.Projection { // it refuses nulls
		return
	}
	t.load(loader.Append, nullTextKey)
	t.wantWhere(columns, "aisle IS NULL AND store = 7", "3|7|2024-03-01|NULL")
	t.load(loader.Append, nullTypedKeys)
	t.want(columns, "1|7|2024-02-29|a", "2|-1|2024-03-01|b", "3|7|2024-03-01|NULL", "4|NULL|NULL|a")
	// From here on Glue cannot filter a Hive table by these two keys. Iceberg does not ask it to.
	if t.config.TableFormat != nil {
		t.wantWhere(columns, "store IS NULL AND sold IS NULL", "4|NULL|NULL|a")
	}
}

func (t table) wantComment(name, wanted string) {
	t.Helper()
	described, err := t.client.Table(t.Context(), t.config.Database, t.config.Table)
	must(t.T, err)
	if !slices.ContainsFunc(described.Columns, func(c athena.Column) bool { return c.Name == name && c.Comment == wanted }) {
		t.Errorf("the columns are %+v, want the comment %q on %s", described.Columns, wanted, name)
	}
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
	t.wantWhere(columns, "true", wanted...)
}

func (t table) wantWhere(columns, condition string, wanted ...string) {
	t.Helper()
	sql := "SELECT " + columns + " FROM " + t.config.Table + " WHERE " + condition + " ORDER BY id"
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
