package shape

import (
	"fmt"
	"strings"
	"sync"

	"github.com/athenaload/athenaload/schema"
)

// dropper follows all the paths at once. It makes its levels as keys lead to them.
type dropper struct {
	root *level
	// levels holds each level under the text of its paths, so that keys which are data add none.
	levels map[string]*level
	met    *sync.Map
}

// level is what is left of the paths at some place in a record.
type level struct {
	paths []remainder
	// dropped is set if a path ends here.
	dropped bool
	// below has the level of each key, which is nil if no path goes there.
	below keyCache[*level]
}

// remainder is what is left of one of the plan's paths.
type remainder struct {
	number int
	steps  path
}

// next returns the level that a key leads to. A key with dots also stands for the nesting that it spells, as in flattened records.
func (d *dropper) next(from *level, key string) *level {
	paths := follow(from.paths, key)
	if strings.Contains(key, ".") {
		nested := from.paths
		for part := range strings.SplitSeq(key, ".") {
			nested = follow(nested, part)
		}
		paths = append(paths, nested...)
	}
	if len(paths) == 0 {
		return nil
	}
	name := fmt.Sprintf("%#v", paths)
	if d.levels[name] == nil {
		d.levels[name] = &level{paths: paths}
		for _, p := range paths {
			if len(p.steps) == 0 {
				d.levels[name].dropped = true
				d.met.Store(p.number, true)
			}
		}
	}
	return d.levels[name]
}

// follow returns the rest of each path that goes through the key. One that has ended stays.
func follow(paths []remainder, key string) (rest []remainder) {
	name := schema.ColumnName(key)
	for _, p := range paths {
		if len(p.steps) == 0 {
			rest = append(rest, p)
		} else if p.steps[0] == name || p.steps[0] == anyKey {
			rest = append(rest, remainder{p.number, p.steps[1:]})
		}
	}
	return rest
}

func (s *Shaper) dropFields(i int) int {
	if s.text.At(i) != '{' {
		return s.refuseNonObject(i)
	}
	if s.drops.root == nil {
		s.drops = dropper{root: &level{}, levels: map[string]*level{}, met: &s.plan.met}
		for number, drop := range s.plan.drops {
			s.drops.root.paths = append(s.drops.root.paths, remainder{number, drop})
			s.plan.met.LoadOrStore(number, false)
		}
	}
	end := s.copyWithout(s.drops.root, i)
	s.endLine(i)
	return end
}

// copyWithout writes the value at i without the fields that the level's paths lead to.
func (s *Shaper) copyWithout(at *level, i int) int {
	switch s.text.At(i) {
	case '[':
		return s.mapArray(i, func(s *Shaper, i int) int { return s.copyWithout(at, i) })
	case '{':
		return s.copyObjectWithout(at, i)
	}
	return s.copyValue(i)
}

func (s *Shaper) copyObjectWithout(at *level, i int) int {
	// The members from runStart to runEnd stay as they are, and are copied in one piece.
	var runStart, runEnd int
	flush := func() {
		if runStart > 0 {
			s.copy(runStart, runEnd)
			s.write(",")
			runStart = 0
		}
	}
	s.write("{")
	end := s.members(i, func(m member) int {
		below := at.below.get(s.text, m, func(key string) *level { return s.drops.next(at, key) })
		if below == nil {
			if runStart == 0 {
				runStart = m.key
			}
			runEnd = s.skip(m.value)
			return runEnd
		}
		flush()
		if below.dropped {
			return s.skip(m.value)
		}
		s.copyKey(m)
		end := s.copyWithout(below, m.value)
		s.write(",")
		return end
	})
	if end >= 0 {
		flush()
		s.close('}')
	}
	return end
}

// Unmet returns the paths to drop that none of the records so far has had. Before the first record there are none.
func (p *Plan) Unmet() (paths []string) {
	for number, drop := range p.drops {
		if met, looked := p.met.Load(number); looked && !met.(bool) {
			paths = append(paths, drop.String())
		}
	}
	return paths
}
