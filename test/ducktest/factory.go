package ducktest

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap/zaptest"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// NewFactory returns a Factory over [NewClient], which is closed when the test
// ends. Writes through its Client reach the leases.
func NewFactory(t testing.TB, fixtures ...string) *informerfactory.Factory {
	t.Helper()
	factory := informerfactory.New(NewClient(t, fixtures...), informerfactory.Options{Logger: zaptest.NewLogger(t)})
	t.Cleanup(factory.Close)
	return factory
}

// NewClient returns a fake that holds the objects in fixtures, each of which is
// YAML or JSON with any number of documents. It needs no scheme or list kind.
//
// Every resource is served, and is empty unless fixtures of its group and
// version have a Kind that it is the plural of. For an irregular plural, put
// the CRD among the fixtures. Watches lose no event, and honour label selectors
// and field selectors on the name and the namespace. A write is stored as it is,
// under a new resourceVersion. For the rest of a server's rules, use [NewResolver].
func NewClient(t testing.TB, fixtures ...string) dynamic.Interface {
	t.Helper()
	return newClient(readFixtures(t, fixtures), nil)
}

func readFixtures(t testing.TB, fixtures []string) (all []*object) {
	t.Helper()
	seen := map[string]bool{}
	for i, text := range fixtures {
		objects, err := manifest.Decode(strings.NewReader(dedent(text)))
		if err != nil {
			t.Fatalf("fixture %d: %v", i+1, err)
		}
		for _, obj := range objects {
			id := obj.GroupVersionKind().String() + " " + obj.GetNamespace() + "/" + obj.GetName()
			if obj.GetName() == "" || obj.GroupVersionKind().Version == "" || seen[id] {
				t.Fatalf("fixture %d: a %s needs an apiVersion and a name of its own, and has %q and %q", i+1, obj.GetKind(), obj.GetAPIVersion(), obj.GetName())
			}
			seen[id] = true
		}
		all = append(all, objects...)
	}
	return all
}

// A client makes a store for each resource when it is first asked for, by
// which time its plural is known.
type client struct {
	// fixtures are for the resources that are not among the served kinds.
	fixtures []*object
	served   []*kind

	mu     sync.Mutex
	stores map[schema.GroupVersionResource]*store
}

func newClient(fixtures []*object, served []*kind) *client {
	return &client{fixtures: fixtures, served: served, stores: map[schema.GroupVersionResource]*store{}}
}

func (c *client) Resource(gvr schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	k := &kind{gvk: gvr.GroupVersion().WithKind(cmp.Or(c.kindOf(gvr), "Unknown")), plural: gvr.Resource}
	if at := slices.IndexFunc(c.served, func(k *kind) bool { return k.resource() == gvr }); at >= 0 {
		k = c.served[at]
		if _, isBuiltIn := k.rules.(goType); !isBuiltIn {
			gvr.Version = "" // the versions of a CRD show the same objects
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stores[gvr] == nil {
		c.stores[gvr] = newStore()
		for _, obj := range c.fixtures {
			if obj.GroupVersionKind() == k.gvk {
				c.stores[gvr].record(cache.MetaObjectToName(obj), obj.DeepCopy())
			}
		}
	}
	return resource{kind: k, store: c.stores[gvr]}
}

// seed creates an object of a served kind, status and all.
func (c *client) seed(obj *object) error {
	k := c.served[slices.IndexFunc(c.served, func(k *kind) bool { return k.gvk == obj.GroupVersionKind() })]
	r := c.Resource(k.resource()).(resource)
	if k.namespaced {
		r.namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
	}
	obj.SetNamespace(r.namespace)
	_, err := r.serve(obj.GetName(), nil, func(q request) (*object, error) {
		if q.old != nil {
			return nil, errors.New("there are two")
		}
		q.isFixture, q.FieldManager, q.FieldValidation = true, "fixture", metav1.FieldValidationStrict
		return q.put(obj)
	})
	return err
}

// IsWatchListSemanticsUnSupported tells reflectors not to wait for a streaming list.
func (*client) IsWatchListSemanticsUnSupported() bool { return true }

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
