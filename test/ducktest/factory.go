package ducktest

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap/zaptest"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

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
// and field selectors on the name and the namespace.
func NewClient(t testing.TB, fixtures ...string) dynamic.Interface {
	t.Helper()
	c := &client{stores: map[schema.GroupVersionResource]*store{}}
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
		c.fixtures = append(c.fixtures, objects...)
	}
	return c
}

// A client makes a store for each resource when it is first asked for, by
// which time its plural is known.
type client struct {
	fixtures []*unstructured.Unstructured

	mu     sync.Mutex
	stores map[schema.GroupVersionResource]*store
}

func (c *client) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stores[resource] == nil {
		kind := c.kindOf(resource)
		objects := slices.DeleteFunc(slices.Clone(c.fixtures), func(obj *unstructured.Unstructured) bool {
			return obj.GroupVersionKind() != resource.GroupVersion().WithKind(kind)
		})
		c.stores[resource] = newStore(resource, cmp.Or(kind, "Unknown"), objects)
	}
	return c.stores[resource].fake.Resource(resource)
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
