package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/writers"
)

const (
	metadataParameter = "metadata_location"
	// pageIndexParameter has Athena skip the pages that a filter rules out.
	pageIndexParameter = "use_iceberg_parquet_column_index"
	// Glue's limits, in characters.
	maxTypeLength        = 131072
	maxCommentLength     = 255
	maxDescriptionLength = 2048
)

// glueRegistry keeps the pointer in a Glue table, and swaps it by VersionId.
type glueRegistry struct {
	*icebergSite
	glue *glue.Client
}

func newGlueRegistry(s *icebergSite) glueRegistry {
	return glueRegistry{s, glue.NewFromConfig(s.Request.Client.Config())}
}

// entry returns nil if there is no table.
func (r glueRegistry) entry(ctx context.Context) (*types.Table, error) {
	id, err := r.Request.Client.CatalogID(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := r.glue.GetTable(ctx, &glue.GetTableInput{CatalogId: id, DatabaseName: &r.Request.Database, Name: &r.Request.Table})
	if awsapi.NotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up table %s: %w", r.Name(), err)
	}
	var reason string
	switch kind := awsapi.TableKind(answer.Table); {
	case answer.Table.TargetTable != nil:
		reason = "it is a link to a table in another catalog; name that one"
	case kind == "hive":
		reason = "it is a Hive table, not an Iceberg table; leave out --table-format iceberg, or choose another table and location"
	case kind == "view":
		reason = "it is a view"
	case kind != "iceberg":
		reason = "it is a " + kind + " table, not an Iceberg table"
	case answer.Table.Parameters[metadataParameter] == "":
		reason = "its entry in Glue has no " + metadataParameter
	default:
		return answer.Table, nil
	}
	return nil, r.unwritable(fault.Mark(errNotIceberg, errors.New(reason)))
}

func pointerOf(entry *types.Table) pointer {
	if entry == nil {
		return pointer{}
	}
	return pointer{entry.Parameters[metadataParameter], aws.ToString(entry.VersionId)}
}

func (r glueRegistry) current(ctx context.Context) (pointer, error) {
	entry, err := r.entry(ctx)
	return pointerOf(entry), err
}

// proposalKey numbers the file as other writers do, since they count on from it.
func (glueRegistry) proposalKey(base pointer, attempt string) string {
	digits, _, _ := strings.Cut(path.Base(base.File), "-")
	number, err := strconv.Atoi(digits)
	if err == nil {
		number++
	}
	return fmt.Sprintf("%s%05d-%s.metadata.json", metadataFolder, number, attempt)
}

func (r glueRegistry) swap(ctx context.Context, p proposal, table *metadata.Table, _ []byte) (swapReport, error) {
	if p.Athena {
		return r.createInAthena(ctx, p, table)
	}
	var entry *types.Table
	if !p.creates() {
		var err error
		if entry, err = r.entry(ctx); err != nil {
			return swapReport{}, fault.Mark(errRefused, err)
		}
		if pointerOf(entry) != p.Base {
			return swapReport{}, errContended
		}
	}
	return swapReport{}, r.write(ctx, entry, table, p.Key)
}

// write creates the entry, or updates it if it is still at that version.
func (r glueRegistry) write(ctx context.Context, entry *types.Table, table *metadata.Table, key string) error {
	id, err := r.Request.Client.CatalogID(ctx)
	if err != nil {
		return err
	}
	input, err := r.input(entry, table, key)
	if err != nil {
		return fault.Mark(errRefused, err)
	}
	if entry == nil {
		_, err = r.glue.CreateTable(ctx, &glue.CreateTableInput{CatalogId: id, DatabaseName: &r.Request.Database, TableInput: input})
	} else {
		// Snapshots are the table's history, and Glue's archive has a quota.
		_, err = r.glue.UpdateTable(ctx, &glue.UpdateTableInput{
			CatalogId: id, DatabaseName: &r.Request.Database, TableInput: input, VersionId: entry.VersionId, SkipArchive: aws.Bool(true),
		})
	}
	if code := awsapi.Code(err); code == "AlreadyExistsException" || code == "ConcurrentModificationException" {
		return fault.Mark(errContended, err)
	}
	return markRefusal(err)
}

// markRefusal marks the answers which say that a request had no effect.
func markRefusal(err error) error {
	final := []string{"InvalidInputException", "InvalidRequestException", "ValidationException", "ResourceNumberLimitExceededException"}
	if awsapi.Denied(err) || awsapi.NotFound(err) || slices.Contains(final, awsapi.Code(err)) || errors.Is(err, fault.ErrConfig) {
		return fault.Mark(errRefused, err)
	}
	return err
}

// input keeps whatever others have set on the entry.
func (r glueRegistry) input(entry *types.Table, table *metadata.Table, key string) (*types.TableInput, error) {
	definition, err := definitionOf(table)
	if err != nil {
		return nil, err
	}
	parameters := map[string]string{"table_type": "ICEBERG"}
	if entry == nil {
		entry = &types.Table{TableType: aws.String("EXTERNAL_TABLE")}
	} else {
		maps.Copy(parameters, entry.Parameters)
		parameters["previous_"+metadataParameter] = entry.Parameters[metadataParameter]
	}
	parameters[metadataParameter] = r.url(key)
	if len(definition.Remembered.SortBy) > 0 && definition.Format == writers.Parquet && parameters[pageIndexParameter] == "" {
		parameters[pageIndexParameter] = "true"
	}

	storage := *cmp.Or(entry.StorageDescriptor, &types.StorageDescriptor{})
	old := map[string]types.Column{}
	for _, column := range storage.Columns {
		old[strings.ToLower(aws.ToString(column.Name))] = column
	}
	storage.Location, storage.Columns = &table.Location, nil
	for i, f := range table.Schema().Fields() {
		name := strings.ToLower(f.Name)
		column := old[name]
		column.Name, column.Type = &name, aws.String(definition.Fields[i].Type.String())
		if f.Doc != "" {
			column.Comment = aws.String(oneLine(f.Doc, maxCommentLength))
		}
		column.Parameters = maps.Collect(maps.All(column.Parameters))
		column.Parameters["iceberg.field.id"] = strconv.Itoa(f.ID)
		column.Parameters["iceberg.field.optional"] = strconv.FormatBool(!f.Required)
		column.Parameters["iceberg.field.current"] = "true"
		storage.Columns = append(storage.Columns, column)
	}
	input := &types.TableInput{
		Name: &r.Request.Table, Description: entry.Description, Owner: entry.Owner, Retention: entry.Retention,
		LastAccessTime: entry.LastAccessTime, LastAnalyzedTime: entry.LastAnalyzedTime,
		TableType: entry.TableType, PartitionKeys: entry.PartitionKeys, Parameters: parameters, StorageDescriptor: &storage,
	}
	if definition.Comment != "" {
		input.Description = aws.String(oneLine(definition.Comment, maxDescriptionLength))
	}
	return input, nil
}

// oneLine fits a comment to Glue. The table's metadata has it whole.
func oneLine(text string, limit int) string {
	return fmt.Sprintf("%.*s", limit, catalog.OneLine(text))
}
