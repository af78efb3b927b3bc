// Package share lets objects that no one will change again hold one copy of the
// parts that are equal among them: strings, maps, slices and what pointers point to.
//
// It reads memory through layouts compiled from reflect types, which is several
// times cheaper than reflect.Value. A part is only ever read as the type that it was
// recorded with. Nothing is written to but the object's own struct and fresh copies,
// so a part that a transform or a decoder also holds elsewhere comes to no harm.
package share

import (
	"reflect"
	"strings"
	"sync"
	"unsafe"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Table finds equal parts. It keeps none alive. The zero value is ready, and
// it is safe for concurrent use.
//
// Most parts that are seen once are never seen again, and a weak pointer costs more
// than such a part is worth. So a part gets an entry only when a second object has it.
type Table struct {
	mu sync.Mutex
	// repeated has the parts that several objects have had, by their hashes.
	repeated map[uint64]entry
	// sweepAt is the size at which the entries of dead parts are next removed.
	sweepAt int
	// sightings tell that a part has been seen before, until another takes the slot.
	sightings *sightings
	// latest lets the second object have the first one's copy.
	latest weak.Pointer[window]
	hasher hasher
}

type entry struct {
	node   *node
	data   weak.Pointer[byte]
	length int
}

type (
	sighting  struct{ hash, owner uint32 }
	sightings [1 << 14]sighting
)

// A window holds the parts that were seen last. Only a call of Share holds the
// window, so it is collected when the Table is idle, and it is emptied while it is not.
type window struct {
	parts [1 << 12]part
	bytes uintptr
}

const windowBytes = 4 << 20

type part struct {
	node *node
	header
}

// Share replaces parts of obj, a pointer to a struct, with equal ones that other
// objects have. Its value stays the same, and none of its slices has spare capacity.
// No one may be using obj during the call, or change anything within it afterwards.
//
// previous is nil, or an earlier version of obj that has been through Share. Its parts
// are tried first, which takes no lookup.
func (t *Table) Share(obj, previous metav1.Object) {
	v := reflect.ValueOf(obj)
	if v.Kind() != reflect.Pointer {
		return
	}
	root, owner := layoutOf(v.Type().Elem()), mix(hashText(obj.GetNamespace()), hashText(obj.GetName())<<1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sightings == nil {
		t.repeated, t.sightings = map[uint64]entry{}, &sightings{}
	}
	s := sharer{Table: t, window: t.latest.Value(), owner: uint32(owner)}
	if s.window == nil {
		s.window = &window{}
		t.latest = weak.Make(s.window)
	} else if s.window.bytes > windowBytes {
		*s.window = window{}
	}
	var like unsafe.Pointer
	if reflect.TypeOf(previous) == v.Type() {
		like = reflect.ValueOf(previous).UnsafePointer()
	}
	t.hasher.round++
	s.share(root, v.UnsafePointer(), like)
}

// A sharer is one call of Share.
type sharer struct {
	*Table
	window *window
	// owner tells a repeat from the next version of the same object.
	owner     uint32
	candidate sliceHeader
}

// share works on the value at p, which is the caller's to write to. like is the
// same place in the previous version, or nil.
func (s *sharer) share(n *node, p, like unsafe.Pointer) {
	switch n.kind {
	case bits:
	case record:
		for _, f := range n.fields {
			if q := unsafe.Add(p, f.offset); f.kind != bits && *(*unsafe.Pointer)(q) != nil {
				s.share(f.node, q, within(like, f.offset))
			}
		}
	case dynamic:
		if inner, q := unbox(p); inner.kind != bits {
			if like != nil {
				var old *node
				if old, like = unbox(like); old != inner {
					like = nil
				}
			}
			s.share(inner, q, like)
			*(*any)(p) = inner.at(q).Interface()
		}
	default:
		s.sharePart(n, p, like)
	}
}

func within(p unsafe.Pointer, offset uintptr) unsafe.Pointer {
	if p == nil {
		return nil
	}
	return unsafe.Add(p, offset)
}

func (s *sharer) sharePart(n *node, p, like unsafe.Pointer) {
	own := n.headerAt(p)
	if n.kind == slice {
		(*sliceHeader)(p).capacity = own.length // so that an append has to copy
	}
	if own.data == nil || own.length == 0 && (n.kind == text || n.kind == slice) {
		return
	}
	if like != nil && s.adopt(n, p, part{n, n.headerAt(like)}) {
		return
	}
	h, ok := s.hasher.hashPart(n, p)
	if !ok {
		return
	}
	if e, ok := s.repeated[h]; ok && s.adopt(n, p, part{e.node, header{unsafe.Pointer(e.data.Value()), e.length}}) {
		return
	}
	slot, recent := &s.sightings[h%uint64(len(s.sightings))], &s.window.parts[h%uint64(len(s.window.parts))]
	last := *slot
	isSeen := last.hash == uint32(h>>32)
	if !isSeen || !s.adopt(n, p, *recent) {
		s.window.bytes += s.shareWithin(n, p, like)
		*recent = part{n, n.headerAt(p)}
	}
	if *slot = (sighting{uint32(h >> 32), s.owner}); isSeen && last.owner != s.owner {
		n.moveToHeap(p)
		s.remember(h, part{n, n.headerAt(p)})
	}
}

// moveToHeap copies the part at p if it is no map, and shareWithin does not copy it. It
// may be a constant, or in mapped memory, and a weak pointer to either is a fatal error.
func (n *node) moveToHeap(p unsafe.Pointer) {
	switch {
	case n.kind == text:
		*(*string)(p) = strings.Clone(*(*string)(p))
	case (n.kind == pointer || n.kind == slice) && n.elem.isFlat:
		*(*unsafe.Pointer)(p) = n.copyOf(p)
	}
}

// adopt puts other in the place of the part at p, if they are equal.
func (s *sharer) adopt(n *node, p unsafe.Pointer, other part) bool {
	if other.node != n || other.data == nil {
		return false
	}
	s.candidate = sliceHeader{other.header, other.length}
	if !equal(n, p, unsafe.Pointer(&s.candidate), 0) {
		return false
	}
	*(*unsafe.Pointer)(p) = other.data
	return true
}

// shareWithin replaces the part at p with a copy whose own parts are shared. It
// returns about how many bytes the part has, without those.
func (s *sharer) shareWithin(n *node, p, like unsafe.Pointer) (size uintptr) {
	own := n.headerAt(p)
	switch n.kind {
	case text:
		return uintptr(own.length)
	case mapping:
		return uintptr(n.maps.shareWithin(s, n, p, like)) * (textNode.size + n.elem.size)
	default:
	}
	count := max(own.length, 1)
	if !n.elem.isFlat {
		fresh := n.copyOf(p)
		var old header
		if like != nil {
			old = n.headerAt(like)
		}
		for i := range count {
			if n.kind == slice && i >= old.length {
				old.data = nil
			}
			offset := uintptr(i) * n.elem.size
			s.share(n.elem, unsafe.Add(fresh, offset), within(old.data, offset))
		}
		*(*unsafe.Pointer)(p) = fresh
	}
	return uintptr(count) * n.elem.size
}

// copyOf returns the address of a shallow copy of the slice or pointee at p.
func (n *node) copyOf(p unsafe.Pointer) unsafe.Pointer {
	old := n.at(p)
	if n.kind == pointer {
		fresh := reflect.New(n.typ.Elem())
		fresh.Elem().Set(old.Elem())
		return fresh.UnsafePointer()
	}
	fresh := reflect.MakeSlice(n.typ, old.Len(), old.Len())
	reflect.Copy(fresh, old)
	return fresh.UnsafePointer()
}

func (t *Table) remember(h uint64, p part) {
	if len(t.repeated) >= t.sweepAt {
		living := map[uint64]entry{} // a map does not shrink
		for h, e := range t.repeated {
			if e.data.Value() != nil {
				living[h] = e
			}
		}
		t.repeated, t.sweepAt = living, max(2*len(living), 1024)
	}
	t.repeated[h] = entry{p.node, weak.Make((*byte)(p.data)), p.length}
}
