package fakeaws

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

var (
	hiveCreate = regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*CREATE\s+(?:EXTERNAL\s+TABLE|DATABASE|SCHEMA)\b`)
	tableName  = regexp.MustCompile(`^\w{1,255}$`)
	fieldName  = regexp.MustCompile(`^[\pL\p{Nd}_.]+$`)
)

func isHiveCreate(sql string) bool { return hiveCreate.MatchString(sql) }

// creation is a parsed statement: of a table if table is set, else of a database.
type creation struct {
	ifNotExists bool
	database    types.DatabaseInput
	table       *types.TableInput
}

func parseCreate(sql string) (creation, error) {
	var c creation
	p := newParser(sql)
	p.expect("CREATE")
	isDatabase := p.accept("DATABASE") || p.accept("SCHEMA")
	if !isDatabase {
		p.expect("EXTERNAL", "TABLE")
	}
	c.ifNotExists = p.accept("IF", "NOT", "EXISTS")
	name := p.objectName()
	if isDatabase {
		c.database = types.DatabaseInput{Name: name, Description: p.clause("COMMENT"), LocationUri: p.clause("LOCATION"), Parameters: p.properties("WITH", "DBPROPERTIES")}
	} else {
		if p.accept(".") {
			c.database.Name, name = name, p.objectName()
		}
		c.table = p.table(name)
	}
	if t := p.peek(); t.kind != endToken {
		p.fail("extraneous input %q", t.text)
	}
	return c, p.err
}

func (p *parser) objectName() *string {
	name := p.name()
	if !tableName.MatchString(name) {
		p.fail("%q is not a valid object name", name)
	}
	return &name
}

func (p *parser) clause(keyword string) *string {
	if !p.accept(keyword) {
		return nil
	}
	return aws.String(p.literal())
}

func (p *parser) properties(keywords ...string) map[string]string {
	properties := map[string]string{}
	if p.accept(keywords...) {
		p.list("(", ")", func() {
			name := p.literal()
			p.expect("=")
			properties[name] = p.literal()
		})
	}
	return properties
}

func (p *parser) table(name *string) *types.TableInput {
	storage := &types.StorageDescriptor{Columns: p.columns(), NumberOfBuckets: -1}
	table := &types.TableInput{
		Name: name, Owner: aws.String("hadoop"), TableType: aws.String("EXTERNAL_TABLE"),
		StorageDescriptor: storage, PartitionKeys: []types.Column{},
		Parameters: map[string]string{"EXTERNAL": "TRUE", "transient_lastDdlTime": strconv.FormatInt(time.Now().Unix(), 10)},
	}
	if comment := p.clause("COMMENT"); comment != nil {
		table.Parameters["comment"] = *comment
	}
	if p.accept("PARTITIONED", "BY") {
		table.PartitionKeys = p.columns()
	}
	if p.accept("CLUSTERED", "BY") {
		p.list("(", ")", func() { storage.BucketColumns = append(storage.BucketColumns, p.name()) })
		p.expect("INTO")
		storage.NumberOfBuckets = int32(p.number(1, 1<<20))
		p.expect("BUCKETS")
	}
	p.format(storage)
	p.expect("LOCATION")
	// Athena stores a location without its final slash.
	storage.Location = aws.String(strings.TrimSuffix(p.literal(), "/"))
	maps.Copy(table.Parameters, p.properties("TBLPROPERTIES"))
	return table
}

func (p *parser) format(storage *types.StorageDescriptor) {
	const io = "org.apache.hadoop.hive.ql.io."
	var serde string
	parameters := map[string]string{"serialization.format": "1"}
	if p.accept("ROW", "FORMAT", "SERDE") {
		serde = p.literal()
		maps.Copy(parameters, p.properties("WITH", "SERDEPROPERTIES"))
	}
	defaultSerde, input, output := "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", "org.apache.hadoop.mapred.TextInputFormat", io+"HiveIgnoreKeyTextOutputFormat"
	switch {
	case !p.accept("STORED", "AS"), p.accept("TEXTFILE"):
	case p.accept("PARQUET"):
		defaultSerde, input, output = io+"parquet.serde.ParquetHiveSerDe", io+"parquet.MapredParquetInputFormat", io+"parquet.MapredParquetOutputFormat"
	case p.accept("ORC"):
		defaultSerde, input, output = io+"orc.OrcSerde", io+"orc.OrcInputFormat", io+"orc.OrcOutputFormat"
	default:
		p.expect("INPUTFORMAT")
		input = p.literal()
		p.expect("OUTPUTFORMAT")
		output = p.literal()
	}
	storage.InputFormat, storage.OutputFormat = &input, &output
	storage.SerdeInfo = &types.SerDeInfo{SerializationLibrary: aws.String(cmp.Or(serde, defaultSerde)), Parameters: parameters}
}

func (p *parser) columns() []types.Column {
	var columns []types.Column
	p.list("(", ")", func() {
		name := p.name()
		if strings.ContainsAny(name, ".:,") {
			p.fail("invalid column name %q", name)
		}
		columns = append(columns, types.Column{Name: &name, Type: aws.String(p.dataType()), Comment: p.clause("COMMENT")})
	})
	return columns
}

// dataType returns the type as Glue stores it: lower case, without spaces or backticks.
func (p *parser) dataType() string {
	t := p.next()
	if t.kind != wordToken {
		p.fail("expected a type at %q", t.text)
	}
	switch name := strings.ToLower(t.text); name {
	case "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "string", "binary", "date", "timestamp":
		return name
	case "integer":
		return "int"
	case "char", "varchar":
		p.expect("(")
		length := p.number(1, map[string]int{"char": 255, "varchar": 65535}[name])
		p.expect(")")
		return fmt.Sprintf("%s(%d)", name, length)
	case "decimal":
		precision, scale := 10, 0
		if p.accept("(") {
			precision = p.number(1, 38)
			if p.accept(",") {
				scale = p.number(0, precision)
			}
			p.expect(")")
		}
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	case "array", "map":
		var members []string
		p.list("<", ">", func() { members = append(members, p.dataType()) })
		if name == "array" && len(members) != 1 || name == "map" && (len(members) != 2 || isNested(members[0])) {
			p.fail("invalid %s of %v", name, members)
		}
		return name + "<" + strings.Join(members, ",") + ">"
	case "struct":
		var fields []string
		p.list("<", ">", func() {
			field := p.name()
			if !fieldName.MatchString(field) {
				p.fail("invalid struct field name %q", field)
			}
			p.expect(":")
			fields = append(fields, field+":"+p.dataType())
			p.clause("COMMENT")
		})
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	p.fail("unknown type %q", t.text)
	return ""
}

func isNested(dataType string) bool { return strings.Contains(dataType, "<") }

func ddlFailure(format string, args ...any) error {
	return &QueryError{Message: "FAILED: " + fmt.Sprintf(format, args...), Type: 1003}
}

func (s *Server) runCreate(statement Statement) error {
	if s.options.IgnoreDDL {
		return nil
	}
	c, err := parseCreate(statement.SQL)
	if err != nil {
		return &QueryError{Message: err.Error(), Type: 1006}
	}
	catalog, refusal := s.glueBehind(statement.Catalog)
	switch {
	case refusal != nil:
	case c.table == nil:
		refusal = catalog.createDatabase(c.database)
	default:
		name := cmp.Or(aws.ToString(c.database.Name), statement.Database, "default")
		d, missing := catalog.database(name)
		if missing != nil {
			return ddlFailure("SemanticException [Error 10072]: Database does not exist: %s", name)
		}
		if err := checkSemantics(c.table); err != nil {
			return err
		}
		refusal = d.createTable(c.table)
	}
	if refusal == nil || refusal.code == alreadyExists && c.ifNotExists {
		return nil
	}
	return ddlFailure("Execution Error, return code 1 from org.apache.hadoop.hive.ql.exec.DDLTask. %s(message:%s)", refusal.code, refusal.message)
}

func checkSemantics(table *types.TableInput) error {
	seen := map[string]bool{}
	for _, column := range slices.Concat(table.StorageDescriptor.Columns, table.PartitionKeys) {
		if seen[*column.Name] {
			return ddlFailure("SemanticException [Error 10036]: Duplicate column name: %s", *column.Name)
		}
		seen[*column.Name] = true
	}
	for _, key := range table.PartitionKeys {
		if isNested(*key.Type) {
			return ddlFailure("SemanticException [Error 10126]: Partition column must be of primitive type. Found %s of type: %s", *key.Name, *key.Type)
		}
	}
	location := *table.StorageDescriptor.Location
	if bucket, _ := splitLocation(location); bucket == "" {
		return ddlFailure("SemanticException: %q is not an S3 location", location)
	}
	return nil
}
