package informerfactory

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
)

// A Scope says which objects a lease caches. The zero value covers them all.
// Leases share a namespace's informer when their duck, resource and selectors
// are equal.
type Scope struct {
	// Namespaces has one informer run in each of these, which needs only a Role
	// there. Leave it empty for all namespaces, and for cluster-scoped kinds.
	Namespaces []string
	// Labels and Fields are applied by the server. An object that they exclude
	// is NotFound, and one that stops matching is deleted from the cache.
	Labels labels.Selector
	Fields fields.Selector
	// Full splits the cache. Objects that it matches are cached whole. The rest
	// are cached as stubs (see duck.IsStub), which Get replaces with a live
	// read. It saves memory only: the server still sends every object whole.
	// There is one watch, so a change of labels cannot hide an object.
	Full labels.Selector
	// Shard keeps one part of the objects. List gives that part. Get gives
	// ErrOutOfScope, and never NotFound, for what may be in another.
	Shard Shard
}

// namespaces returns a sorted set, or only metav1.NamespaceAll.
func (s Scope) namespaces() []string {
	if len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, metav1.NamespaceAll) {
		return []string{metav1.NamespaceAll}
	}
	return slices.Compact(slices.Sorted(slices.Values(s.Namespaces)))
}

// A Shard is one of Count parts of a resource, numbered from 0. Every object is in
// exactly one, by Kubernetes' hash of its UID. The zero value is the whole.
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
func (s Shard) String() string { return informer.Shard(s).String() }

// Contains reports whether obj is in the shard. Nothing is in one that does not exist.
func (s Shard) Contains(obj metav1.Object) bool { return informer.Shard(s).Contains(obj) }
