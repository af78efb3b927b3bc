package ducktest

import (
	"cmp"
	"slices"
	"testing"

	"go.uber.org/zap/zaptest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryfake "k8s.io/client-go/discovery/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
)

// NewResolver returns a Resolver on a cluster in memory that holds the objects in
// fixtures, and closes it when the test ends. Its Factory().Client() changes the
// cluster from outside.
//
// The cluster serves the stable built-in kinds, the kinds of the CRDs among the
// fixtures, and the kind of any other fixture. Such a kind allows any field, has
// no subresource, and is namespaced if one of its fixtures is.
//
// Versions, conflicts, generations, finalizers, status, scale, dry runs and
// server-side apply are as on a server. A CRD's schema prunes, defaults and
// validates, without its CEL rules. A built-in kind is held to its Go type, and is
// not otherwise validated or defaulted. A fixture that a server would refuse on
// those grounds fails the test.
func NewResolver(t testing.TB, options refs.Options, fixtures ...string) *refs.Resolver {
	t.Helper()
	objects := readFixtures(t, fixtures)
	served, err := kindsFor(objects)
	if err != nil {
		t.Fatal(err)
	}
	c := newClient(nil, served)
	for _, obj := range objects {
		if err := c.seed(obj); err != nil {
			t.Fatalf("fixture %s %q: %v", obj.GetKind(), obj.GetName(), err)
		}
	}
	factory := informerfactory.New(c, informerfactory.Options{Logger: cmp.Or(options.Logger, zaptest.NewLogger(t))})
	t.Cleanup(factory.Close)
	resolver := refs.NewResolver(factory, &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: discoveryOf(served)}}, options)
	t.Cleanup(resolver.Close)
	return resolver
}

func discoveryOf(served []*kind) (lists []*metav1.APIResourceList) {
	for _, k := range served {
		groupVersion := k.gvk.GroupVersion().String()
		if !slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == groupVersion }) {
			lists = append(lists, &metav1.APIResourceList{GroupVersion: groupVersion})
		}
		list := lists[slices.IndexFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == groupVersion })]
		for suffix, isServed := range map[string]bool{"": true, "/status": k.hasStatus, "/scale": k.scale != nil} {
			if isServed {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: k.plural + suffix, Kind: k.gvk.Kind, Namespaced: k.namespaced})
			}
		}
	}
	return lists
}
