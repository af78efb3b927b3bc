package share

import (
	"hash/maphash"
	"unsafe"
)

// maxDepth bounds the parts within parts. Each level may read those below it again,
// so what is nested deeper, or holds itself, is left as it is.
const maxDepth = 32

var seed = maphash.MakeSeed()

func mix(h, x uint64) uint64 {
	h = (h ^ x) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

func memory(p unsafe.Pointer, size uintptr) string { return unsafe.String((*byte)(p), size) }

func hashText(s string) uint64 { return maphash.String(seed, s) }

// A hasher gives equal values equal hashes.
type hasher struct {
	isTooDeep bool
	// inner spares the parts within a part a second hashing. It holds for one round.
	inner [256]hashed
	round uint64
}

// hashed has an address and no pointer, so as to keep nothing alive.
type hashed struct {
	node        *node
	address     uintptr
	length      int
	round, hash uint64
}

func (x *hasher) slotFor(n *node, part header) (slot *hashed, key hashed) {
	key = hashed{node: n, address: uintptr(part.data), length: part.length, round: x.round}
	return &x.inner[mix(0, uint64(key.address))>>56], key
}

// hashPart returns false for a part that is too deep.
func (x *hasher) hashPart(n *node, p unsafe.Pointer) (_ uint64, ok bool) {
	if n.kind != text {
		slot, key := x.slotFor(n, n.headerAt(p))
		if key.hash = slot.hash; *slot == key {
			return slot.hash, true
		}
	}
	x.isTooDeep = false
	h := x.hash(n, p, 0)
	return h, !x.isTooDeep
}

// hashBits goes a byte at a time where that is cheaper than a call.
func hashBits(p unsafe.Pointer, size uintptr) (h uint64) {
	if size > 8 {
		return hashText(memory(p, size))
	}
	for _, b := range unsafe.Slice((*byte)(p), size) {
		h = h<<8 | uint64(b)
	}
	return h
}

func (x *hasher) hash(n *node, p unsafe.Pointer, depth int) (h uint64) {
	switch n.kind {
	case bits:
		return hashBits(p, n.size)
	case text:
		return hashText(*(*string)(p))
	case record:
		for _, f := range n.fields {
			q := unsafe.Add(p, f.offset)
			switch {
			case f.kind >= text && *(*unsafe.Pointer)(q) == nil:
			case f.kind == bits:
				h = mix(h+uint64(f.offset), hashBits(q, f.node.size))
			case f.kind == text:
				if s := *(*string)(q); s != "" {
					h = mix(h+uint64(f.offset), hashText(s))
				}
			default:
				h = mix(h+uint64(f.offset), x.hash(f.node, q, depth))
			}
		}
		return h
	case dynamic:
		if n, p = unbox(p); n == foreignNode {
			return 0
		}
		return x.hash(n, p, depth)
	default:
	}
	part := n.headerAt(p)
	if x.isTooDeep = x.isTooDeep || depth == maxDepth; x.isTooDeep || part.data == nil {
		return 0
	}
	switch {
	case n.kind == pointer:
		h = x.hash(n.elem, part.data, depth+1)
	case n.kind == slice && n.elem.kind == bits:
		h = hashText(memory(part.data, uintptr(part.length)*n.elem.size))
	case n.kind == slice:
		for i := range uintptr(part.length) {
			h = mix(h, x.hash(n.elem, unsafe.Add(part.data, i*n.elem.size), depth+1))
		}
	default:
		h = n.maps.hash(x, n, p, depth+1)
	}
	h = mix(h, n.id)
	if slot, key := x.slotFor(n, part); !x.isTooDeep {
		key.hash = h
		*slot = key
	}
	return h
}

// equal is stricter than reflect.DeepEqual: it tells 0 from -0, and wants the very
// same reference where it does not follow one. It also refuses a b that is unfit to
// be shared, being too deep or having a slice with spare capacity.
func equal(n *node, a, b unsafe.Pointer, depth int) bool {
	switch n.kind {
	case bits:
		return memory(a, n.size) == memory(b, n.size)
	case text:
		return *(*string)(a) == *(*string)(b)
	case record:
		for _, f := range n.fields {
			x, y := unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)
			if f.kind >= text && *(*unsafe.Pointer)(x) == nil && *(*unsafe.Pointer)(y) == nil {
				continue
			}
			if !equal(f.node, x, y, depth) {
				return false
			}
		}
		return true
	case dynamic:
		m, a := unbox(a)
		n, b := unbox(b)
		return m == n && equal(n, a, b, depth)
	default:
	}
	x, y := n.headerAt(a), n.headerAt(b)
	switch {
	case x.data == nil, y.data == nil:
		return x == y
	case x.length != y.length, depth == maxDepth, n.kind == slice && (*sliceHeader)(b).capacity != y.length:
		return false
	case n.kind == pointer:
		return equal(n.elem, x.data, y.data, depth+1)
	case n.kind == slice && n.elem.kind == bits:
		size := uintptr(x.length) * n.elem.size
		return memory(x.data, size) == memory(y.data, size)
	case n.kind == slice:
		for i := range uintptr(x.length) {
			if !equal(n.elem, unsafe.Add(x.data, i*n.elem.size), unsafe.Add(y.data, i*n.elem.size), depth+1) {
				return false
			}
		}
		return true
	}
	return n.maps.equal(n, a, b, depth+1)
}
