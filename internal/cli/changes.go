package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/athenaload/athenaload/internal/words"
	"github.com/athenaload/athenaload/loader"
)

// changes says what a commit took out of the table, and how it changed its definition.
func (c *console) changes(result loader.Result) {
	if result.Stale != nil {
		c.outcome(fmt.Sprintf("Inserted %s, updated %s and deleted %s; %s changed no row", words.Plural(*result.Inserted, "row"),
			humanize.Comma(*result.Updated), humanize.Comma(*result.Deleted), words.Plural(*result.Stale, "stale record")))
	}
	if r := result.Removed; r != nil && r.Files > 0 {
		which := " that the table had before"
		if result.Undone != nil {
			which = " that it had added"
		}
		c.outcome("Removed " + describeFiles(r.Files, r.Bytes, r.Partitions) + which)
	}
	if r := result.Rewritten; r != nil && r.Files > 0 {
		reason := " that held a narrower type"
		if result.Stale != nil {
			reason = " that the table had before" // A merge also rewrites small files, and those that have lost much.
		}
		c.outcome("Rewrote " + describeFiles(r.Files, r.Bytes, r.Partitions) + reason)
	}
	for _, sentence := range describeChanges(result.SchemaChanges) {
		c.outcome(sentence)
	}
}

// describeChanges gives a sentence to the columns that were added, renamed, changed and dropped, and one to each setting.
func describeChanges(changes []loader.SchemaChange) (sentences []string) {
	const longestType = 60
	columns := map[string][]string{}
	var settings []string
	for _, change := range changes {
		from, to := shorten(change.From, longestType), shorten(change.To, longestType)
		switch {
		case change.What == "rename":
			columns["Renamed"] = append(columns["Renamed"], change.From+" to "+change.To)
		case change.What != "column":
			settings = append(settings, fmt.Sprintf("Changed the table's --%s from %s to %s", change.What, cmp.Or(from, "none"), cmp.Or(to, "none")))
		case from == "":
			columns["Added"] = append(columns["Added"], change.Path+" "+to)
		case to == "":
			columns["Dropped"] = append(columns["Dropped"], change.Path)
		default:
			columns["Changed"] = append(columns["Changed"], fmt.Sprintf("%s from %s to %s", change.Path, from, to))
		}
	}
	for _, verb := range strings.Fields("Added Renamed Changed Dropped") {
		if named := columns[verb]; len(named) > 0 {
			sentences = append(sentences, fmt.Sprintf("%s %s: %s", verb, words.Plural(len(named), "column"), listPaths(named)))
		}
	}
	return append(sentences, settings...)
}
