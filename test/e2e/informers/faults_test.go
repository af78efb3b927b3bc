//go:build e2e

package informers

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

func TestARestoreOfEtcd(t *testing.T) {
	own := cluster.New(t)
	e := env{T: t, proxy: faultproxy.New(t, own.Config(), faultproxy.Options{HTTP2: true}), direct: true, namespace: own.Namespace(t)}
	stored := fixture.For(t, own.Config(), secrets)
	put := func(name string) {
		stored.Put(t, map[string]any{"metadata": map[string]any{"name": name, "namespace": e.namespace}})
	}
	put("backed-up")
	restore := own.Backup(t)

	// More than the server itself writes as it starts, so that the versions go backwards.
	stored.PutMany(t, 300, func(int) map[string]any { return map[string]any{"metadata": map[string]any{"generateName": "s"}} })
	stored.Delete(t, e.namespace, "backed-up")
	put("lost")
	lease := acquire[*corev1.Secret](e, e.factory(own.Config()), secrets, e.own())
	var noticed atomic.Bool
	if _, err := lease.SubscribeWithSync(func(event informerfactory.Event[*corev1.Secret]) {
		noticed.CompareAndSwap(false, strings.Contains(fmt.Sprint(event.Sync.Err), "went backwards"))
	}); err != nil {
		t.Fatal(err)
	}

	restore()
	put("later")
	fixture.Eventually(t, func() error {
		return errors.Join(named[*corev1.Secret]("backed-up later")(lease.List("", nil)), lease.Err())
	})
	if !noticed.Load() {
		t.Errorf("the versions were not seen to go backwards: %v", e.proxy.Requests())
	}
}

func TestADeadConversionWebhookIsNamed(t *testing.T) {
	everyWay(t, func(e env) {
		kind := fixture.Install(e.T, server.Config())
		kind.PutYAML(e.T, "metadata: {name: a}")
		patch := func(text string) {
			crds := dynamic.NewForConfigOrDie(server.Config()).Resource(kinds.CRDs)
			if _, err := crds.Patch(e.Context(), kind.CRD().Name, types.JSONPatchType, []byte(text), metav1.PatchOptions{}); err != nil {
				e.Fatal(err)
			}
		}
		patch(`[{"op": "copy", "from": "/spec/versions/0", "path": "/spec/versions/-"},
			{"op": "replace", "path": "/spec/versions/1/name", "value": "v2"},
			{"op": "replace", "path": "/spec/versions/1/storage", "value": false}]`)
		v2, f := kind.GVR().GroupResource().WithVersion("v2"), e.factory(server.Config())
		running, err := informerfactory.Acquire[*duckv1.KResource](e.Context(), f, v2, scope{}, informerfactory.NoWait())
		if err != nil {
			e.Fatal(err)
		}
		fixture.Eventually(e.T, running.Err)

		patch(`[{"op": "add", "path": "/spec/conversion", "value": {"strategy": "Webhook", "webhook": {
			"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:` + closedPort(e.T) + `"}}}}]`)
		fixture.Eventually(e.T, func() error {
			if err := running.Err(); !errors.Is(err, informerfactory.ErrStale) || !strings.Contains(err.Error(), "conversion webhook") {
				return fmt.Errorf("a running cache says %q", fmt.Sprint(err))
			}
			return nil
		})
		e.proxy.ResetRequests()
		typed := &informerfactory.TypedInformerFactory{Client: f.Client(), Type: &duckv1.KResource{}, StopChannel: e.Context().Done(), Namespace: "default"}
		_, _, err = typed.Get(e.Context(), v2)
		asked := slices.DeleteFunc(e.proxy.Requests(), func(r faultproxy.Request) bool { return r.Namespace != "default" })
		if !strings.Contains(fmt.Sprint(err), "conversion webhook") || len(asked) > 4 {
			e.Errorf("Get gave %v, after %v", err, asked)
		}

		patch(`[{"op": "replace", "path": "/spec/conversion", "value": {"strategy": "None"}}]`)
		fixture.Eventually(e.T, running.Err)
	})
}

// closedPort was this test's own a moment ago.
func closedPort(t *testing.T) string {
	listener, err := serving.Listen()
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
