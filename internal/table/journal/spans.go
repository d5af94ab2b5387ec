package journal

import (
	"maps"
	"slices"
	"sort"
)

// spans is a set of numbers, as the first and last of each unbroken run, in order.
// A roll-back undoes many entries at once, and must not swell the root.
type spans [][2]int64

func (s spans) has(number int64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i][1] >= number })
	return i < len(s) && s[i][0] <= number
}

func (s spans) inOrder() bool {
	last := int64(0)
	for _, span := range s {
		if span[0] <= last || span[1] < span[0] {
			return false
		}
		last = span[1]
	}
	return true
}

// with returns the set with the numbers that are true, and without those that are false.
func (s spans) with(changes map[int64]bool) spans {
	var result spans
	add := func(first, last int64) {
		switch end := len(result) - 1; {
		case first > last:
		case end >= 0 && result[end][1]+1 == first:
			result[end][1] = last
		default:
			result = append(result, [2]int64{first, last})
		}
	}
	done := int64(0)
	keepUpTo := func(limit int64) {
		for len(s) > 0 && s[0][1] <= limit {
			add(max(s[0][0], done+1), s[0][1])
			s = s[1:]
		}
		if len(s) > 0 {
			add(max(s[0][0], done+1), limit)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(changes)) {
		if number < 1 {
			continue
		}
		keepUpTo(number - 1)
		if changes[number] {
			add(number, number)
		}
		done = number
	}
	if len(s) > 0 {
		keepUpTo(s[len(s)-1][1])
	}
	return result
}
