package informerfactory

import (
	"fmt"
	"math/big"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/sharding"

	"github.com/duckwatch/duckwatch/duck"
)

// A Shard is one of Count parts of a resource, numbered from 0. Every object is
// in exactly one, by Kubernetes' hash of its UID. The zero value is the whole.
//
// A server with the ShardedListAndWatch feature sends only that part. Any other
// sends everything, and the rest is dropped here.
type Shard struct {
	Index, Count int
	// ByNamespace hashes the namespace instead. A cache can then tell that an object
	// is absent, and holds what its objects own, but the parts are less even.
	ByNamespace bool
}

// String gives "Index/Count", or "" for the whole.
func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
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

func (p part) excludes(obj duck.Object) bool {
	if p.selector == nil {
		return false
	}
	matches, _ := p.selector.Matches(&box{obj}) // fails only for a bad key
	return !matches
}

// mayExclude reports whether another shard may have a namespace or, unless it is
// "", an object of this name. A name does not tell the UID.
func (p part) mayExclude(namespace, name string) bool {
	if p.ByNamespace {
		return p.excludes(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}})
	}
	return p.selector != nil && name != ""
}
