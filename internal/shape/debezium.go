package shape

import (
	"context"
	"fmt"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/schema"
)

// Debezium names the source whose records are change events.
const Debezium = "debezium"

// The columns that a change event's row gets beside its own.
const (
	OpColumn        = "_op"
	PositionColumn  = "_position"
	changedAtColumn = "_changed_at"
	tableColumn     = "_table"
)

// DeleteOp is the value of OpColumn in a delete.
const DeleteOp = "d"

// EventColumns are those columns with their types.
var EventColumns = []schema.Field{
	{Name: OpColumn, Type: schema.Type{Kind: schema.String}},
	{Name: PositionColumn, Type: schema.Type{Kind: schema.String}},
	{Name: changedAtColumn, Type: schema.Type{Kind: schema.Timestamp}},
	{Name: tableColumn, Type: schema.Type{Kind: schema.String}},
}

// event has the offsets of the values in a change event, and zero for those that are missing or null.
type event struct {
	schema, payload           int
	op, before, after, source int
	sent                      int
	// ownOp and ownPosition are those of a row that was made from an event.
	ownOp, ownPosition int
	isWrapped          bool
}

func (s *Shaper) readEvent(i int) (e event, end int) {
	end = s.members(i, func(m member) int {
		value := s.unlessNull(m.value)
		switch string(s.key(m)) {
		case "schema":
			e.schema = value
		case "payload":
			e.payload, e.isWrapped = value, true
		case "op":
			e.op = value
		case "before":
			e.before = value
		case "after":
			e.after = value
		case "source":
			e.source = value
		case "ts_ms":
			e.sent = value
		case OpColumn:
			e.ownOp = value
		case PositionColumn:
			e.ownPosition = value
		}
		return s.skip(m.value)
	})
	return e, end
}

func (s *Shaper) unlessNull(i int) int {
	if s.text.At(i) == 'n' {
		return 0
	}
	return i
}

// textAt returns the text of the valid value at i, or "" if that is no string. An offset of zero is a missing value.
func (s *Shaper) textAt(i int) string {
	if i == 0 || s.text.At(i) != '"' {
		return ""
	}
	return string(s.unquote(i, s.skip(i)))
}

// debeziumRow takes a change event with or without its schema, a tombstone, or a row that was made from an event.
func (s *Shaper) debeziumRow(i int) int {
	if s.text.At(i) == 'n' {
		s.filter(i)
		return s.skip(i)
	}
	e, end := s.readEvent(i)
	switch {
	case end < 0:
		return s.refuseNonEvent(i)
	case e.ownOp > 0 && e.ownPosition > 0:
		return s.copyEventRow(i)
	case e.op == 0 && e.isWrapped && e.payload == 0:
		s.filter(i)
		return end
	}
	var envelope *connectSchema
	if e.op == 0 && e.isWrapped {
		var valid bool
		if envelope, valid = s.connectSchemaAt(e.schema); !valid {
			return s.refuse(i, "has a schema that is not Kafka Connect's", "write the events with Kafka Connect's JsonConverter")
		}
		e, _ = s.readEvent(e.payload) // A payload that is no object has no op.
	}
	if s.writeEvent(i, e, envelope) < 0 {
		return ^i
	}
	return end
}

func (s *Shaper) refuseNonEvent(i int) int {
	return s.refuse(i, "is no Debezium change event, which has an op of c, r, u or d, and its row in after or before",
		"load only the topic of one table, written without the ExtractNewRecordState transform")
}

