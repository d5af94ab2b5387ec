package readback

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/schema"
)

// Conversion describes a change of fields. Paths are written as fieldpath.Join does.
//
// A field of To takes the values of the field of the same name, in the struct that feeds its
// own, and is null if there is none. A value of a field that feeds nothing is an error, unless it is dropped.
type Conversion struct {
	From, To []schema.Field
	// Renamed has, for a path in To, the path in From that feeds it. A field cannot move to another struct.
	Renamed map[string]string
	// Dropped lists the paths in From whose values are given up.
	Dropped []string
	// Tick, Times, RoundDecimals and ORC are as in shred.Options, for the files to be written. A Tick of zero means one.
	Tick               int64
	Times              scalar.TimeFormats
	RoundDecimals, ORC bool
}

// Converter converts batches by the rules of a load. It serves one goroutine.
type Converter struct {
	root *change
	out  column.Batch
}

// change makes the vector of one new field.
type change struct {
	to   schema.Field
	path string
	// from is nil if nothing feeds the field. Otherwise it is at index among its siblings.
	from  *schema.Field
	index int
	// children is set if a nested type keeps its kind, so that its parts can change one by one.
	children []*change
	// orphans lists the old parts that feed nothing and must have no value.
	orphans []*change
	// loader is set if the type changes, or its values need checking.
	loader *loader
	// checkOnly is set if the loader is for timestamps that ORC may not hold.
	checkOnly bool
	out       column.Vector
}

// planner holds the paths of a Conversion that have not been met yet.
type planner struct {
	Conversion
	unmet map[string]bool
}

// NewConverter returns an error if a path of the Conversion names no field.
func NewConverter(conversion Conversion) (*Converter, error) {
	conversion.Tick = max(conversion.Tick, 1)
	p := planner{conversion, map[string]bool{}}
	for to, from := range p.Renamed {
		p.unmet[renaming(from, to)] = true
	}
	for _, path := range p.Dropped {
		p.unmet[dropping(path)] = true
	}
	root := p.plan(&schema.Field{Type: schema.StructOf(p.From...)}, "", schema.Field{Type: schema.StructOf(p.To...)}, "")
	if len(p.unmet) > 0 {
		return nil, fmt.Errorf("cannot %s", slices.Min(slices.Collect(maps.Keys(p.unmet))))
	}
	return &Converter{root: root}, nil
}

func renaming(from, to string) string {
	return fmt.Sprintf("rename %s to %s: they are not fields of the same struct", from, to)
}

func dropping(path string) string { return fmt.Sprintf("drop %s: there is no such field", path) }

func (p *planner) dropped(path string) bool {
	delete(p.unmet, dropping(path))
	return slices.Contains(p.Dropped, path)
}

func sameLeaf(a, b schema.Type) bool {
	return !a.Nested() && a.Kind == b.Kind && a.Length == b.Length && a.Precision == b.Precision && a.Scale == b.Scale && a.Variant == b.Variant
}

func (p *planner) plan(from *schema.Field, fromPath string, to schema.Field, path string) *change {
	c := &change{to: to, path: path, from: from}
	old, kind := from.Type, to.Type.Kind
	switch {
	case sameLeaf(old, to.Type) && (kind != schema.Timestamp || !p.ORC):
	case kind == schema.Struct && old.Kind == kind:
		p.planStruct(c, fromPath)
	case old.Kind == kind && (kind == schema.Array || kind == schema.Map && sameLeaf(old.Fields[0].Type, to.Type.Fields[0].Type)):
		for i, part := range to.Type.Fields {
			child := p.plan(&old.Fields[i], fieldpath.Join(fromPath, kind, ""), part, fieldpath.Join(path, kind, ""))
			child.index, c.children = i, append(c.children, child)
		}
	default:
		// A map whose keys change comes here whole, since two keys may become equal.
		c.loader, c.checkOnly = newLoader(p.renderer(*from, fromPath, to.Type), to, path, p.Conversion), sameLeaf(old, to.Type)
	}
	return c
}

