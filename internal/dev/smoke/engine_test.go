//go:build engine

package smoke

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/loader"
)

// This keeps the smoke test in working order for those who have an account.
func TestOnTheRig(t *testing.T) {
	r := rig.New(t)
	t.Setenv("AWS_ENDPOINT_URL_ATHENA", fakeaws.Start(t, fakeaws.Options{AthenaOnly: true, Execute: through(r.Trino)}).URL())
	var name string
	if !t.Run("smoke", func(t *testing.T) { name = smoke(t, r.Bucket, "", loader.RegisterGlue) }) {
		return
	}

	_, err := r.Glue.GetDatabase(t.Context(), &glue.GetDatabaseInput{Name: &name})
	if _, gone := errors.AsType[*types.EntityNotFoundException](err); !gone {
		t.Errorf("the database is left: %v", err)
	}
	left, err := r.S3.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &r.Bucket, Prefix: &name})
	must(t, err)
	if len(left.Contents) > 0 {
		t.Errorf("%d objects are left", len(left.Contents))
	}
}

// through has Trino answer Athena's queries, with every value as text.
func through(engine rig.Trino) func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
	return func(ctx context.Context, statement fakeaws.Statement) (result fakeaws.Result, err error) {
		trino := engine
		trino.Schema = statement.Database
		answer, err := trino.Run(ctx, statement.SQL)
		for _, column := range answer.Columns {
			result.Columns = append(result.Columns, fakeaws.Column{Name: column.Name, Type: column.Type})
		}
		for _, values := range answer.Rows {
			row := make([]*string, len(values))
			for i, value := range values {
				if json.Unmarshal(value, &row[i]) != nil {
					row[i] = new(string(value))
				}
			}
			result.Rows = append(result.Rows, row)
		}
		return result, err
	}
}
