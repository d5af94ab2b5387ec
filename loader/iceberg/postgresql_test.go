package iceberg_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

// fromPostgreSQL is an event as Debezium writes it. A last commit or an LSN of zero is null.
func fromPostgreSQL(op string, id, lastCommit, lsn, v, sent int) string {
	side, last, position := "after", "null", "null"
	if op == "d" {
		side = "before"
	}
	if lastCommit > 0 {
		last = fmt.Sprintf(`"%d"`, lastCommit)
	}
	if lsn > 0 {
		position = fmt.Sprint(lsn)
	}
	return fmt.Sprintf(`{%q:{"id":%d,"v":%d},"source":{"table":"t","sequence":%q,"lsn":%s,"ts_ms":1},"op":%q,"ts_ms":%d}`,
		side, id, v, fmt.Sprintf(`[%s,"%d"]`, last, max(lsn, lastCommit)), position, op, sent)
}

func TestASnapshotOfPostgreSQLTakesItsPlaceAmongTheCommits(t *testing.T) {
	var events []string
	send := func(op string, id, lastCommit, lsn int) {
		v := 10 + len(events)
		events = append(events, fromPostgreSQL(op, id, lastCommit, lsn, v, 10*v))
	}
	for id := range 6 { // The first snapshot, at 100.
		send("r", id, 0, 100)
	}
	send("u", 0, 0, 90) // Two transactions that were open then commit at 110 and 120.
	send("u", 0, 0, 92)
	send("d", 1, 0, 94)
	send("u", 4, 0, 96)
	send("u", 2, 110, 91)
	send("u", 2, 110, 110)
	send("u", 3, 110, 93)
	send("u", 5, 120, 125)
	send("r", 5, 140, 0) // An incremental snapshot, and a change that was open then.
	send("r", 3, 140, 0)
	send("u", 3, 140, 135)
	send("r", 4, 0, 500) // The connector starts anew.
	events = append(events, fromPostgreSQL("u", 0, 0, 90, 16, 199), fromPostgreSQL("d", 1, 0, 94, 18, 199))

	for seed := range uint64(6) {
		for mode, want := range map[loader.IfExists]string{loader.Upsert: "0:17 2:21 3:26 4:27 5:24", loader.SCD2: "0:10,16,17 1:11,gone 2:12,20,21 3:13,22,25,26 4:14,19,27 5:15,23,24"} {
			config, shuffled := inFolder(t), slices.Concat(events, events)
			config.IfExists, config.Source, config.Key = mode, loader.Debezium, []string{"id"}
			random := rand.New(rand.NewPCG(seed, 7))
			if seed > 0 {
				random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			}
			for records := range slices.Chunk(shuffled, []int{6, 40, 3, 5, 7, 11}[seed]) {
				_, err := try(t, config, records...)
				check(t, err)
			}
			if got := versionsOf(t, config); got != want {
				t.Errorf("%s with seed %d: got %s, want %s", mode, seed, got, want)
			}
		}
	}
}

// versionsOf lists each id's values of v, which must rise with its versions. It marks a version that ends where no next one begins.
func versionsOf(t *testing.T, config loader.Config) string {
	columns := "id,v"
	if config.IfExists == loader.SCD2 {
		columns += ",valid_from,valid_to"
	}
	var rows [][]string
	for _, row := range liveRows(t, config, columns) {
		rows = append(rows, strings.Split(strings.Trim(row, "[]"), ","))
	}
	var text string
	for i, row := range rows {
		if i > 0 && rows[i-1][0] == row[0] {
			text += "," + row[1]
		} else {
			text += " " + row[0] + ":" + row[1]
		}
		next := "null"
		if len(row) > 2 && i+1 < len(rows) && rows[i+1][0] == row[0] {
			next = rows[i+1][2]
		}
		if len(row) > 2 && row[3] != next {
			text += ",gone"
		}
	}
	return strings.TrimSpace(text)
}
