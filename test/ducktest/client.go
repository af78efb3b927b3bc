package ducktest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/kinds"
)

var allVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete"}

// A client makes a store for each resource when it is first asked for, by
// which time its plural is known.
type client struct {
	// Without a catalog, every resource is served, and starts with its fixtures.
	catalog  *catalog
	fixtures []*object

	mu      sync.Mutex // also guards the catalog and every store
	stores  map[schema.GroupVersionResource]*store
	faults  []*fault
	changed chan struct{} // closed and replaced when a watch may have more to do
}

// A fault fails some verbs or, without an error, holds watches.
type fault struct {
	resource schema.GroupResource
	verbs    []string
	err      error
}

func newClient(fixtures []*object, catalog *catalog) *client {
	return &client{fixtures: fixtures, catalog: catalog, stores: map[schema.GroupVersionResource]*store{}, changed: make(chan struct{})}
}

func (c *client) Resource(gvr schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return resource{client: c, gvr: gvr}
}

// IsWatchListSemanticsUnSupported spares client-go's reflectors a refusal.
func (*client) IsWatchListSemanticsUnSupported() bool { return true }

func (c *client) wakeWatches() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *client) inject(f *fault) (undo func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, f)
	c.wakeWatches()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = slices.DeleteFunc(c.faults, func(other *fault) bool { return other == f })
		c.wakeWatches()
	}
}

func (c *client) holds(gvr schema.GroupVersionResource) bool {
	return slices.ContainsFunc(c.faults, func(f *fault) bool { return f.resource == gvr.GroupResource() && f.err == nil })
}

// open returns what a request works on, or the error that it meets. The caller holds the lock.
func (c *client) open(gvr schema.GroupVersionResource, verb string) (*kind, *store, error) {
	for _, f := range c.faults {
		if f.resource == gvr.GroupResource() && slices.Contains(f.verbs, verb) {
			return nil, nil, f.err
		}
	}
	var k *kind
	if c.catalog == nil {
		k = &kind{gvk: gvr.GroupVersion().WithKind(cmp.Or(c.kindOf(gvr), "Unknown")), plural: gvr.Resource}
	} else if k = c.catalog.find(func(k *kind) bool { return k.resource() == gvr }); k == nil {
		return nil, nil, errNoSuchPath
	} else if _, isBuiltIn := k.rules.(goType); !isBuiltIn {
		gvr.Version = "" // the versions of a CRD show the same objects
	}
	if c.stores[gvr] == nil {
		c.stores[gvr] = newStore(func(change) { c.wakeWatches() })
		for _, obj := range c.fixtures {
			if obj.GroupVersionKind() == k.gvk {
				c.stores[gvr].record(cache.MetaObjectToName(obj), obj.DeepCopy())
			}
		}
		if c.catalog != nil && k.resource() == kinds.CRDs {
			c.stores[gvr].onChange = c.onCRD
		}
	}
	return k, c.stores[gvr], nil
}

var errNoSuchPath = apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, schema.GroupResource{}, "", "", 0, true)

// onCRD serves what a CRD now says. Deleting one deletes its objects.
func (c *client) onCRD(crd change) {
	c.catalog.setCRD(crd)
	if crd.after == nil {
		group, _, _ := unstructured.NestedString(crd.before.Object, "spec", "group")
		plural, _, _ := unstructured.NestedString(crd.before.Object, "spec", "names", "plural")
		if s := c.stores[schema.GroupVersionResource{Group: group, Resource: plural}]; s != nil {
			for name := range s.current {
				s.record(name, nil)
			}
		}
	}
	c.wakeWatches()
}

// seed stores fixtures, status and all, the CRDs first.
func (c *client) seed(objects []*object) error {
	seen := map[string]bool{}
	for _, crds := range []bool{true, false} {
		for _, obj := range objects {
			if manifest.IsCRD(obj) != crds {
				continue
			}
			c.mu.Lock()
			k := c.catalog.kindFor(obj.GroupVersionKind(), objects)
			c.mu.Unlock()
			r := resource{client: c, gvr: k.resource()}
			if k.namespaced {
				r.namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
			}
			stored := obj.DeepCopy()
			stored.SetNamespace(r.namespace)
			id := fmt.Sprint(k.resource().GroupResource(), " ", cache.MetaObjectToName(stored))
			_, err := r.serve("", obj.GetName(), nil, func(q request) (*object, error) {
				if seen[id] {
					return nil, errors.New("there are two")
				}
				q.isFixture, q.FieldManager, q.FieldValidation = true, "fixture", metav1.FieldValidationStrict
				return q.put(stored)
			})
			if err != nil {
				return fmt.Errorf("fixture %s %q: %w", obj.GetKind(), obj.GetName(), err)
			}
			seen[id] = true
		}
	}
	return nil
}

func (c *client) kindOf(resource schema.GroupVersionResource) string {
	for _, obj := range c.fixtures {
		if manifest.IsCRD(obj) && obj.GetName() == resource.GroupResource().String() {
			kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
			return kind
		}
	}
	for _, obj := range c.fixtures {
		gvk := obj.GroupVersionKind()
		guess, singular := meta.UnsafeGuessKindToResource(gvk)
		plurals := []string{guess.Resource, singular.Resource, singular.Resource + "s", singular.Resource + "es"}
		if gvk.GroupVersion() == resource.GroupVersion() && slices.Contains(plurals, resource.Resource) {
			return gvk.Kind
		}
	}
	return ""
}
