package metadata

import (
	"encoding/json"
	"slices"
	"strings"
)

// sortOrder is an order that writers may follow. Order 0 is no order.
type sortOrder struct {
	ID     int               `json:"order-id"`
	Fields []json.RawMessage `json:"fields"`
}

// SortField is one level of a sort order.
type SortField struct {
	Transform string `json:"transform"`
	SourceID  int    `json:"source-id"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// SortBy returns the level that goes by a field's own value.
func SortBy(id int, descending, nullsLast bool) SortField {
	f := SortField{Transform: "identity", SourceID: id, Direction: "asc", NullOrder: "nulls-first"}
	if descending {
		f.Direction = "desc"
	}
	if nullsLast {
		f.NullOrder = "nulls-last"
	}
	return f
}

// IsIdentity reports whether the level goes by the field's own value.
func (f SortField) IsIdentity() bool { return strings.EqualFold(f.Transform, "identity") }

// Descending reports whether greater values come first.
func (f SortField) Descending() bool { return strings.EqualFold(f.Direction, "desc") }

// NullsLast reports whether nulls come after all values.
func (f SortField) NullsLast() bool { return strings.EqualFold(f.NullOrder, "nulls-last") }

func (o sortOrder) levels() []SortField {
	fields := make([]SortField, len(o.Fields))
	for i, text := range o.Fields {
		_ = json.Unmarshal(text, &fields[i]) // What is not understood is no identity, and so is not followed.
	}
	return fields
}

// SortOrder returns the levels of the default order.
func (t *Table) SortOrder() []SortField {
	for _, order := range t.SortOrders {
		if order.ID == t.SortOrderID {
			return order.levels()
		}
	}
	return nil
}

// SortOrderIDOf returns the id of the table's order with exactly these levels, or zero.
func (t *Table) SortOrderIDOf(fields []SortField) int {
	for _, order := range t.SortOrders {
		if slices.Equal(order.levels(), fields) {
			return order.ID
		}
	}
	return 0
}

// UseSortOrder makes an order of these levels, or of none, the default.
func (t *Table) UseSortOrder(fields []SortField) {
	order := sortOrder{ID: t.SortOrderIDOf(fields), Fields: make([]json.RawMessage, len(fields))}
	for i, f := range fields {
		order.Fields[i], _ = json.Marshal(f) // Text and a number cannot fail.
	}
	if order.ID == 0 && len(fields) > 0 {
		order.ID = 1
		for _, other := range t.SortOrders {
			order.ID = max(order.ID, other.ID+1)
		}
	}
	if !slices.ContainsFunc(t.SortOrders, func(other sortOrder) bool { return other.ID == order.ID }) {
		t.SortOrders = append(t.SortOrders, order)
	}
	t.SortOrderID = order.ID
}
