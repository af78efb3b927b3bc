package ducktest

import (
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// NewFactory returns a Factory over [NewClient], which is closed when the test
// ends. Writes through its Client reach the leases.
func NewFactory(t testing.TB, fixtures ...string) *informerfactory.Factory {
	t.Helper()
	return newFactory(t, NewClient(t, fixtures...), nil)
}

// NewClient returns a fake that holds the objects in fixtures, each of which is
// YAML or JSON with any number of documents. It needs no scheme or list kind.
//
// Every resource is served, and is empty unless fixtures of its group and
// version have a Kind that it is the plural of. For an irregular plural, put
// the CRD among the fixtures. Watches lose no event, and honour label selectors
// and field selectors on the name and the namespace. A write is stored as it is,
// under a new resourceVersion. For the rest of a server's rules, use a [Cluster].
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
