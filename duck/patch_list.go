package duck

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/duckwatch/duckwatch/internal/jsonas"
)

// noOrigin is the origin of an entry that is new.
const noOrigin = -1

// identityFields are the fields by which Kubernetes APIs tell list entries
// apart, the surest first.
var identityFields = []string{"uid", "name", "type", "key", "id"}

const addIdentity = "; give the duck the field that identifies an entry (uid, name, type, key or id)"

// A matching works out which entry of before each entry of after came from, by
// the rules that [CreatePatch] gives.
type matching struct {
	position
	stored, before, after []any

	origins []int  // by index in after
	taken   []bool // by index in before
}

func matchEntries(p position, stored, before, after []any) ([]int, error) {
	m := &matching{
		position: p, stored: stored, before: before, after: after,
		origins: slices.Repeat([]int{noOrigin}, len(after)), taken: make([]bool, len(before)),
	}
	if err := m.byValue(); err != nil {
		return nil, err
	}
	for _, field := range identityFields {
		if index, ok := indexBy(field, before); ok {
			return m.origins, m.byIdentity(field, index)
		}
	}
	return m.origins, m.byPosition()
}

func (m *matching) pair(from, to int) { m.origins[to], m.taken[from] = from, true }

func (m *matching) atStake(from int) bool { return m.entry(from).hides(m.stored[from], m.before[from]) }

// unmatched returns the indexes in before and in after that have no partner yet.
func (m *matching) unmatched() (gone, added []int) {
	for from, taken := range m.taken {
		if !taken {
			gone = append(gone, from)
		}
	}
	for to, origin := range m.origins {
		if origin == noOrigin {
			added = append(added, to)
		}
	}
	return gone, added
}

func (m *matching) byValue() error {
	now := groupEqual(m.after)
	for text, from := range groupEqual(m.before) {
		to := now[text]
		if len(from) != len(to) {
			// Some of these equal entries came, went or were changed. Only their
			// places can say which.
			from, to = m.pairInPlace(from, to)
			moved := len(from) > 0 && len(to) > 0
			shifted := len(from) > 0 && len(m.after) != len(m.before)
			if (moved || shifted) && len(now[text]) > 0 && m.differUnseen(from, now[text]) {
				return m.ambiguous("some are equal in every field that the duck has" + addIdentity)
			}
		}
		for n := range min(len(from), len(to)) {
			m.pair(from[n], to[n])
		}
	}
	return nil
}

// pairInPlace pairs the indexes that both sorted lists hold, and returns the rest.
func (m *matching) pairInPlace(from, to []int) (restFrom, restTo []int) {
	for _, n := range to {
		if _, stayed := slices.BinarySearch(from, n); stayed {
			m.pair(n, n)
		} else {
			restTo = append(restTo, n)
		}
	}
	return slices.DeleteFunc(from, func(n int) bool { return m.taken[n] }), restTo
}

// differUnseen reports whether it matters which of some equal entries is which:
// those at from in before, and the origins of those at to in after.
func (m *matching) differUnseen(from, to []int) bool {
	twins := slices.Clone(from)
	for _, n := range to {
		if m.origins[n] != noOrigin {
			twins = append(twins, m.origins[n])
		}
	}
	return slices.ContainsFunc(twins, m.atStake) &&
		slices.ContainsFunc(twins, func(n int) bool { return !reflect.DeepEqual(m.stored[n], m.stored[twins[0]]) })
}

func groupEqual(entries []any) map[string][]int {
	groups := map[string][]int{}
	for n, entry := range entries {
		text, _ := json.Marshal(entry) // it was decoded from JSON
		groups[string(text)] = append(groups[string(text)], n)
	}
	return groups
}

// identityOf returns an entry's field if that is a number or a non-empty string.
func identityOf(field string, entry any) any {
	switch value := jsonas.Object(entry)[field]; value.(type) {
	case string, int64:
		if value != "" {
			return value
		}
	}
	return nil
}

// indexBy reports whether field tells all the entries apart.
func indexBy(field string, entries []any) (map[any]int, bool) {
	index := make(map[any]int, len(entries))
	for n, entry := range entries {
		index[identityOf(field, entry)] = n
	}
	_, lacking := index[nil]
	return index, !lacking && len(index) == len(entries)
}

func (m *matching) byIdentity(field string, index map[any]int) error {
	_, added := m.unmatched()
	claimed := map[int]bool{}
	for _, to := range added {
		from, known := index[identityOf(field, m.after[to])]
		switch {
		case !known:
		case !m.taken[from]:
			m.pair(from, to)
			claimed[from] = true
		case claimed[from] && m.atStake(from):
			return m.ambiguous("two changed entries have the same " + field)
		}
	}
	gone, _ := m.unmatched()
	for _, n := range gone {
		replaced := n < len(m.after) && m.origins[n] == noOrigin
		if replaced && field != "uid" && equalBut(field, m.before[n], m.after[n]) && m.atStake(n) {
			return m.ambiguous("an entry differs only in its " + field + ", so it may be renamed or replaced; to replace it, remove it in one patch and add the other in the next")
		}
	}
	return nil
}

func equalBut(field string, a, b any) bool {
	x, y := maps.Clone(jsonas.Object(a)), maps.Clone(jsonas.Object(b))
	delete(x, field)
	delete(y, field)
	return reflect.DeepEqual(x, y)
}

func (m *matching) byPosition() error {
	gone, added := m.unmatched()
	if len(added) == 0 {
		return nil
	}
	if !slices.ContainsFunc(gone, m.atStake) {
		m.byLikeness(gone, added)
		return nil
	}
	for _, n := range gone {
		if len(m.after) < len(m.before) || m.origins[n] != noOrigin || m.hasRival(n, added) {
			return m.ambiguous("entries were changed while others came, went or moved; do these in separate patches" + addIdentity)
		}
	}
	for _, n := range gone {
		m.pair(n, n)
	}
	return nil
}

// byLikeness is a guess, for when a wrong one loses nothing. An entry without an
// origin is written as the duck has it, with the empty fields that its type spells out.
func (m *matching) byLikeness(gone, added []int) {
	for _, from := range gone {
		if len(added) == 0 || jsonas.Object(m.before[from]) == nil {
			continue
		}
		best, most := 0, -1
		for n, to := range added {
			if like := likeness(m.stored[from], m.after[to]); like > most || (like == most && to == from) {
				best, most = n, like
			}
		}
		m.pair(from, added[best])
		added = slices.Delete(added, best, best+1)
	}
}

// hasRival reports whether the old entry at n could as well have become another
// of the added ones as the one that now stands in its place.
func (m *matching) hasRival(n int, added []int) bool {
	own, grew := likeness(m.before[n], m.after[n]), len(m.after) > len(m.before)
	return slices.ContainsFunc(added, func(to int) bool {
		other := likeness(m.before[n], m.after[to])
		return to != n && (other > own || (grew && other == own))
	})
}

// likeness counts the fields in which two entries agree.
func likeness(a, b any) (count int) {
	for name, value := range jsonas.Object(a) {
		if reflect.DeepEqual(value, jsonas.Object(b)[name]) {
			count++
		}
	}
	return count
}
