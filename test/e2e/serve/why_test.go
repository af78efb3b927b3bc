//go:build e2e

package serve

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

func TestWhyKeepsToTheCallersRights(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	gadgets := fixture.Install(t, api.Config(), fixture.Names("Gadget", "gadgets"))
	own, other := api.Namespace(t), api.Namespace(t)
	putOwned := func(kind *fixture.Kind, name, reason string, owner *unstructured.Unstructured) *unstructured.Unstructured {
		return kind.PutYAML(t, fmt.Sprintf(`{metadata: {namespace: %s, name: %s, ownerReferences: [{apiVersion: %q, kind: %s, name: %s, uid: %q}]},
			status: {conditions: [{type: Ready, status: "False", reason: %s}]}}`, own, name, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), reason))
	}
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")
	secret := fixture.For(t, api.Config(), secrets).PutYAML(t, `{metadata: {namespace: `+own+`, name: s}}`)
	top := putOwned(widgets, "top", "Waiting", secret)
	putOwned(widgets, "bottom", "DiskError", putOwned(gadgets, "middle", "Waiting", top))
	put(t, widgets, other, "theirs")
	path := func(resource, name, namespace string) string {
		return "/why/" + resource + "/" + name + "?namespace=" + namespace
	}
	ofTop := path("widgets", "top", own)
	const deepest = `"cause":{"group":"%s","kind":"Widget","namespace":"%s","name":"bottom"`
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})

	t.Run("on loopback", func(t *testing.T) {
		service := servetest.Start(t, proxy.Kubeconfig(t), "addressable", "--only", "--namespaces", own)
		service.Await(t, 200, ofTop, fmt.Sprintf(deepest, widgets.GVR().Group, own), `"name":"middle"`, "never reads Secrets")
		for target, code := range map[string]int{
			path("widgets", "absent", own): 404, path("geese", "a", own): 404, path("all", "a", own): 404, path("gadgets", "middle", own): 404,
			path("widgets", "theirs", other): 400, path("widgets", "top", ""): 400, path("widgets", "a%2Fb", own): 400,
			path("secrets", "s", own): 400, path("nodes", "a", ""): 400, ofTop + "," + other: 400, ofTop + "&watch=true": 400,
		} {
			service.Want(t, code, target)
		}
		if requests := proxy.RequestsFor(faultproxy.Any, secrets); len(requests) > 0 {
			t.Errorf("Secrets were read: %v", requests)
		}
	})

	account := api.ServiceAccount(t)
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"))
	caller := startDelegated(t, proxy.Kubeconfig(t)).As(account.Token)
	caller.Await(t, 200, ofTop, `"name":"top"`, "you may not list them")
	wantNoMention(t, "the tree", caller.Want(t, 200, ofTop).Body, "middle", "bottom", "gadget", "Gadget")
	caller.Want(t, 403, path("widgets", "theirs", other))
	hidden, absent := caller.Want(t, 403, path("gadgets", "middle", own)).Body, caller.Want(t, 403, path("gizmos", "middle", own)).Body
	if strings.ReplaceAll(hidden, "gadgets", "gizmos") != absent {
		t.Errorf("the answers differ:\n%s%s", hidden, absent)
	}

	account.Grant(t, own, cluster.Rule(gadgets.GVR(), "list"))
	caller.Await(t, 200, ofTop, `"name":"middle"`, "DiskError")

	t.Run("a review fails", func(t *testing.T) {
		unlucky.Store(&account.User)
		defer unlucky.Store(nil)
		caller.Await(t, 503, ofTop, "access could not be checked")
	})

	t.Run("the service's own errors stay in its log", func(t *testing.T) {
		identity := api.ServiceAccount(t)
		identity.Grant(t, "", cluster.Rule(tokenReviews, "create"), cluster.Rule(accessReviews, "create"), cluster.Rule(widgets.GVR(), "list"))
		caller := startDelegated(t, identity.Kubeconfig(t)).As(account.Token)
		caller.Await(t, 200, ofTop, "the service cannot read them")
		caller.Await(t, 200, path("widgets", "bottom", own), "its owner Gadget/middle cannot be read")
		for target, code := range map[string]int{ofTop: 200, path("widgets", "bottom", own): 200, path("gadgets", "middle", own): 503} {
			wantNoMention(t, target, caller.Want(t, code, target).Body, identity.Name)
		}
	})
}
