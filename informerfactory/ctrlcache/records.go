package ctrlcache

import (
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// records say what an indexer cannot: why it lacks an object.
type records interface {
	// get returns neither an object nor an error for a plain absence.
	get(name toolscache.ObjectName) (duck.Object, error)
	// unreadable returns the stand-ins of the objects that have no good version,
	// or why there are no objects at all.
	unreadable() ([]duck.Object, error)
}

type ownRecords struct{ *informer.Informer }

func (r ownRecords) get(name toolscache.ObjectName) (duck.Object, error) {
	obj, err := r.Get(name.Namespace, name.Name)
	if err == nil || apierrors.IsInvalid(err) || errors.Is(err, informerfactory.ErrStale) || errors.Is(err, informerfactory.ErrNotServed) {
		return obj, err
	}
	return nil, nil // as in the stock cache, what a selector rules out is NotFound
}

func (r ownRecords) unreadable() ([]duck.Object, error) {
	// controller-runtime itself waits for the first sync, and reads from another informer once this one is removed.
	if !r.Store.HasSynced() || r.Err() != nil {
		return nil, nil
	}
	if now := r.Store.Sync(); now.Phase != store.Synced && now.Phase != store.Stale {
		return nil, now.Err
	}
	return r.Store.Unreadable(), nil
}

// A form is one of the three ways in which controller-runtime caches a kind.
type form struct {
	kind                       schema.GroupVersionKind
	isUnstructured, isMetadata bool
}

func formOf(kind schema.GroupVersionKind, objectOrList runtime.Object) form {
	switch objectOrList.(type) {
	case runtime.Unstructured:
		return form{kind: kind, isUnstructured: true}
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return form{kind: kind, isMetadata: true}
	}
	return form{kind: kind}
}

// A registry has the informers that run: of each form, one for each namespace that is cached apart.
type registry struct {
	mu     sync.RWMutex
	guards map[form][]*guard
}

func (r *registry) add(g *guard) (remove func()) {
	f := formOf(kindOf(g.spec.Source.Shape), g.spec.Source.Shape.New().(runtime.Object))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guards[f] = append(r.guards[f], g)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.guards[f] = slices.DeleteFunc(r.guards[f], func(other *guard) bool { return other == g })
	}
}

func (r *registry) of(f form) []*guard {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.guards[f])
}

// omissions returns why a list would not have all that it should, if that is so.
func (c *wholeCache) omissions(f form, opts *client.ListOptions) error {
	c.running.mu.RLock()
	defer c.running.mu.RUnlock()
	var standIns []duck.Object
	for _, g := range c.running.guards[f] {
		some, err := g.records.unreadable()
		if err != nil {
			return err
		}
		standIns = append(standIns, informer.Matching(some, opts.Namespace, opts.LabelSelector)...)
	}
	// What any other index would say of them is not known.
	if opts.FieldSelector != nil {
		if name, ok := opts.FieldSelector.RequiresExactMatch(metav1.ObjectNameField); ok {
			standIns = slices.DeleteFunc(standIns, func(obj duck.Object) bool { return obj.GetName() != name })
		}
	}
	return informer.Malformed(standIns...)
}