func (p *planner) planStruct(c *change, fromPath string) {
	old := c.from.Type.Fields
	// free has the old fields that a new one can take by its name.
	paths, free := map[string]int{}, map[string]int{}
	for i, f := range old {
		path := fieldpath.Join(fromPath, schema.Struct, f.Name)
		paths[path] = i
		if !p.dropped(path) {
			free[f.Name] = i
		}
	}
	sources := make([]int, len(c.to.Type.Fields))
	for i, f := range c.to.Type.Fields {
		path := fieldpath.Join(c.path, schema.Struct, f.Name)
		sources[i] = -1
		if index, ok := paths[p.Renamed[path]]; ok {
			sources[i] = index
			delete(free, old[index].Name)
			delete(p.unmet, renaming(p.Renamed[path], path))
		}
	}
	c.children = make([]*change, len(sources))
	for i, f := range c.to.Type.Fields {
		path, index := fieldpath.Join(c.path, schema.Struct, f.Name), sources[i]
		if namesake, ok := free[f.Name]; ok && index < 0 {
			index = namesake
			delete(free, f.Name)
		}
		if index < 0 {
			c.children[i] = &change{to: f, path: path, out: column.NewBatch([]schema.Field{f}).Columns[0]}
			continue
		}
		c.children[i] = p.plan(&old[index], fieldpath.Join(fromPath, schema.Struct, old[index].Name), f, path)
		c.children[i].index = index
	}
	for _, index := range slices.Sorted(maps.Values(free)) {
		c.orphans = append(c.orphans, &change{from: &old[index], index: index, path: fieldpath.Join(fromPath, schema.Struct, old[index].Name)})
	}
}

// Convert returns a batch of the fields From as one of the fields To, or a *ValueError. The result shares memory
// with the batch and the Converter: it must not be changed, and is valid until the batch changes or the next call.
func (c *Converter) Convert(batch *column.Batch) (*column.Batch, error) {
	columns, err := c.root.convertParts(batch.Columns, batch.Rows)
	if err != nil {
		return nil, err
	}
	c.out = column.Batch{Rows: batch.Rows, Columns: columns}
	return &c.out, nil
}

// convertParts converts the children of a vector. Until an error reaches the top, its Row is a slot of the vector in hand.
func (c *change) convertParts(parts []column.Vector, slots int) ([]column.Vector, *ValueError) {
	for _, orphan := range c.orphans {
		if v := &parts[orphan.index]; v.Count > 0 {
			slot := slotOf(v, 0)
			value := shred.Excerpt(scalar.AppendJSON(nil, orphan.from.Type, v, slot))
			return nil, &ValueError{Row: slot, Path: orphan.path, Value: value, Reason: "has no field in the new type"}
		}
	}
	c.out.Children = resize(c.out.Children, len(c.children))
	for i, child := range c.children {
		v := &child.out
		if child.from != nil {
			var err *ValueError
			if v, err = child.convert(&parts[child.index], slots); err != nil {
				return nil, err
			}
		}
		if child.to.Required && v.Count < slots {
			slot := 0
			for v.Has(slot) {
				slot++
			}
			return nil, &ValueError{Row: slot, Path: child.path, Value: "null", Reason: "is null, but the column is required"}
		}
		c.out.Children[i] = *v
	}
	return c.out.Children, nil
}

func (c *change) convert(v *column.Vector, slots int) (*column.Vector, *ValueError) {
	switch {
	case c.checkOnly && !slices.ContainsFunc(v.Words, func(micros int64) bool { return micros < 0 && micros%scalar.Second != 0 }):
		return v, nil
	case c.loader != nil:
		return c.loader.load(v, slots)
	case c.children == nil:
		return v, nil
	}
	children, err := c.convertParts(v.Children, v.ChildSlots())
	if err != nil {
		value := err.Row
		if v.Layout == column.List {
			value = sort.Search(v.Count, func(i int) bool { return int(v.Ends[i]) > err.Row })
		}
		err.Row = slotOf(v, value)
		return nil, err
	}
	c.out = *v
	c.out.Children = children
	return &c.out, nil
}
