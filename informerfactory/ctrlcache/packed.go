package ctrlcache

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/pack"
)

// A packed object is what the store holds in place of a real one. It has what selectors,
// indexes and deletions need, and its DeepCopyObject gives the real one. controller-runtime's
// reader calls that on whatever it returns, so a read unpacks where it would have copied.
//
// Its value never changes, and no handler is given it. Its exported fields are shared with others.
type packed struct {
	*packer
	Namespace string
	Labels    map[string]string
	// Keys has its keys in each index that there was when it was packed.
	Keys [][]string

	name, version string
	uid           types.UID
	value         pack.Value
	// whole takes the place of value for an object that cannot be packed, or has been lent.
	whole  atomic.Pointer[runtime.Object]
	isStub bool
}

func (p *packed) GetNamespace() string         { return p.Namespace }
func (p *packed) GetName() string              { return p.name }
func (p *packed) GetUID() types.UID            { return p.uid }
func (p *packed) GetResourceVersion() string   { return p.version }
func (p *packed) GetLabels() map[string]string { return p.Labels }

func (p *packed) DeepCopyObject() runtime.Object {
	if whole := p.whole.Load(); whole != nil {
		return (*whole).DeepCopyObject()
	}
	obj := p.codec.Unpack(p.value)
	// A work queue keeps these, and must not keep with them the memory that all its strings share.
	if obj.SetName(p.name); p.Namespace != "" {
		obj.SetNamespace(p.Namespace)
	}
	if accessor, isTyped := obj.(metav1.ObjectMetaAccessor); isTyped {
		owners := accessor.GetObjectMeta().GetOwnerReferences()
		for i := range owners {
			owners[i].Name = strings.Clone(owners[i].Name)
		}
	}
	return obj.(runtime.Object)
}

// forReader returns what controller-runtime's reader is to get for an item of the store.
func forReader(item any) any {
	p, isPacked := item.(*packed)
	if !isPacked || !p.lends.Load() {
		return item
	}
	if p.whole.Load() == nil {
		p.whole.CompareAndSwap(nil, new(p.DeepCopyObject()))
	}
	return *p.whole.Load()
}

// A packer packs the objects of one informer. It is safe for concurrent use.
type packer struct {
	// Object is blank. It gives a packed object the methods that no one needs of it.
	duck.Object
	codec *pack.Codec
	// lends is set by the first read of the kind that asks for no copy. From then on
	// its objects are whole, since that reader counts on paying nothing for them.
	lends *atomic.Bool

	adding  sync.Mutex
	indexes atomic.Pointer[[]toolscache.IndexFunc]
}

func newPacker(example duck.Object, lends *atomic.Bool) *packer {
	k := &packer{Object: &metav1.PartialObjectMetadata{}, codec: pack.NewCodec(example), lends: lends}
	k.indexes.Store(new([]toolscache.IndexFunc))
	return k
}

// pack leaves a stand-in as it is, for the store to know it by. It fails for an object that
// can be neither packed nor copied, and so could be given to no reader or handler.
func (k *packer) pack(obj duck.Object) (duck.Object, bool) {
	if duck.IsStandIn(obj) {
		return obj, true
	}
	p := &packed{
		packer: k, Namespace: obj.GetNamespace(), Labels: maps.Clone(obj.GetLabels()),
		name: obj.GetName(), version: obj.GetResourceVersion(), uid: obj.GetUID(), isStub: duck.IsStub(obj),
	}
	var isPacked bool
	if !k.lends.Load() {
		p.value, isPacked = k.codec.Pack(obj)
	}
	if !isPacked {
		whole := tryCopy(obj) // a transform may have kept parts of obj
		if whole == nil {
			return nil, false
		}
		p.whole.Store(&whole)
	}
	for _, index := range *k.indexes.Load() {
		keys, err := index(obj)
		if err != nil { // which the store will meet in its turn
			break
		}
		p.Keys = append(p.Keys, slices.Clone(keys))
	}
	return p, true
}

// tryCopy returns nil where a deep copy panics, as that of an unstructured object does at a []string.
func tryCopy(obj duck.Object) runtime.Object {
	defer func() { _ = recover() }()
	return obj.(runtime.Object).DeepCopyObject()
}

// addIndexers has add take indexers that read a packed object's keys from where pack put them.
func (k *packer) addIndexers(indexers toolscache.Indexers, add func(toolscache.Indexers) error) error {
	k.adding.Lock()
	defer k.adding.Unlock()
	all, reading := slices.Clone(*k.indexes.Load()), toolscache.Indexers{}
	for name, index := range indexers {
		place := len(all)
		all = append(all, index)
		reading[name] = func(item any) ([]string, error) {
			switch p, isPacked := item.(*packed); {
			case !isPacked:
				return index(item)
			case place < len(p.Keys):
				return p.Keys[place], nil
			}
			return index(unpacked(item))
		}
	}
	err := add(reading)
	if err == nil {
		k.indexes.Store(&all)
	}
	return err
}

// unpacked returns the real object for an item of the store, as a copy that is the caller's own.
func unpacked(item any) any {
	switch item := item.(type) {
	case toolscache.DeletedFinalStateUnknown:
		return toolscache.DeletedFinalStateUnknown{Key: item.Key, Obj: unpacked(item.Obj)}
	case runtime.Object:
		return item.DeepCopyObject()
	}
	return item
}

func isStub(obj duck.Object) bool {
	p, isPacked := obj.(*packed)
	return (isPacked && p.isStub) || duck.IsStub(obj)
}
