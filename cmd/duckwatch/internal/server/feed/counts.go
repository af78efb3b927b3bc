package feed

import (
	"cmp"
	"iter"
	"strings"

	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// A Tally counts the objects of one kind in one namespace that have one state and health.
type Tally struct {
	Part
	State   duck.State
	Health  duck.Health
	Objects int
}

// Counts are the tallies of a feed. Those of different moments share all that has
// not changed, so a request pays only for what it reads. The zero value has none.
type Counts struct{ tree *btree.BTree[*Tally] }

func newCounts() Counts {
	return Counts{btree.New(treeDegree, func(a, b *Tally) bool {
		if a.Namespace != b.Namespace {
			return a.Namespace < b.Namespace
		}
		return cmp.Or(kinds.Compare(*a.Kind, *b.Kind), strings.Compare(string(a.State), string(b.State)), strings.Compare(string(a.Health), string(b.Health))) < 0
	})}
}

// tallyOf returns the Tally that a record belongs to, with no Objects.
func tallyOf(r *Record) Tally {
	if r == nil {
		return Tally{}
	}
	return Tally{Part: r.Part(), State: r.State, Health: r.Health}
}

// move counts next in place of old. Either may be nil.
func (c Counts) move(old, next *Record) {
	if from, to := tallyOf(old), tallyOf(next); from != to {
		c.add(from, -1)
		c.add(to, 1)
	}
}

func (c Counts) add(t Tally, delta int) {
	if t.Kind == nil {
		return
	}
	if old, ok := c.tree.Get(&t); ok {
		t.Objects = old.Objects
	}
	if t.Objects += delta; t.Objects == 0 {
		c.tree.Delete(&t)
	} else {
		c.tree.ReplaceOrInsert(&t)
	}
}

// In yields the tallies of distinct namespaces or, if none is given, of all.
func (c Counts) In(namespaces ...string) iter.Seq[*Tally] {
	return func(yield func(*Tally) bool) {
		if c.tree == nil {
			return
		}
		if len(namespaces) == 0 {
			c.tree.Ascend(yield)
		}
		more := true
		for _, namespace := range namespaces {
			c.tree.AscendGreaterOrEqual(&Tally{Part: Part{&kinds.Kind{}, namespace}}, func(t *Tally) bool {
				if t.Namespace != namespace {
					return false
				}
				more = yield(t)
				return more
			})
			if !more {
				return
			}
		}
	}
}
