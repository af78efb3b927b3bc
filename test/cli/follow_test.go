package cli_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// This runs the follower in process, where the race detector sees it.
func TestAFollowerOutlastsAnOutageAndAChangeOfVersion(t *testing.T) {
	server, _ := newPond(t)
	queues := fixture.Install(t, server.Config(), addressable("Queue")...)
	queues.PutYAML(t, at("a", "http://a"))
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	client, err := watchproxy.NewClient(proxy.Config())
	must(t, err)
	finder, err := kinds.NewFinder(proxy.Config(), apis.AddressableDuck)
	must(t, err)
	factory := informerfactory.New(client, informerfactory.Options{})
	defer factory.Close()

	var mu sync.Mutex
	var events []string
	var announced error
	follower := follow.Start(t.Context(), follow.Options{
		Factory: factory, Finder: finder, Duck: apis.AddressableDuck,
		OnKind: func(k follow.KindState) {
			mu.Lock()
			defer mu.Unlock()
			announced = k.Err
		},
		OnEvent: func(e follow.Event) {
			mu.Lock()
			defer mu.Unlock()
			events = append(events, fmt.Sprint(e.Type, " ", e.Target.Resource.Version, " ", e.Object.GetName()))
		},
	})
	defer follower.Stop()
	expect := func(version string, state follow.State, hasProblems bool, want ...string) {
		t.Helper()
		fixture.Eventually(t, func() error {
			states, problems := follower.Kinds(), follower.Problems()
			if len(states) != 1 || states[0].Resource.Version != version || states[0].State != state || hasProblems != (len(problems) > 0) {
				return fmt.Errorf("the kinds are %#v and the problems %v, want %s %s", states, problems, version, state)
			}
			mu.Lock()
			defer mu.Unlock()
			if diff := cmp.Diff(want, events); diff != "" {
				return fmt.Errorf("events (-want +got):\n%s", diff)
			}
			return nil
		})
	}
	expect("v1", follow.Synced, false, "ADDED v1 a")

	outage := proxy.Add(faultproxy.Rule{Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	proxy.CutConnections()
	expect("v1", follow.Stale, true, "ADDED v1 a")
	refusal := proxy.Add(faultproxy.Rule{Resource: queues.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	outage.Remove()
	fixture.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if !apierrors.IsForbidden(announced) {
			return fmt.Errorf("the last cause announced is %q, want the newer one", fmt.Sprint(announced))
		}
		return nil
	})
	refusal.Remove()
	expect("v1", follow.Synced, false, "ADDED v1 a")

	_, err = client.Resource(kinds.CRDs).Patch(t.Context(), "queues.test.example", types.JSONPatchType, []byte(`[
		{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"},
		{"op": "replace", "path": "/spec/versions/1/name", "value": "v2"},
		{"op": "replace", "path": "/spec/versions/1/storage", "value": false}]`), metav1.PatchOptions{})
	must(t, err)
	expect("v2", follow.Synced, false, "ADDED v1 a", "DELETED v1 a", "ADDED v2 a")

	follower.Stop()
	if running := factory.States(); len(running) > 0 {
		t.Errorf("informers outlast the follower: %+v", running)
	}
}
