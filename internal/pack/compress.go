// Package pack holds objects in a fraction of their memory. A [Codec] turns a Go value into
// bytes and back, and a [Compressor] stores bytes as their difference from those of similar objects.
//
// Neither format is stable. They are for the memory of one process.
package pack

import (
	"bytes"
	"hash/maphash"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// familySize is how many objects with one owner it takes for a dictionary of their own to pay.
	familySize = 6
	// maxCandidates bounds the owners whose objects are being counted. Those of one owner
	// come together, in a list and when they are made.
	maxCandidates = 256
	// The kind's dictionary holds its latest samples, up to maxDictionary bytes. An old object
	// keeps an old dictionary, so at most maxGenerations are let live at once.
	maxDictionary, maxGenerations = 32 << 10, 8
	// A dictionary is renewed once the objects that it suits poorly have taken payback
	// times the size of the new one.
	payback = 8
)

// A Compressor is for the objects of one kind. They share a dictionary that learns their
// templates, and a large family has its own. Only Blocks keep a dictionary alive.
//
// The zero value is ready, and it is safe for concurrent use.
type Compressor struct {
	mu sync.Mutex
	// generations are the kind's dictionaries, the latest last.
	generations []*usage
	families    map[uint64]*usage
	// sweepAt is the size at which families is next rid of dead entries.
	sweepAt int
	// candidates has a bit for each member that a family without a dictionary has shown.
	candidates map[uint64]uint64
}

// A dictionary never changes.
type dictionary struct {
	content []byte
	decoder *s2.Dict
}

// A usage is what a Compressor knows of a dictionary.
type usage struct {
	dict weak.Pointer[dictionary]
	// encoder gains a table of 32 KB when it is used, and so is kept only for the while.
	encoder weak.Pointer[s2.Dict]
	// wasted counts the bytes of the Blocks that it suited poorly.
	wasted int
}

// A Block is compressed bytes. It never changes.
type Block struct {
	Data []byte
	dict *dictionary // nil if Data is as it was given
}

var (
	seed      = maphash.MakeSeed()
	scratches = sync.Pool{New: func() any { return new([]byte) }}
)

// Compress returns raw, the bytes of obj, as a Block. It does not keep raw.
func (c *Compressor) Compress(raw []byte, obj metav1.Object) Block {
	// s2 looks in a dictionary only for the first 64 KB.
	if len(raw) < s2.MinDictSize || len(raw) > maxDictionary*2 {
		return Uncompressed(raw)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	family := familyOf(obj)
	u, d := c.ofFamily(family, obj.GetName(), raw)
	isFamilys := d != nil
	if !isFamilys {
		u, d = c.ofKind(raw)
	}
	block := u.compress(d, raw)
	if len(block.Data) < len(raw)/3 {
		return block
	}
	switch u.wasted += len(block.Data); {
	case isFamilys && u.wasted > payback*len(raw):
		u, d = newDictionary(raw)
		c.families[family] = u
	case !isFamilys && u.wasted > payback*(len(d.content)+len(raw)) && len(c.generations) < maxGenerations:
		u, d = newDictionary(d.content, raw)
		c.generations = append(c.generations, u)
	default:
		return block
	}
	return u.compress(d, raw)
}

// familyOf is equal for objects that are made from one template, or else 0.
func familyOf(obj metav1.Object) uint64 {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return maphash.String(seed, string(owner.UID)) | 1
	}
	return 0
}

// ofFamily returns nil unless the family has a dictionary, or earns one with this member.
func (c *Compressor) ofFamily(family uint64, member string, raw []byte) (u *usage, d *dictionary) {
	if family == 0 {
		return nil, nil
	}
	if u = c.families[family]; u != nil {
		if d = u.dict.Value(); d != nil {
			return u, d
		}
	}
	if c.families == nil {
		c.families, c.candidates = map[uint64]*usage{}, map[uint64]uint64{}
	}
	if len(c.candidates) == maxCandidates {
		clear(c.candidates)
	}
	c.candidates[family] |= 1 << (maphash.String(seed, member) % 64)
	if bits.OnesCount64(c.candidates[family]) < familySize {
		return nil, nil
	}
	delete(c.candidates, family)
	if len(c.families) >= c.sweepAt {
		maps.DeleteFunc(c.families, func(_ uint64, u *usage) bool { return u.dict.Value() == nil })
		c.sweepAt = 2*len(c.families) + 16
	}
	u, d = newDictionary(raw)
	c.families[family] = u
	return u, d
}

// ofKind returns the latest generation that lives.
func (c *Compressor) ofKind(raw []byte) (u *usage, d *dictionary) {
	c.generations = slices.DeleteFunc(c.generations, func(generation *usage) bool {
		live := generation.dict.Value()
		if live != nil {
			u, d = generation, live
		}
		return live == nil
	})
	if d == nil {
		u, d = newDictionary(raw)
		c.generations = append(c.generations, u)
	}
	return u, d
}

func newDictionary(samples ...[]byte) (*usage, *dictionary) {
	all := slices.Concat(samples...)
	all = all[max(len(all)-maxDictionary, 0):]
	content := append(make([]byte, 0, len(all)+16), all...) // with that room, s2 makes no copy
	d := &dictionary{content: content, decoder: s2.MakeDict(content, nil)}
	return &usage{dict: weak.Make(d)}, d
}

func (u *usage) compress(d *dictionary, raw []byte) Block {
	encoder := u.encoder.Value()
	if encoder == nil {
		encoder = s2.MakeDict(d.content, nil)
		u.encoder = weak.Make(encoder)
	}
	room := scratches.Get().(*[]byte)
	defer scratches.Put(room)
	*room = encoder.Encode(*room, raw)
	return Block{bytes.Clone(*room), d}
}

// Uncompressed returns a Block that holds a copy of raw as it is.
func Uncompressed(raw []byte) Block { return Block{Data: bytes.Clone(raw)} }

// Expand returns the original bytes, which must not be changed. It uses room if they fit there.
func (b Block) Expand(room []byte) []byte {
	if b.dict == nil {
		return b.Data
	}
	raw, _ := b.dict.decoder.Decode(room, b.Data) // it was encoded here
	return raw
}
