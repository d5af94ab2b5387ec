// Package limit holds the bounds of a table's schema.
package limit

const (
	// Depth is how deeply arrays and objects may nest, the record itself included.
	Depth = 100
	// Leaves is the most columns of a table, counting each part of a nested one.
	Leaves = 10_000
)

const (
	// DecimalDigits is the most digits that a decimal has. Every inferred one has that precision.
	DecimalDigits = 38
	// BigIntDigits is the most digits that a bigint has.
	BigIntDigits = 19
)
