package informer

import (
	"fmt"
	"math/big"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/sharding"
)

// A Shard is a part of a resource, as informerfactory describes it.
type Shard struct {
	Index, Count int
	ByNamespace  bool
}

// String gives "Index/Count", or "" for the whole.
func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Contains reports whether obj is in the shard. Nothing is in one that does not exist.
func (s Shard) Contains(obj metav1.Object) bool {
	p := part{Shard: s}
	return p.normalize() == nil && !p.excludes(obj)
}

// A part is a Shard that is ready for use. The zero value is the whole.
type part struct {
	Shard
	selector sharding.Selector
}

func (p *part) normalize() error {
	if p.Index < 0 || p.Index >= max(p.Count, 1) || p.Count < 0 {
		return fmt.Errorf("there is no shard %d of %d; they are numbered from 0", p.Index, p.Count)
	}
	if p.Count <= 1 {
		*p = part{}
		return nil
	}
	key := "object.metadata.uid"
	if p.ByNamespace {
		key = "object.metadata.namespace"
	}
	// The hashes are 64 bits long, so the last bound needs one more.
	bound := func(n int) string {
		at := new(big.Int).Lsh(big.NewInt(int64(n)), 64)
		return fmt.Sprintf("0x%016x", at.Div(at, big.NewInt(int64(p.Count))))
	}
	p.selector = sharding.NewSelector(sharding.ShardRangeRequirement{Key: key, Start: bound(p.Index), End: bound(p.Index + 1)})
	return nil
}

// query is the value for ListOptions.ShardSelector.
func (p part) query() string {
	if p.selector == nil {
		return ""
	}
	return p.selector.String()
}

func (p part) excludes(obj metav1.Object) bool {
	if p.selector == nil {
		return false
	}
	identity := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), UID: obj.GetUID()}}
	matches, _ := p.selector.Matches(identity) // fails only for a bad key
	return !matches
}

// mayExclude reports whether another shard may have a namespace or, unless it is
// "", an object of this name. A name does not tell the UID.
func (p part) mayExclude(namespace, name string) bool {
	if p.ByNamespace {
		return p.excludes(&metav1.ObjectMeta{Namespace: namespace})
	}
	return p.selector != nil && name != ""
}
