package ctrlcache

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// plainKinds are those whose objects are cached as they are, and not packed.
type plainKinds struct {
	byKind    map[schema.GroupVersionKind]bool
	byDefault bool
	// lent has an *atomic.Bool for each kind, which its first read without a copy sets.
	lent sync.Map
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// plainKindsOf finds those that are named, and those that may anywhere be read without a copy.
func plainKindsOf(named []client.Object, opts cache.Options) (*plainKinds, error) {
	isSetInAny := func(namespaces map[string]cache.Config) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(namespaces)), func(c cache.Config) bool { return isSet(c.UnsafeDisableDeepCopy) })
	}
	inDefaultNamespaces := isSetInAny(opts.DefaultNamespaces)
	p := &plainKinds{byKind: map[schema.GroupVersionKind]bool{}, byDefault: inDefaultNamespaces || isSet(opts.DefaultUnsafeDisableDeepCopy)}
	for _, obj := range slices.Concat(slices.Collect(maps.Keys(opts.ByObject)), named) {
		kind, err := apiutil.GVKForObject(obj, opts.Scheme)
		if err != nil {
			return nil, fmt.Errorf("find the kind of %T: %w", obj, err)
		}
		own := opts.ByObject[obj]
		p.byKind[kind] = slices.Contains(named, obj) || isSetInAny(own.Namespaces) || isSet(own.UnsafeDisableDeepCopy) ||
			inDefaultNamespaces || (own.UnsafeDisableDeepCopy == nil && p.byDefault)
	}
	return p, nil
}

func (p *plainKinds) lends(kind schema.GroupVersionKind) *atomic.Bool {
	flag, _ := p.lent.LoadOrStore(kind, &atomic.Bool{})
	return flag.(*atomic.Bool)
}

func (p *plainKinds) has(kind schema.GroupVersionKind) bool {
	if isPlain, ok := p.byKind[kind]; ok {
		return isPlain
	}
	return p.byDefault
}
