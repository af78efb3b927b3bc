package feed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestSnapshotsOutlastChanges(t *testing.T) {
	type moment struct {
		pages [][]*Record
		want  map[string]*Record
	}
	var moments []moment
	s, model, random := store{index: map[key]int{}}, map[string]*Record{}, rand.New(rand.NewPCG(1, 2))
	// The store grows and shrinks across the ends of pages, and down to nothing.
	for _, putsInTen := range []int{9, 1, 7, 0, 5} {
		for step := range 8000 {
			r := &Record{Name: strconv.Itoa(random.IntN(3 * pageSize))}
			want := model[r.Name]
			var old *Record
			if random.IntN(10) < putsInTen {
				old, model[r.Name] = s.put(r), r
			} else {
				old = s.remove(r.key())
				delete(model, r.Name)
			}
			if old != want {
				t.Fatalf("step %d: replaced %p, want %p", step, old, want)
			}
			if step%97 == 0 {
				moments = append(moments, moment{s.snapshot(), maps.Clone(model)})
			}
		}
	}
	for i, m := range moments {
		got, records := map[string]*Record{}, slices.Concat(m.pages...)
		for _, r := range records {
			got[r.Name] = r
		}
		if len(records) != len(m.want) || !maps.Equal(got, m.want) {
			t.Fatalf("snapshot %d has changed since it was taken", i)
		}
	}
}
