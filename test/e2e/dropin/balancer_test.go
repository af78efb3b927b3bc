//go:build e2e

package dropin

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// awaitServed waits for the second server, which learns of a kind by itself.
func awaitServed(t *testing.T, pair *cluster.Pair, kind *fixture.Kind) {
	t.Helper()
	client := dynamic.NewForConfigOrDie(pair.Config())
	fixture.Eventually(t, func() error {
		_, err := client.Resource(kind.GVR()).List(t.Context(), metav1.ListOptions{})
		return err
	})
}

// The second server keeps its watches open and ends them on time. All that is asked on
// a new connection is answered by the first, which knows nothing of the trouble.
func TestTheWatchesServerLosesEtcd(t *testing.T) {
	server := cluster.New(t)
	pair, kind := server.AddSecond(t), fixture.Install(t, server.Config())
	awaitServed(t, pair, kind)
	namespaces := []string{server.Namespace(t), server.Namespace(t), server.Namespace(t)} // the last stays empty at first
	put := func(namespace, name string) {
		kind.PutYAML(t, fmt.Sprintf("metadata: {namespace: %s, name: %s}", namespace, name))
	}
	put(namespaces[0], "early")
	put(namespaces[1], "early")

	type watcher struct {
		*informerfactory.Lease[addressable]
		name, namespace string
		wasStale        atomic.Bool
	}
	var watchers []*watcher
	for name, client := range map[string]dynamic.Interface{"direct": must(watchproxy.NewClient(pair.Config())), "dynamic": dynamic.NewForConfigOrDie(pair.Config())} {
		factory := informerfactory.New(client, informerfactory.Options{SilenceTimeout: 12 * time.Second})
		t.Cleanup(factory.Close)
		for _, namespace := range namespaces {
			w := &watcher{name: name, namespace: namespace}
			w.Lease = must(informerfactory.Acquire[addressable](t.Context(), factory, kind.GVR(), informerfactory.Scope{Namespaces: []string{namespace}}))
			watchers = append(watchers, w)
		}
	}
	for _, w := range watchers {
		must(w.SubscribeWithSync(func(e informerfactory.Event[addressable]) {
			w.wasStale.CompareAndSwap(false, e.Sync.Phase == informerfactory.Stale)
			_, err := w.Get(t.Context(), w.namespace, "late")
			if e.Sync.Phase == informerfactory.Synced && w.wasStale.Load() && apierrors.IsNotFound(err) {
				t.Errorf("%s: synced again in %s without what it missed", w.name, w.namespace)
			}
		}))
	}

	pair.Balancer.RouteTo(pair.First)
	pair.Link.Freeze()
	for _, namespace := range namespaces {
		put(namespace, "late")
	}
	// The link stays frozen, so only a new connection can bring the objects.
	for _, w := range watchers {
		fixture.Eventually(t, func() error {
			_, err := w.Get(t.Context(), w.namespace, "late")
			return errors.Join(err, w.Err())
		})
		if !w.wasStale.Load() {
			t.Errorf("%s was never stale in %s", w.name, w.namespace)
		}
	}
}
