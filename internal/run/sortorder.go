package run

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// parseSortOrder reads keys such as "customer" and "ship.sent desc nulls last". The word none stands for no order.
func parseSortOrder(texts []string) ([]target.SortKey, error) {
	if isNone(texts) {
		return nil, nil
	}
	var order []target.SortKey
	for _, text := range texts {
		steps, rest, err := fieldpath.Cut(text, " \t")
		if err != nil {
			return nil, fault.Config("--sort-by %q: %w", text, err)
		}
		var key target.SortKey
		for _, step := range steps {
			if step.Into != schema.Struct {
				return nil, fault.Config("--sort-by %q: a row needs one value to go by, so the path cannot enter an array or a map", text)
			}
			key.Path = append(key.Path, step.Name)
		}
		words := strings.Fields(strings.ToLower(rest))
		if len(words) > 0 && (words[0] == "asc" || words[0] == "desc") {
			key.Descending, words = words[0] == "desc", words[1:]
		}
		switch strings.Join(words, " ") {
		case "":
			key.NullsLast = key.Descending
		case "nulls first":
		case "nulls last":
			key.NullsLast = true
		default:
			return nil, fault.Config("--sort-by %q: write a column, then perhaps desc, then perhaps nulls first or nulls last; put a name with a space in backticks", text)
		}
		order = append(order, key)
	}
	return order, nil
}

// chooseSortOrder takes the setting, or else the order that the table remembers.
func (d *declared) chooseSortOrder() error {
	if len(d.settings.SortBy) == 0 {
		return nil
	}
	given, err := parseSortOrder(d.settings.SortBy)
	if err != nil {
		return err
	}
	// A derived partition key is the same in all of a file's rows.
	given = slices.DeleteFunc(given, func(key target.SortKey) bool { return len(key.Path) == 1 && slices.Contains(d.reserved(), key.Path[0]) })
	remembered := &d.definition.Remembered
	if own := target.SortOrder(remembered.SortBy); own != "" && own != target.SortOrder(given) {
		asked := strings.Join(d.settings.SortBy, ",")
		return fault.Config("--sort-by %s contradicts the table, which is sorted by %s; %s", asked, own, d.orAlter("--sort-by", asked))
	}
	remembered.SortBy = given
	for _, key := range given {
		if err := d.reach("--sort-by", key.Path); err != nil {
			return err
		}
	}
	return nil
}
