// Package columntest makes seeded random schemas and batches for the tests of
// the file encoders, and prints rows in one form that any reader can be compared with.
package columntest

import (
	"math/rand/v2"
	"strconv"

	"github.com/athenaload/athenaload/schema"
)

// Rand returns the generator for a seed.
func Rand(seed int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(seed), 0))
}

// Leaves returns each type that is not nested, with a decimal of each width that formats treat apart.
func Leaves() []schema.Type {
	return []schema.Type{
		{Kind: schema.Boolean}, {Kind: schema.TinyInt}, {Kind: schema.SmallInt}, {Kind: schema.Int},
		{Kind: schema.BigInt}, {Kind: schema.Float}, {Kind: schema.Double},
		{Kind: schema.Decimal, Precision: 9, Scale: 2}, {Kind: schema.Decimal, Precision: 18, Scale: 6},
		{Kind: schema.Decimal, Precision: 19}, {Kind: schema.Decimal, Precision: 38, Scale: 10},
		{Kind: schema.String}, {Kind: schema.Char, Length: 5}, {Kind: schema.Varchar, Length: 20},
		{Kind: schema.Binary}, {Kind: schema.Date}, {Kind: schema.Timestamp},
	}
}

// EveryType returns a column for each of [Leaves], then nested columns of each shape.
func EveryType() []schema.Field {
	text, number := schema.Type{Kind: schema.String}, schema.Type{Kind: schema.BigInt}
	record := schema.StructOf(named(Leaves())...)
	return named(append(Leaves(),
		record, schema.ArrayOf(text), schema.ArrayOf(schema.ArrayOf(number)), schema.ArrayOf(record),
		schema.MapOf(text, number), schema.MapOf(number, schema.ArrayOf(text)),
		schema.StructOf(named([]schema.Type{schema.MapOf(text, record), schema.ArrayOf(number)})...)))
}

// Fields returns one to six random columns, nested at most depth levels.
func Fields(r *rand.Rand, depth int) []schema.Field {
	return randomFields(r, 1+r.IntN(6), depth)
}

func randomFields(r *rand.Rand, count, depth int) []schema.Field {
	types := make([]schema.Type, count)
	for i := range types {
		types[i] = randomType(r, depth)
	}
	return named(types)
}

func named(types []schema.Type) []schema.Field {
	fields := make([]schema.Field, len(types))
	for i, t := range types {
		fields[i] = schema.Field{Name: string(t.Kind) + "_" + strconv.Itoa(i), Type: t}
	}
	return fields
}

func randomType(r *rand.Rand, depth int) schema.Type {
	if depth > 0 {
		switch r.IntN(6) {
		case 0:
			return schema.ArrayOf(randomType(r, depth-1))
		case 1:
			key := pick(r, schema.String, schema.String, schema.Int, schema.BigInt, schema.Date)
			return schema.MapOf(schema.Type{Kind: key}, randomType(r, depth-1))
		case 2:
			return schema.StructOf(randomFields(r, 1+r.IntN(3), depth-1)...)
		}
	}
	t := pick(r, Leaves()...)
	if t.Kind == schema.Decimal {
		t.Precision = 1 + r.IntN(38)
		t.Scale = r.IntN(t.Precision + 1)
	}
	return t
}

// ForIceberg gives every field an id, in place, and makes about one in four required.
func ForIceberg(r *rand.Rand, fields []schema.Field) {
	id := 0
	var visit func([]schema.Field)
	visit = func(fields []schema.Field) {
		for i := range fields {
			id++
			fields[i].ID, fields[i].Required = id, r.IntN(4) == 0
			visit(fields[i].Type.Fields)
		}
	}
	visit(fields)
}

func pick[T any](r *rand.Rand, choices ...T) T {
	return choices[r.IntN(len(choices))]
}
