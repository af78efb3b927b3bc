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
	generations []weak.Pointer[dictionary]
	families    map[uint64]weak.Pointer[dictionary]
	// sweepAt is the size at which families is next rid of dead entries.
	sweepAt int
	// candidates has a bit for each member that a family without a dictionary has shown.
	candidates map[uint64]uint64
}

type dictionary struct {
	content []byte
	decoder *s2.Dict
	// encoder gains a table of 32 KB when it is used, and so is kept only for the while.
	encoder weak.Pointer[s2.Dict]
	// wasted counts the bytes of the Blocks that it suited poorly.
	wasted int
}

// A Block is compressed bytes. It never changes.
type Block struct {
	data []byte
	dict *dictionary // nil if data is as it was given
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
	d, isFamilys := c.familyDictionary(family, obj.GetName(), raw)
	if !isFamilys {
		d = c.kindDictionary(raw)
	}
	block := d.compress(raw)
	if len(block.data) < len(raw)/3 {
		return block
	}
	switch d.wasted += len(block.data); {
	case isFamilys && d.wasted > payback*len(raw):
		block = newDictionary(raw).compress(raw)
		c.families[family] = weak.Make(block.dict)
	case !isFamilys && d.wasted > payback*(len(d.content)+len(raw)) && len(c.generations) < maxGenerations:
		block = newDictionary(d.content, raw).compress(raw)
		c.generations = append(c.generations, weak.Make(block.dict))
	}
	return block
}

// familyOf is equal for objects that are made from one template, or else 0.
func familyOf(obj metav1.Object) uint64 {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return maphash.String(seed, string(owner.UID)) | 1
	}
	return 0
}

func (c *Compressor) familyDictionary(family uint64, member string, raw []byte) (*dictionary, bool) {
	if family == 0 {
		return nil, false
	}
	if d := c.families[family].Value(); d != nil {
		return d, true
	}
	if c.families == nil {
		c.families, c.candidates = map[uint64]weak.Pointer[dictionary]{}, map[uint64]uint64{}
	}
	if len(c.candidates) == maxCandidates {
		clear(c.candidates)
	}
	if c.candidates[family] |= 1 << (maphash.String(seed, member) % 64); bits.OnesCount64(c.candidates[family]) < familySize {
		return nil, false
	}
	delete(c.candidates, family)
	if len(c.families) >= c.sweepAt {
		maps.DeleteFunc(c.families, func(_ uint64, d weak.Pointer[dictionary]) bool { return d.Value() == nil })
		c.sweepAt = 2*len(c.families) + 16
	}
	d := newDictionary(raw)
	c.families[family] = weak.Make(d)
	return d, true
}

func (c *Compressor) kindDictionary(raw []byte) (latest *dictionary) {
	c.generations = slices.DeleteFunc(c.generations, func(generation weak.Pointer[dictionary]) bool {
		d := generation.Value()
		if d != nil {
			latest = d
		}
		return d == nil
	})
	if latest == nil {
		latest = newDictionary(raw)
		c.generations = append(c.generations, weak.Make(latest))
	}
	return latest
}

func newDictionary(samples ...[]byte) *dictionary {
	all := slices.Concat(samples...)
	all = all[max(len(all)-maxDictionary, 0):]
	content := append(make([]byte, 0, len(all)+16), all...) // with that room, s2 makes no copy
	return &dictionary{content: content, decoder: s2.MakeDict(content, nil)}
}

func (d *dictionary) compress(raw []byte) Block {
	encoder := d.encoder.Value()
	if encoder == nil {
		encoder = s2.MakeDict(d.content, nil)
		d.encoder = weak.Make(encoder)
	}
	room := scratches.Get().(*[]byte)
	defer scratches.Put(room)
	*room = encoder.Encode(*room, raw)
	return Block{bytes.Clone(*room), d}
}

// Uncompressed returns a Block that holds a copy of raw as it is.
func Uncompressed(raw []byte) Block { return Block{data: bytes.Clone(raw)} }

// Size is how many bytes the Block takes, without its dictionary.
func (b Block) Size() int { return len(b.data) }

// Expand returns the original bytes, which must not be changed. It uses room if they fit there.
func (b Block) Expand(room []byte) []byte {
	if b.dict == nil {
		return b.data
	}
	raw, _ := b.dict.decoder.Decode(room, b.data) // it was encoded here
	return raw
}
