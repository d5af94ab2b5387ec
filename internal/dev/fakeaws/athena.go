package fakeaws

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
)

const (
	maxQueryBytes     = 262144
	maxResultPage     = 1000
	maxParameterChars = 1024
)

func (s *Server) athenaOperation(name string) jsonHandler {
	switch name {
	case "StartQueryExecution":
		return handler(s.startQuery)
	case "GetQueryExecution":
		return handler(s.getQuery)
	case "StopQueryExecution":
		return handler(s.stopQuery)
	case "GetQueryResults":
		return handler(s.getResults)
	case "GetWorkGroup":
		return handler(s.getWorkgroup)
	case "GetDataCatalog":
		return handler(s.getDataCatalog)
	case "GetDatabase":
		return handler(s.getDatabaseMetadata)
	case "ListDatabases":
		return handler(s.listDatabases)
	case "GetTableMetadata":
		return handler(s.getTableMetadata)
	case "ListTableMetadata":
		return handler(s.listTableMetadata)
	}
	return nil
}

func invalidRequest(format string, args ...any) *apiError {
	return invalid("InvalidRequestException", format, args...)
}

var (
	firstWord = regexp.MustCompile(`^(?s:\s|\(|--[^\n]*\n|/\*.*?\*/)*(\w*)`)
	// notCode matches the literals, quoted names and comments of a query.
	notCode = regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/`)
)

func statementType(sql string) types.StatementType {
	switch strings.ToUpper(firstWord.FindStringSubmatch(sql)[1]) {
	case "CREATE", "ALTER", "DROP", "MSCK":
		return types.StatementTypeDdl
	case "SHOW", "DESCRIBE":
		return types.StatementTypeUtility
	}
	return types.StatementTypeDml
}

func (s *Server) startQuery(r jsonRequest, in *athena.StartQueryExecutionInput) (*athena.StartQueryExecutionOutput, *apiError) {
	where := cmp.Or(in.QueryExecutionContext, &types.QueryExecutionContext{})
	q := &query{request: string(marshal(in)), submitted: time.Now(), injected: r.fault.FailQuery, Query: Query{
		Token: aws.ToString(in.ClientRequestToken), Client: r.call.Client, State: types.QueryExecutionStateQueued,
		Statement: Statement{
			SQL: aws.ToString(in.QueryString), Parameters: in.ExecutionParameters,
			Catalog:   cmp.Or(aws.ToString(where.Catalog), defaultCatalog),
			Database:  aws.ToString(where.Database),
			Workgroup: cmp.Or(aws.ToString(in.WorkGroup), "primary"),
		},
	}}
	if earlier := s.tokens[q.Token]; earlier != nil {
		if earlier.request != q.request {
			return nil, invalidRequest("Idempotent parameters do not match")
		}
		return &athena.StartQueryExecutionOutput{QueryExecutionId: &earlier.ID}, nil
	}
	q.ID = s.newID()
	if refusal := cmp.Or(s.checkQuery(q), s.placeResults(q, in.ResultConfiguration)); refusal != nil {
		return nil, refusal
	}
	if earlier := s.reusable(q, in.ResultReuseConfiguration); earlier != nil {
		q.Reused, q.Results = true, earlier.Results
		s.finish(q, Result{Columns: earlier.result.Columns, Rows: earlier.result.Rows}, nil)
	}
	s.queries[q.ID], s.tokens[q.Token], s.queryOrder = q, q, append(s.queryOrder, q)
	if s.options.QueuedPolls+s.options.RunningPolls == 0 {
		r.settle = s.launch(q)
	}
	return &athena.StartQueryExecutionOutput{QueryExecutionId: &q.ID}, nil
}

func (s *Server) checkQuery(q *query) *apiError {
	switch {
	case len(q.Token) < 32 || len(q.Token) > 128:
		return invalidRequest("clientRequestToken must have from 32 to 128 characters")
	case q.SQL == "" || len(q.SQL) > maxQueryBytes:
		return invalidRequest("queryString must have from 1 to %d bytes, not %d", maxQueryBytes, len(q.SQL))
	case q.Parameters != nil && len(q.Parameters) == 0:
		return invalidRequest("executionParameters must not be empty")
	case slices.ContainsFunc(q.Parameters, func(p string) bool { return checkLength("", p, 1, maxParameterChars) != nil }):
		return invalidRequest("each of executionParameters must have from 1 to %d characters", maxParameterChars)
	}
	if statementType(q.SQL) == types.StatementTypeDml {
		if marks := strings.Count(notCode.ReplaceAllString(q.SQL, ""), "?"); marks != len(q.Parameters) {
			return invalidRequest("Incorrect number of parameters: expected %d but found %d", marks, len(q.Parameters))
		}
	}
	// Athena parses a statement before it accepts it.
	if !s.options.AthenaOnly && !s.options.IgnoreDDL && isHiveCreate(q.SQL) {
		if _, err := parseCreate(q.SQL); err != nil {
			return invalidRequest("%v", err)
		}
	}
	return nil
}

func (s *Server) placeResults(q *query, asked *types.ResultConfiguration) *apiError {
	group, found := s.workgroups[q.Workgroup]
	switch {
	case !found:
		return invalidRequest("WorkGroup %s is not found.", q.Workgroup)
	case group.Disabled:
		return invalidRequest("WorkGroup %s is disabled.", q.Workgroup)
	}
	if asked != nil && !group.Enforce {
		q.Results = *asked
	}
	location := cmp.Or(aws.ToString(q.Results.OutputLocation), group.OutputLocation)
	bucket, _ := splitLocation(location)
	owner, encryption := q.Results.ExpectedBucketOwner, q.Results.EncryptionConfiguration
	switch {
	case group.ManagedResults && location != "":
		return invalidRequest("ManagedQueryResultsConfiguration and ResultConfiguration cannot be set together.")
	case group.ManagedResults:
		return nil
	case location == "":
		return invalidRequest("No output location provided. You did not provide an output location for your query results. Either specify an S3 bucket location or enable Athena managed query results in your workgroup settings.")
	case bucket == "":
		return invalidRequest("outputLocation is not a valid S3 path.")
	case !s.options.AthenaOnly && (s.buckets[bucket] == nil || owner != nil && *owner != Account):
		return invalidRequest("Unable to verify/create output bucket %s", bucket)
	case encryption != nil && !slices.Contains(encryption.EncryptionOption.Values(), encryption.EncryptionOption):
		return invalidRequest("encryptionOption %q is not valid", encryption.EncryptionOption)
	case encryption != nil && (encryption.EncryptionOption == types.EncryptionOptionSseS3) != (encryption.KmsKey == nil):
		return invalidRequest("A KMS key is required with SSE_KMS and CSE_KMS, and only with them.")
	}
	extension := ".txt"
	if statementType(q.SQL) == types.StatementTypeDml {
		extension = ".csv"
	}
	q.Results.OutputLocation = aws.String(strings.TrimSuffix(location, "/") + "/" + q.ID + extension)
	return nil
}

// reusable finds a recent run of the same SELECT.
func (s *Server) reusable(q *query, reuse *types.ResultReuseConfiguration) *query {
	if reuse == nil || reuse.ResultReuseByAgeConfiguration == nil || !reuse.ResultReuseByAgeConfiguration.Enabled {
		return nil
	}
	maxAge := time.Duration(*cmp.Or(reuse.ResultReuseByAgeConfiguration.MaxAgeInMinutes, aws.Int32(60))) * time.Minute
	for _, earlier := range slices.Backward(s.queryOrder) {
		if earlier.hasHeader() && !earlier.Reused && time.Since(earlier.ended) < maxAge &&
			slices.Equal(marshal(earlier.Statement), marshal(q.Statement)) {
			return earlier
		}
	}
	return nil
}

func (q *query) hasHeader() bool {
	return statementType(q.SQL) == types.StatementTypeDml && len(q.result.Columns) > 0
}

func (s *Server) findQuery(id *string) (*query, *apiError) {
	if q := s.queries[aws.ToString(id)]; q != nil {
		return q, nil
	}
	return nil, invalidRequest("QueryExecution %s was not found", aws.ToString(id))
}

func (s *Server) getQuery(_ jsonRequest, in *athena.GetQueryExecutionInput) (*athena.GetQueryExecutionOutput, *apiError) {
	q, refusal := s.findQuery(in.QueryExecutionId)
	if refusal != nil {
		return nil, refusal
	}
	q.polls++
	switch {
	case q.finished() || q.polls <= s.options.QueuedPolls:
	case q.polls <= s.options.QueuedPolls+s.options.RunningPolls:
		q.State = types.QueryExecutionStateRunning
	default:
		wait := s.launch(q)
		s.mu.Unlock()
		wait()
		s.mu.Lock()
	}

	status := &types.QueryExecutionStatus{State: q.State, SubmissionDateTime: &q.submitted}
	statistics := &types.QueryExecutionStatistics{
		DataScannedInBytes:     &q.result.BytesScanned,
		ResultReuseInformation: &types.ResultReuseInformation{ReusedPreviousResult: q.Reused},
	}
	if q.finished() {
		status.CompletionDateTime = &q.ended
		statistics.TotalExecutionTimeInMillis = aws.Int64(q.ended.Sub(q.submitted).Milliseconds())
		statistics.EngineExecutionTimeInMillis = statistics.TotalExecutionTimeInMillis
	}
	if e := q.Error; e != nil {
		status.StateChangeReason = &e.Message
		status.AthenaError = &types.AthenaError{ErrorMessage: &e.Message, ErrorCategory: &e.Category, ErrorType: &e.Type, Retryable: e.Retryable}
	} else if q.State == types.QueryExecutionStateCancelled {
		status.StateChangeReason = aws.String("Query cancelled by user")
	}
	return &athena.GetQueryExecutionOutput{QueryExecution: &types.QueryExecution{
		QueryExecutionId: &q.ID, Query: &q.SQL, WorkGroup: &q.Workgroup, ExecutionParameters: q.Parameters,
		QueryExecutionContext: &types.QueryExecutionContext{Catalog: &q.Catalog, Database: &q.Database},
		StatementType:         statementType(q.SQL), ResultConfiguration: &q.Results, Status: status, Statistics: statistics,
	}}, nil
}

func (s *Server) stopQuery(_ jsonRequest, in *athena.StopQueryExecutionInput) (empty, *apiError) {
	q, refusal := s.findQuery(in.QueryExecutionId)
	if refusal == nil && !q.finished() {
		q.State, q.ended = types.QueryExecutionStateCancelled, time.Now()
		if q.cancel != nil {
			q.cancel()
		}
	}
	return empty{}, refusal
}

func (s *Server) getResults(_ jsonRequest, in *athena.GetQueryResultsInput) (*athena.GetQueryResultsOutput, *apiError) {
	q, refusal := s.findQuery(in.QueryExecutionId)
	switch {
	case refusal != nil:
		return nil, refusal
	case !q.finished():
		return nil, invalidRequest("Query has not yet finished. Current state: %s", q.State)
	case q.State != types.QueryExecutionStateSucceeded:
		return nil, invalidRequest("Query did not finish successfully. Final query state: %s", q.State)
	case in.MaxResults != nil && (*in.MaxResults < 1 || *in.MaxResults > maxResultPage):
		return nil, invalidRequest("MaxResults must be from 1 to %d", maxResultPage)
	}
	set := &types.ResultSet{Rows: []types.Row{}, ResultSetMetadata: &types.ResultSetMetadata{ColumnInfo: []types.ColumnInfo{}}}
	var header []*string
	for _, column := range q.result.Columns {
		header = append(header, &column.Name)
		set.ResultSetMetadata.ColumnInfo = append(set.ResultSetMetadata.ColumnInfo,
			types.ColumnInfo{Name: &column.Name, Label: &column.Name, Type: &column.Type, Nullable: types.ColumnNullableUnknown})
	}
	rows := q.result.Rows
	if q.hasHeader() {
		rows = append([][]*string{header}, rows...)
	}
	start, err := strconv.Atoi(*cmp.Or(in.NextToken, aws.String("0")))
	if err != nil || start < 0 || start > len(rows) {
		return nil, invalidRequest("Malformed nextPageToken")
	}
	end := min(len(rows), start+s.pageSize(maxResultPage, int(aws.ToInt32(in.MaxResults))))
	for _, values := range rows[start:end] {
		var row types.Row
		for _, value := range values {
			row.Data = append(row.Data, types.Datum{VarCharValue: value})
		}
		set.Rows = append(set.Rows, row)
	}
	out := &athena.GetQueryResultsOutput{ResultSet: set}
	if end < len(rows) {
		out.NextToken = aws.String(strconv.Itoa(end))
	}
	return out, nil
}
