package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	athenatypes "github.com/aws/aws-sdk-go-v2/service/athena/types"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/table/target"
)

const throughGlue = "the table is created through Glue: "

// syntaxError is a number in Athena's error catalog.
const syntaxError = 1006

var (
	notEmpty = regexp.MustCompile(`(?i)\b(non-|not )empty\b`)
	// unparsed matches what Athena's parsers say, which may be before the statement is a query with an error type.
	unparsed = regexp.MustCompile(`mismatched input|no viable alternative|extraneous input|ParseException|backquoted identifiers`)
)

// reasonToUseGlue says why Athena refused the DDL, if Glue can create the table all the same.
func reasonToUseGlue(failure error) string {
	failed, ran := errors.AsType[*athena.QueryError](failure)
	invalid, unstarted := errors.AsType[*athenatypes.InvalidRequestException](failure)
	switch {
	case !errors.Is(failure, errRefused):
		return ""
	case ran && failed.Type == syntaxError || unstarted && aws.ToString(invalid.AthenaErrorCode) == "MALFORMED_QUERY" || unparsed.MatchString(failure.Error()):
		return "Athena refused the syntax of its DDL (" + failure.Error() + ")"
	case notEmpty.MatchString(failure.Error()):
		return "the DDL needs an empty location, and the load's files are there"
	}
	return ""
}

// createInAthena has Athena create the table, empty, and then commits the
// proposal over it. The proposal's own field ids stand, since no file has Athena's.
func (r glueRegistry) createInAthena(ctx context.Context, p proposal, table *metadata.Table) (done swapReport, _ error) {
	entry, err := r.entry(ctx)
	var failure error
	if err == nil && entry == nil {
		done.queryID, failure = r.runDDL(ctx, table)
		entry, err = r.entry(ctx)
	}
	switch reason := reasonToUseGlue(failure); {
	case err != nil:
		return done, err
	case entry == nil && reason != "":
		return swapReport{warnings: []string{throughGlue + reason}}, r.writeCopy(ctx, nil, p, table)
	case entry == nil:
		return done, cmp.Or(failure, fault.Mark(errRefused, fmt.Errorf(
			"query %s succeeded in Athena, but Glue has no table %s: with an emulator, use --register glue", done.queryID, r.Name())))
	}
	file := pointerOf(entry).File
	empty, _, err := r.readMetadata(ctx, file)
	if err != nil {
		return done, err
	}
	if !r.madeFor(empty, table) {
		return done, errContended
	}
	return done, r.writeCopy(ctx, entry, p, table.Succeed(empty, file))
}

// writeCopy points the entry at a metadata file of its own, in place of the proposal's.
func (r glueRegistry) writeCopy(ctx context.Context, entry *types.Table, p proposal, table *metadata.Table) error {
	data, err := table.Marshal()
	if err == nil {
		_, err = r.Objects.Put(ctx, successorKey(p), data, store.PutOptions{})
	}
	if err != nil {
		return err
	}
	return r.write(ctx, entry, table, successorKey(p))
}

// successorKey names the copy of a proposal that follows Athena's own first file.
func successorKey(p proposal) string { return strings.Replace(p.Key, "/00000-", "/00001-", 1) }

// madeFor reports whether a table is just what the DDL of a proposed one creates.
func (s *icebergSite) madeFor(made, proposed *metadata.Table) bool {
	if made == nil || !isUnused(made) || !s.isLocation(made.Location) {
		return false
	}
	theirs, err := definitionOf(made)
	ours, _ := definitionOf(proposed)
	return err == nil && shape(theirs) == shape(ours)
}

// isUnused reports whether nothing was ever loaded into a table. Some engines,
// Trino among them, give a new table a first snapshot without files.
func isUnused(table *metadata.Table) bool {
	if len(table.Snapshots) == 0 {
		return table.LastSequenceNumber == 0
	}
	_, loaded := table.Properties[namesProperty]
	return !loaded && len(table.Snapshots) == 1 && table.LastSequenceNumber == 1 && table.Snapshots[0].Summary["total-data-files"] == "0"
}

// runDDL marks as errRefused the failures after which no table can appear.
func (r glueRegistry) runDDL(ctx context.Context, table *metadata.Table) (string, error) {
	definition, err := definitionOf(table)
	if err != nil {
		return "", fault.Mark(errRefused, err)
	}
	queryID, err := r.Catalog.RunDDL(ctx, r.Request.Database, r.ddl(definition))
	if _, failed := errors.AsType[*athena.QueryError](err); failed {
		return queryID, fault.Mark(errRefused, fmt.Errorf("create table %s: %w", r.Name(), err))
	}
	if queryID == "" {
		return "", markRefusal(err)
	}
	return queryID, err
}

// finish removes a proposal that Athena's table took over as a copy.
func (r glueRegistry) finish(ctx context.Context, p proposal) error {
	if !p.Athena {
		return nil
	}
	return r.Objects.Delete(ctx, store.Object{Key: p.Key})
}

// needsAthena reports whether DDL is to create the table. One that Athena
// cannot be told of is created through Glue, with a warning that says why.
func (s *icebergSite) needsAthena(d target.Definition) (yes bool, warnings []string) {
	if s.Request.Register != target.RegisterAthena {
		return false, nil
	}
	if size := len(s.ddl(d)); size > awsapi.MaxStatementBytes {
		return false, []string{fmt.Sprintf(throughGlue+"its DDL has %d bytes, and Athena takes %d", size, awsapi.MaxStatementBytes)}
	}
	return true, nil
}