// writeEvent writes the row of the record at i. It returns a negative number if the event is bad.
func (s *Shaper) writeEvent(i int, e event, envelope *connectSchema) int {
	op, side, row := s.textAt(e.op), "after", e.after
	switch op {
	case "c", "r", "u":
	case DeleteOp:
		side, row = "before", e.before
	case "t":
		return s.refuse(i, "is a truncate, which names no rows to delete",
			"mirror the events after it into a new table, and use DELETE at the source in future")
	default:
		return s.refuseNonEvent(i)
	}
	if row == 0 || s.text.At(row) != '{' {
		return s.refuse(i, "has no object in "+side+", where its row should be",
			"have the database log its rows: in PostgreSQL, give the table a primary key or REPLICA IDENTITY FULL")
	}
	from := s.readOrigin(e)
	if s.plan.options.History && !from.isOrdered() {
		return s.refuse(i, "has no position or time in its source, so it has no place in a history", "keep the source field in the events")
	}
	s.write("{")
	columns := envelope.field(side)
	end := s.members(row, func(m member) int {
		if key := s.key(m); len(key) > 0 && key[0] == '_' && fieldpath.Index(EventColumns, strings.ToLower(string(key))) >= 0 {
			return s.refuse(i, fmt.Sprintf("has a column %s, a name that --source debezium needs for its own", key),
				"rename the column, or leave it out with the connector's column.exclude.list")
		}
		return s.writeColumn(m, columns.field(string(s.key(m))), op)
	})
	s.write(`"` + OpColumn + `":"`)
	s.write(op)
	s.write(`",`)
	s.writeOrigin(from, op)
	s.close('}')
	s.endLine(i)
	return end
}

// copyEventRow lets a rejected row be mended and loaded again.
func (s *Shaper) copyEventRow(i int) int {
	op := s.textAt(s.find(i, OpColumn))
	s.write("{")
	end := s.members(i, func(m member) int { return s.writeColumn(m, nil, op) })
	s.close('}')
	s.endLine(i)
	return end
}

// writeColumn writes a member of a row, and a comma.
func (s *Shaper) writeColumn(m member, column *connectSchema, op string) int {
	s.copyKey(m)
	end := s.skip(m.value)
	switch {
	case !s.isUnavailable(m.value, end):
		end = s.connectValue(m.value, column)
	case op == DeleteOp || s.plan.Drops([]string{schema.ColumnName(s.textAt(m.key))}):
		s.write("null") // Neither has any use for the value.
	default:
		end = s.refuse(m.value, "has Debezium's placeholder for an unchanged large value, and not the value",
			"set REPLICA IDENTITY FULL on the source table and update the row again, or leave the column out with --drop")
	}
	s.write(",")
	if end < 0 {
		s.problem.Path = schema.ColumnName(s.textAt(m.key))
	}
	return end
}

// finishEvent refuses the rows of any table but the plan's. It follows the program, which may select or rename tables.
func (s *Shaper) finishEvent(i int) int {
	var op, table int
	end := s.members(i, func(m member) int {
		switch string(s.key(m)) {
		case OpColumn:
			op = s.unlessNull(m.value)
		case tableColumn:
			table = m.value
		}
		return s.skip(m.value)
	})
	if end < 0 || op == 0 {
		return s.refuse(i, "has lost its "+OpColumn+", which tells a delete from a row", "let --drop and --jq keep "+OpColumn+" and "+PositionColumn)
	}
	if name := s.textAt(table); name != "" {
		own := s.plan.SourceTable()
		if own == "" {
			own = name
			s.plan.sourceTable.Store(&own)
		}
		if name != own {
			s.refuse(i, fmt.Sprintf("is of a second table, and this one takes the events of %q", own),
				fmt.Sprintf(`load each table's events into a table of its own, as with --jq 'select(.%s == "NAME")'; `+
					"if the source table was renamed, run athenaload alter on this table with --source debezium", tableColumn))
			s.problem.Path, s.problem.Value = tableColumn, fmt.Sprintf("%.200q", name)
			return ^i
		}
	}
	s.copy(i, end)
	s.endLine(i)
	return end
}

// SourceTable names the table whose change events the plan takes, or is "" if that is not known.
func (p *Plan) SourceTable() string { return *p.sourceTable.Load() }

// SeeksTable reports whether the next change event will decide the SourceTable. A nil plan seeks none.
func (p *Plan) SeeksTable() bool {
	return p != nil && p.options.Source == Debezium && p.SourceTable() == ""
}

// SeekTable must see each chunk, in input order, before any Shaper does. So the
// input's first event decides the SourceTable, whichever chunk is shaped first.
func (p *Plan) SeekTable(ctx context.Context, c input.Chunk) (err error) {
	if p.SeeksTable() {
		_, err = p.Shaper(ctx).Shape(c)
	}
	return err
}
