package infer

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/scalar"
)

type kindName struct {
	kinds scalar.Kinds
	name  string
}

func names(seen scalar.Kinds, table []kindName) []string {
	found := []string{}
	for _, entry := range table {
		if seen&entry.kinds != 0 {
			found = append(found, entry.name)
		}
	}
	return found
}

func familyNames(seen scalar.Kinds) []string {
	return names(withoutEmptyArray(seen), []kindName{
		{scalar.Boolean, "booleans"}, {scalar.Numbers, "numbers"}, {scalar.Strings, "text"}, {scalar.Array, "arrays"}, {scalar.Object, "objects"},
	})
}

func kindNames(seen scalar.Kinds) []string {
	if seen&scalar.TimeText != 0 || seen&(scalar.ZeroDate|scalar.Date|scalar.Timestamp) == scalar.ZeroDate {
		seen |= scalar.Text
	}
	if seen&scalar.Text != 0 {
		seen &^= scalar.Empty | scalar.Date | scalar.Timestamp // Not looked for once there is other text.
	}
	return names(withoutEmptyArray(seen), []kindName{
		{scalar.Boolean, "boolean"}, {scalar.Integer, "integer"}, {scalar.BigInteger, "big integer"}, {scalar.Fraction, "fraction"},
		{scalar.Huge, "huge number"}, {scalar.Empty, "empty string"}, {scalar.Date, "date"}, {scalar.Timestamp, "timestamp"},
		{scalar.Text, "string"}, {scalar.Array, "array"}, {scalar.Object, "object"},
	})
}

// listKeys names the first few of two or more keys.
func listKeys(keys []string) string {
	const named = 3
	var words []string
	for _, key := range keys[:min(len(keys), named)] {
		words = append(words, strconv.Quote(key))
	}
	if len(keys) > named {
		words = append(words, fmt.Sprintf("%d more", len(keys)-named))
	}
	return list(words)
}

func list(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
