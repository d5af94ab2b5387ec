package hive

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"sync"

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
	*site
	keys []partition.Key
	// table is nil if no registered partition matters.
	table *catalog.Table

	mu      sync.Mutex
	lookUps int
	listed  bool
	// unusual holds, by meaning, the partitions that are not as we would register them.
	unusual map[string]catalog.Partition
}

func (t *Table) newPlacer(definition target.Definition) *placer {
	p := &placer{site: t.site, keys: definition.PartitionKeys, unusual: map[string]catalog.Partition{}}
	if t.request.Mode.Extends() && len(p.keys) > 0 {
		p.table = t.opened.table
	}
	return p
}

func (p *placer) find(ctx context.Context, values []partition.Value) (place, error) {
	usual := catalog.PartitionAt("", p.keys, values)
	found := place{usual.Values, usual.Location}
	if p.table == nil {
		return found, usual.Check()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.lookUp(ctx, usual); err != nil {
		return found, err
	}
	registered, unusual := p.unusual[meaning(p.keys, usual.Values)]
	if !unusual {
		return found, nil
	}
	found.Values = registered.Values
	if folder, inside := strings.CutPrefix(registered.Location, p.request.Location); inside && isDataKey(folder) {
		found.Folder = folder
	} else if p.request.Mode == target.Append {
		return found, fault.Config("partition %q of table %s is at %s, and nothing outside %s is written: move the partition beneath the table",
			registered.Values, p.name(), registered.Location, p.request.Location)
	} else if !p.request.Force {
		return found, fault.Config("partition %q of table %s is at %s, outside %s: add --force to move it and leave its old objects behind",
			registered.Values, p.name(), registered.Location, p.request.Location)
	}
	return found, nil
}

func (p *placer) lookUp(ctx context.Context, wanted catalog.Partition) error {
	err := wanted.Check()
	if err != nil || p.listed {
		return err
	}
	var registered []catalog.Partition
	if p.lookUps++; p.request.Mode == target.Append && p.lookUps <= singleLookUps {
		registered, err = p.catalog.FindPartitions(ctx, p.table, []catalog.Partition{wanted})
	} else {
		registered, err = p.catalog.Partitions(ctx, p.table)
		p.listed = err == nil
	}
	for _, r := range registered {
		if len(r.Values) != len(p.keys) {
			continue
		}
		meant := meaning(p.keys, r.Values)
		// An append leaves "01" alone and adds "1", which queries read as well.
		respelled := meant != identity(r.Values)
		if respelled && p.request.Mode != target.Append || !respelled && r.Location != p.request.Location+usualFolder(p.keys, r.Values) {
			p.unusual[meant] = r
		}
	}
	return err
}

// meaning is equal for the lists of values that queries cannot tell apart, such as 01 and 1.
func meaning(keys []partition.Key, values []string) string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = value
		switch kind := keys[i].Type.Kind; kind {
		case schema.TinyInt, schema.SmallInt, schema.Int, schema.BigInt:
			if n, err := strconv.ParseInt(value, 10, 64); err == nil {
				plain[i] = strconv.FormatInt(n, 10)
			}
		case schema.Boolean:
			if value != partition.HiveNull {
				plain[i] = strings.ToLower(value)
			}
		default:
		}
	}
	return identity(plain)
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
	return place{values, folder}, strings.HasPrefix(key, folder)
}

// placesOfFiles returns the distinct partitions of the files. An unpartitioned
// table has one, without values.
func placesOfFiles(files []File) []place {
	var places []place
	seen := map[string]struct{}{}
	for _, file := range files {
		folder, _ := splitKey(file.Key)
		if _, again := seen[folder]; !again {
			seen[folder] = struct{}{}
			places = append(places, place{file.Values, folder})
		}
	}
	return places
}

func (s *site) partitionsAt(places []place) []catalog.Partition {
	partitions := make([]catalog.Partition, len(places))
	for i, p := range places {
		partitions[i] = catalog.Partition{Values: p.Values, Location: s.request.Location + p.Folder}
	}
	return partitions
}
