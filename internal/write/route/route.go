// Package route finds the partition of each row.
package route

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/columns/shred"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

// Rules says how rows are partitioned.
type Rules struct {
	Keys  []partition.Key
	Times scalar.TimeFormats
	// Hive makes empty text null, as a Hive table's paths do.
	Hive bool
	// MaxFolder and MaxPath, if positive, bound the bytes of one folder's name, and of them all.
	MaxFolder, MaxPath int
	MaxPartitions      int
}

// Partitions numbers the partitions of one pass over the input. It is safe for concurrent use.
type Partitions struct {
	rules Rules
	mu    sync.Mutex
	ids   map[string]uint32
	all   []target.Partition
}

// New returns a set with no partitions, or with the only one if there are no keys.
func New(rules Rules) *Partitions {
	p := &Partitions{rules: rules, ids: map[string]uint32{}}
	if len(rules.Keys) == 0 {
		p.all = []target.Partition{{}}
	}
	return p
}

// All returns the partitions so far, indexed by their ids.
func (p *Partitions) All() []target.Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.all)
}

func (p *Partitions) id(values []partition.Value) (uint32, error) {
	var name strings.Builder
	for _, v := range values {
		if p.rules.Hive {
			v = partition.Value{Text: v.Hive()}
		}
		fmt.Fprintf(&name, "%d%t%s", len(v.Text), v.Null, v.Text)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	id, ok := p.ids[name.String()]
	if ok {
		return id, nil
	}
	if len(p.all) == p.rules.MaxPartitions {
		return 0, fault.Mark(fault.ErrLimit, fmt.Errorf("the records pass the limit of %d partitions; "+
			"raise --max-partitions, or give a new table a coarser key, such as day(path)", p.rules.MaxPartitions))
	}
	id = uint32(len(p.all))
	p.ids[name.String()], p.all = id, append(p.all, target.Partition{ID: id, Values: values})
	return id, nil
}

// Router returns a router for batches of the fields, or nil if there are no keys.
// It serves one goroutine.
func (p *Partitions) Router(fields []schema.Field) shred.Router {
	return newRouter(p.rules, p, fields)
}

// Checker returns a router that only finds bad records, or nil if there are no keys.
func (r Rules) Checker(fields []schema.Field) shred.Router {
	return newRouter(r, nil, fields)
}

type router struct {
	rules      Rules
	partitions *Partitions
	sources    []source
	// short and long map the fingerprints of values to their partition.
	// Most fit a word, which spares each row a pointer to follow.
	short       map[uint64]uint32
	long        map[string]uint32
	fingerprint []byte
	// notes are those of the last row.
	notes []*shred.Note
}

func newRouter(rules Rules, partitions *Partitions, fields []schema.Field) shred.Router {
	if len(rules.Keys) == 0 {
		return nil
	}
	r := &router{rules: rules, partitions: partitions, short: map[uint64]uint32{}, long: map[string]uint32{}}
	for _, key := range rules.Keys {
		field, indexes := fieldpath.Find(fields, key.Source)
		s := source{key: key, typ: field.Type, indexes: indexes, times: rules.Times}
		s.zeroDate = &shred.Note{Change: shred.ZeroPartition, Path: key.Name}
		if rules.Hive && key.Transform == partition.Identity && field.Type.Textual() {
			s.asNull = &shred.Note{Change: shred.NullPartition, Path: key.Name}
			if key.IsColumn() {
				s.asNull.Change = shred.EmptyPartition
			}
		}
		r.sources = append(r.sources, s)
	}
	return r
}

// Sources implements shred.Router.
func (r *router) Sources() []shred.Source {
	sources := make([]shred.Source, len(r.sources))
	for i, s := range r.sources {
		sources[i] = shred.Source{Indexes: s.indexes, Time: s.key.Transform.Temporal(), PathOnly: r.rules.Hive && s.key.IsColumn()}
	}
	return sources
}

// Notes implements shred.Router.
func (r *router) Notes() []*shred.Note { return r.notes }

// checkHiveText deals with the texts that a Hive table reads back as null.
func (r *router) checkHiveText(s *source, text []byte) error {
	if len(text) > 0 && string(text) != `\N` && string(text) != partition.HiveNull {
		return nil
	}
	if len(text) > 0 && s.key.IsColumn() {
		return s.reject(string(text), "would read as null, as the value of a Hive partition",
			fmt.Sprintf("correct the value, or keep it in a column: load into a new table with --partition-by %s_part=%[1]s", s.key.Name))
	}
	// A checker sees every field that is left to inference as text, so its notes could be wrong.
	if r.partitions != nil {
		r.notes = append(r.notes, s.asNull)
	}
	return nil
}

// Route implements shred.Router.
func (r *router) Route(batch *column.Batch) (uint32, error) {
	r.fingerprint, r.notes = r.fingerprint[:0], r.notes[:0]
	for i := range r.sources {
		s := &r.sources[i]
		v, err := s.last(batch)
		if v != nil && s.asNull != nil {
			err = r.checkHiveText(s, v.Text(v.Count-1))
		}
		if err != nil {
			return 0, err
		}
		if s.wasZero && r.partitions != nil {
			r.notes = append(r.notes, s.zeroDate)
		}
		r.fingerprint = appendFingerprint(r.fingerprint, v)
	}
	var id uint32
	word, short := packed(r.fingerprint)
	var ok bool
	if short {
		id, ok = r.short[word]
	} else {
		id, ok = r.long[string(r.fingerprint)]
	}
	// Values this short make no path too long, however they are escaped.
	if ok || (r.partitions == nil && len(r.fingerprint) < 32) {
		return id, nil
	}
	values, err := r.values(batch)
	if err != nil || r.partitions == nil {
		return 0, err
	}
	id, err = r.partitions.id(values)
	if err != nil {
		return 0, err
	}
	if short {
		r.short[word] = id
	} else {
		r.long[string(r.fingerprint)] = id
	}
	return id, nil
}

// packed returns a fingerprint as a word, if it fits one. No fingerprint starts another,
// so the zeros that fill the word make no two alike.
func packed(fingerprint []byte) (word uint64, fits bool) {
	if len(fingerprint) > 8 {
		return 0, false
	}
	for i, b := range fingerprint {
		word |= uint64(b) << (8 * i & 63)
	}
	return word, true
}

// appendFingerprint appends bytes that tell v's last value from any other.
func appendFingerprint(dst []byte, v *column.Vector) []byte {
	switch {
	case v == nil:
		return append(dst, 0)
	case v.Layout == column.Text:
		text := v.Text(v.Count - 1)
		return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
	case v.Layout == column.DoubleWord:
		dst = binary.AppendVarint(append(dst, 1), v.Words[len(v.Words)-2])
	}
	return binary.AppendVarint(append(dst, 1), v.Words[len(v.Words)-1])
}

func (r *router) values(batch *column.Batch) ([]partition.Value, error) {
	values, length := make([]partition.Value, len(r.sources)), 0
	for i := range r.sources {
		s := &r.sources[i]
		v, err := s.last(batch)
		if err != nil {
			return nil, err
		}
		values[i].Null = v == nil
		if v != nil {
			values[i].Text = s.format(v)
		}
		folder := len(partition.Path(r.rules.Keys[i:i+1], values[i:i+1]))
		length += folder
		if r.rules.MaxFolder > 0 && folder > r.rules.MaxFolder+1 || r.rules.MaxPath > 0 && length > r.rules.MaxPath {
			return nil, s.reject(values[i].Text, "is too long for a partition's path", "shorten it, or load into a new table that is partitioned by another field")
		}
	}
	return values, nil
}
