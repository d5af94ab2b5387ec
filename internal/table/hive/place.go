package hive

import (
	"context"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/catalog"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// singleLookUps is how many partitions an append asks the catalog for one at a
// time, before it lists them all.
const singleLookUps = 8

// placer finds the folder of each partition that a load writes. Another tool
// may have registered one anywhere, and queries read it only there.
type placer struct {
	*tableSite
	keys    []partition.Key
	appends bool
	// table is nil if no registered partition matters.
	table *catalog.Table
	// contents is nil if no listed partition does.
	contents *contents

	mu      sync.Mutex
	lookUps int
	listed  bool
	// unusual holds, by their canonical values, the partitions that are not as we would register them.
	unusual map[string]catalog.Partition
}

func (t *openTable) newPlacer(definition target.Definition) *placer {
	p := &placer{tableSite: t.tableSite, keys: definition.PartitionKeys, appends: appends(t.change), unusual: map[string]catalog.Partition{}}
	base := t.base()
	if t.change.Extends() && len(p.keys) > 0 && (base == nil || slices.EqualFunc(base.PartitionKeys, p.keys, sameColumn)) {
		p.table, p.contents = t.opened.table, t.contents
	}
	return p
}

// findRewritten is find for rows that the table has already.
func (p *placer) findRewritten(ctx context.Context, values []partition.Value) (place, error) {
	if p.contents != nil {
		if home, found := p.contents.home(values); found {
			return home, nil
		}
	}
	return p.find(ctx, values)
}

func (p *placer) find(ctx context.Context, values []partition.Value) (place, error) {
	usual := catalog.PartitionAt("", p.keys, values)
	found := place{Values: usual.Values, Folder: usual.Location}
	if p.table == nil {
		return found, usual.Check()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.lookUp(ctx, usual); err != nil {
		return found, err
	}
	registered, unusual := p.unusual[canonicalValues(p.keys, usual.Values)]
	if !unusual {
		return found, nil
	}
	found.Values = registered.Values
	if folder, inside := p.keyOf(registered.Location); inside {
		found.Folder = folder
	} else if p.appends {
		return found, fault.Config("partition %q of table %s is at %s, and nothing outside %s is written: move the partition beneath the table",
			registered.Values, p.Name(), registered.Location, p.Request.Location)
	} else if !p.Request.Force {
		return found, fault.Config("partition %q of table %s is at %s, outside %s: add --force to move it and leave its old objects behind",
			registered.Values, p.Name(), registered.Location, p.Request.Location)
	}
	return found, nil
}

func (p *placer) lookUp(ctx context.Context, wanted catalog.Partition) error {
	err := wanted.Check()
	if err != nil || p.listed {
		return err
	}
	var registered []catalog.Partition
	p.lookUps++
	if p.appends && p.lookUps <= singleLookUps {
		registered, err = p.Catalog.FindPartitions(ctx, p.table, []catalog.Partition{wanted})
	} else {
		registered, err = p.Catalog.Partitions(ctx, p.table)
		p.listed = err == nil
	}
	for _, r := range registered {
		if len(r.Values) != len(p.keys) {
			continue
		}
		canonical := canonicalValues(p.keys, r.Values)
		// An append leaves "01" alone and adds "1", which queries read as well.
		respelled := canonical != identity(r.Values)
		if respelled && !p.appends || !respelled && r.Location != p.Request.Location+usualFolder(p.keys, r.Values) {
			p.unusual[canonical] = r
		}
	}
	return err
}

// canonicalValues is equal for the lists of values that queries cannot tell apart, such as 01 and 1.
func canonicalValues(keys []partition.Key, values []string) string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = canonicalValue(keys[i].Type, value)
	}
	return identity(plain)
}

// canonicalValue spells a partition's value as a load does. Text that is no value of the type stays.
func canonicalValue(t schema.Type, value string) string {
	var words []int64
	switch t.Kind {
	case schema.TinyInt, schema.SmallInt, schema.Int, schema.BigInt:
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			words = []int64{n}
		}
	case schema.Float, schema.Double:
		if f, err := strconv.ParseFloat(value, 64); err == nil {
			words = []int64{int64(math.Float64bits(f))}
		}
	case schema.Decimal:
		if n, err := scalar.ParseScaled([]byte(value), t.Precision, t.Scale); err == nil {
			words = []int64{int64(n.Low), n.High}
		}
	case schema.Timestamp:
		if micros, finer, ok := scalar.ParseTimestamp([]byte(value)); ok && !finer {
			words = []int64{micros}
		}
	case schema.Boolean:
		if value != partition.HiveNull {
			return strings.ToLower(value)
		}
	default:
	}
	if words == nil {
		return value
	}
	return scalar.Format(t, &column.Vector{Words: words}, 0)
}

// printedValues returns a partition's values as a load of its rows would find them.
func printedValues(keys []partition.Key, values []string) []partition.Value {
	var printed []partition.Value
	for i, value := range values {
		if value == partition.HiveNull || value == `\N` {
			printed = append(printed, partition.Value{Null: true})
		} else {
			printed = append(printed, partition.Value{Text: canonicalValue(keys[i].Type, value)})
		}
	}
	return printed
}

func typedValues(values []string) []partition.Value {
	typed := make([]partition.Value, len(values))
	for i, value := range values {
		typed[i].Text = value
	}
	return typed
}

func usualFolder(keys []partition.Key, values []string) string {
	return partition.Path(keys, typedValues(values))
}

// placeOf returns the partition whose usual folder holds the key, if there is one.
func placeOf(keys []partition.Key, key string) (place, bool) {
	names := strings.Split(key, "/")
	if len(names) <= len(keys) {
		return place{}, false
	}
	values := make([]string, len(keys))
	for i := range keys {
		_, escaped, _ := strings.Cut(names[i], "=")
		values[i], _ = url.PathUnescape(escaped) // a bad escape fails the comparison below
	}
	folder := usualFolder(keys, values)
	return place{Values: values, Folder: folder}, strings.HasPrefix(key, folder)
}

// placesOfFiles returns the distinct partitions of the files. An unpartitioned
// table has one, without values.
func placesOfFiles(files []stagedFile) []place {
	var places []place
	seen := map[string]struct{}{}
	for _, file := range files {
		folder, _ := splitKey(file.Key)
		if _, again := seen[folder]; !again {
			seen[folder] = struct{}{}
			places = append(places, place{Values: file.Values, Folder: folder})
		}
	}
	return places
}

func (s *tableSite) partitionsAt(places []place) []catalog.Partition {
	partitions := make([]catalog.Partition, len(places))
	for i, p := range places {
		partitions[i] = catalog.Partition{Values: p.Values, Location: s.Request.Location + p.Folder, Format: p.Format}
	}
	return partitions
}

// keyOf returns the key of a URL that lies among the table's data.
func (s *tableSite) keyOf(url string) (key string, inside bool) {
	key, inside = strings.CutPrefix(url, s.Objects.URL(""))
	if !s.Remote() {
		key = filepath.ToSlash(key)
	}
	return key, inside && isDataKey(key)
}

// valuesOf returns the set of the partitions' values, by identity.
func valuesOf(places []place) map[string]bool {
	values := make(map[string]bool, len(places))
	for _, p := range places {
		values[identity(p.Values)] = true
	}
	return values
}
