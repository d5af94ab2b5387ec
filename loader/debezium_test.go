package loader_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// changeEvent is one of a table in PostgreSQL.
func changeEvent(table, op string, lsn int, row string) string {
	side := "after"
	if op == "d" {
		side = "before"
	}
	return fmt.Sprintf(`{%q:%s,"op":%q,"source":{"table":%q,"lsn":%d}}`, side, row, op, table, lsn)
}

func changedRow(id int, v, op string, lsn int) string {
	return fmt.Sprintf(`{id:%d,v:%q,_op:%q,_position:"lsn:%019d:1",_table:"parts"}`, id, v, op, lsn)
}

func fromDebezium(c *loader.Config) { c.Source = loader.Debezium }

func TestChangeEventsAreKeptAsALog(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		result := p.add(fromDebezium, changeEvent("parts", "c", 1, `{"id":1,"v":"a"}`), `null`)
		p.equal("filtered", fmt.Sprint(result.Filtered), "1")
		p.add(nil, changeEvent("parts", "d", 2, `{"id":1,"v":"a"}`))
		p.wantRows(changedRow(1, "a", "c", 1) + " " + changedRow(1, "a", "d", 2))
	})
}

func TestATableTakesTheEventsOfOneSourceTable(t *testing.T) {
	for _, columns := range []string{"", "id bigint, v string"} {
		inEachFormat(t, false, func(p *place) {
			config := p.in(loader.Append)
			config.Source, config.OnError, config.Workers = loader.Debezium, loader.Discard, 4
			if columns != "" {
				config.Schema = declare(p.T, columns)
			}
			// Every chunk but the first starts with the other table.
			other := changeEvent("orders", "c", 2, `{"id":2,"v":"`+strings.Repeat("x", 4000)+`"}`)
			result := mustLoad(p.T, config, append([]string{changeEvent("parts", "c", 1, `{"id":1,"v":"a"}`)}, slices.Repeat([]string{other}, 1000)...)...)
			p.equal("rows and bad records", fmt.Sprint(result.Rows, result.Rejected), "1 1000")

			_, err := loader.Load(p.Context(), p.in(loader.Append), piped(other))
			if bad, isBad := errors.AsType[*loader.RecordError](err); !isBad || !strings.Contains(bad.Reason, `takes the events of "parts"`) {
				p.Fatalf("a later load of another table gave %v", err)
			}
			p.alter(loader.AlterOptions{Source: loader.Debezium})
			p.equal("rows after alter", fmt.Sprint(p.add(nil, other).Rows), "1")
		})
	}
}

func TestChangeEventsInAnyOrderGiveOneMirror(t *testing.T) {
	events := []string{
		changeEvent("parts", "r", 9, `{"id":1,"v":"read"}`), changeEvent("parts", "u", 9, `{"id":1,"v":"a"}`),
		changeEvent("parts", "r", 9, `{"id":2,"v":"read"}`), changeEvent("parts", "d", 10, `{"id":2}`), `null`,
		changeEvent("parts", "c", 11, `{"id":3,"v":"old"}`), changeEvent("parts", "d", 99, `{"id":3}`), changeEvent("parts", "c", 100, `{"id":3,"v":"b"}`),
	}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := &place{T: t, config: inNewFolder(t, loader.Config{
			TableFormat: iceberg.Format(), Source: loader.Debezium, IfExists: loader.Upsert, Key: []string{"id"}, Schema: declare(t, "id bigint, v string"),
		})}
		twice := slices.Concat(events, events)
		random.Shuffle(len(twice), func(i, j int) { twice[i], twice[j] = twice[j], twice[i] })
		for records := range slices.Chunk(twice, 3+random.IntN(6)) {
			mustLoad(t, p.config, records...)
		}
		p.wantRows(`{id:1,v:"a",_op:"u",_position:"lsn:0000000000000000009:1",_table:"parts"} ` +
			`{id:3,v:"b",_op:"c",_position:"lsn:0000000000000000100:1",_table:"parts"}`)
	}
}
