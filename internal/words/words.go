// Package words has the pieces of English that messages share.
package words

import "github.com/dustin/go-humanize"

// Plural returns a count with its noun, such as "1 row" or "1,200 rows".
func Plural[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
