package rewrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// Change is a table, and the definition that it is to have.
type Change struct {
	Table
	// To has been prepared by the table's format.
	To target.Definition
	// Renamed has, for a path in To, the table's path that feeds it.
	Renamed map[string]string
	// Dropped lists the paths whose values are given up. The table need not have them.
	Dropped []string
	// Empty lists the table's paths that are known to hold only null.
	Empty []string
	// Repartitions is set if rows may belong in other partitions. Everything is set if no file can stay.
	Repartitions, Everything bool
	// Times and RoundDecimals govern the conversion of values, as in a load.
	Times         scalar.TimeFormats
	RoundDecimals bool
}

// fate is what a change means for a file that stores one of the table's fields.
type fate int

const (
	// unread is a field that readers pass over from now on, which is right for it.
	unread fate = iota + 1
	// outdated is one that has its file rewritten.
	outdated
)

// fates leaves out the paths that readers find as before, perhaps under a new name or as a wider type.
type fates map[string]fate

func (c Change) fates() fates {
	found := fates{}
	c.compare(found, "", schema.StructOf(c.Definition.Fields...), "", schema.StructOf(c.To.Fields...))
	return found
}

// compare pairs the parts of two nested types of the same kind.
func (c Change) compare(found fates, oldPath string, old schema.Type, newPath string, now schema.Type) {
	successors := map[string]int{}
	for i, f := range now.Fields {
		namesake := fieldpath.Join(oldPath, old.Kind, f.Name)
		if from, renamed := c.Renamed[fieldpath.Join(newPath, now.Kind, f.Name)]; renamed {
			successors[from] = i
		} else if _, taken := successors[namesake]; !taken {
			successors[namesake] = i
		}
	}
	for i, f := range old.Fields {
		path, byID := fieldpath.Join(oldPath, old.Kind, f.Name), c.Traits.FieldIDs
		place, survives := i, true
		if old.Kind == schema.Struct {
			place, survives = successors[path]
		}
		switch {
		case byID && slices.Contains(c.Dropped, path):
			found[path] = unread
			continue
		case !survives || slices.Contains(c.Dropped, path):
			found[path] = outdated
			continue
		}
		next := now.Fields[place]
		sameType := f.Type.Kind == next.Type.Kind && (f.Type.Nested() || f.Type.String() == next.Type.String())
		switch {
		case byID && next.ID != f.ID && old.Kind == schema.Struct && slices.Contains(c.Empty, path):
			found[path] = unread
		case byID && next.ID != f.ID, !byID && !sameType:
			found[path] = outdated
		// Some readers of a Hive table go by name, and some by position.
		case !byID && old.Kind == schema.Struct && (next.Name != f.Name || oldPath != "" && place != i):
			found[path] = outdated
		case f.Type.Nested() && sameType:
			c.compare(found, path, f.Type, fieldpath.Join(newPath, now.Kind, next.Name), next.Type)
		}
	}
}

// outdate reports whether a file that stores the type at that path must be rewritten.
func (f fates) outdate(path string, stored schema.Type) bool {
	read := 0
	for _, part := range stored.Fields {
		inner := fieldpath.Join(path, stored.Kind, part.Name)
		if f[inner] == unread {
			continue
		}
		if f[inner] == outdated || f.outdate(inner, part.Type) {
			return true
		}
		read++
	}
	// A reader that finds none of a struct's fields takes the struct itself for null.
	return path != "" && read == 0 && len(stored.Fields) > 0
}

// NeedsNoFile reports whether the change at one of the table's paths can be made without rewriting a file.
func (c Change) NeedsNoFile(path string) bool { return c.fates()[path] != outdated }

// UnknownColumnError is a file that cannot be rewritten, since it has a column that the table lacks.
type UnknownColumnError struct{ URL, Path string }

func (e *UnknownColumnError) Error() string {
	return fmt.Sprintf("%s has the column %s, which the table lacks, so rewriting it would lose values", e.URL, e.Path)
}

// Outdated returns those of the files that the change must rewrite. It stops with ErrTooMuch once they pass limit bytes.
func (c Change) Outdated(ctx context.Context, files []target.DataFile, limit int64) ([]target.DataFile, error) {
	fates := c.fates()
	if len(fates) == 0 && len(c.Dropped)+len(c.Renamed) == 0 && !c.Everything {
		return nil, nil
	}
	return c.choose(ctx, files, limit, func(file target.DataFile, found footer) (bool, error) {
		// A column that the table lacks must go if it is dropped, and must not pass for one that takes its name.
		isNamed := func(path string) bool { return isWithin(path, c.Dropped) || c.Renamed[path] != "" }
		if !c.Everything && !c.IsInOtherFormat(file) && !fates.outdate("", schema.StructOf(found.stored...)) && !slices.ContainsFunc(found.unknown, isNamed) {
			return false, nil
		}
		if lost := slices.IndexFunc(found.unknown, func(path string) bool { return !isWithin(path, c.Dropped) }); lost >= 0 {
			return false, &UnknownColumnError{file.URL, found.unknown[lost]}
		}
		return true, nil
	})
}

// IsInOtherFormat reports whether the file lies in a Hive partition that has a file format of its own.
// Such a partition can take a new file only in place of all its old ones.
func (t Table) IsInOtherFormat(file target.DataFile) bool {
	return !t.Traits.HiddenPartitions && file.Format != t.Definition.Format
}

// HasUnknown reports whether any of the files has a column at a path that the table lacks.
func (t Table) HasUnknown(ctx context.Context, files []target.DataFile, path string) (bool, error) {
	unknown, err := t.Unknown(ctx, files)
	return slices.ContainsFunc(slices.Concat(unknown...), func(found string) bool { return isWithin(found, []string{path}) }), err
}

// isWithin reports whether a path, as a file spells it, is one of the paths or lies below one.
func isWithin(path string, paths []string) bool {
	steps, _, _ := fieldpath.Cut(path, "") // A name that is no path has no steps, and can only match as it is.
	plain := ""
	for _, step := range steps {
		plain = fieldpath.Join(plain, step.Into, step.Name)
		if slices.Contains(paths, plain) {
			return true
		}
	}
	return slices.Contains(paths, path)
}

// conversion returns how rows become those of To. Rows that are routed have their partition columns too.
func (c Change) conversion(routed bool) readback.Conversion {
	from, to := c.Definition.Stored(c.Traits), c.To.Stored(c.Traits)
	if routed {
		from, to = c.Definition.Fields, c.To.Fields
	}
	conversion := readback.Conversion{
		From: from, To: to, Renamed: c.Renamed, Tick: c.tick(), Times: c.Times, RoundDecimals: c.RoundDecimals, ORC: c.To.Format == writers.ORC,
	}
	for _, path := range c.Dropped {
		if indexesOf(schema.StructOf(from...), "", path) != nil {
			conversion.Dropped = append(conversion.Dropped, path)
		}
	}
	return conversion
}

// Validate finds a rename or a drop that no file could follow.
func (c Change) Validate() error {
	_, err := readback.NewConverter(c.conversion(c.Repartitions))
	return err
}

// converts reports whether the file's batches need a Converter.
func (c Change) converts(conversion readback.Conversion, file target.DataFile) bool {
	return len(conversion.Renamed)+len(conversion.Dropped) > 0 || file.Format != c.To.Format ||
		schema.StructOf(conversion.From...).String() != schema.StructOf(conversion.To...).String()
}
