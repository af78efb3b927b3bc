//go:build e2e

package serve

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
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
		wantNoMention(t, "the tree under --only", service.Want(t, 200, ofTop).Body, "unreadable")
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

func TestWhyDoesNotTellWhetherAHiddenTargetExists(t *testing.T) {
	widgets := fixture.Install(t, api.Config())
	gadgets := fixture.NewKind(t, api.Config(), fixture.Names("Gadget", "gadgets"))
	own, other := api.Namespace(t), api.Namespace(t)
	top := widgets.PutYAML(t, fmt.Sprintf(`{metadata: {namespace: %s, name: top}, status: {conditions: [{type: Ready, status: "False"}]},
		spec: {a: {group: %q, kind: Gadget, name: g}, b: {kind: Widget, namespace: %s, name: far}, c: {kind: Gadget, name: h}, gadgetRef: {name: g}, secretRef: {name: s}}}`, own, gadgets.CRD().Spec.Group, other))
	account := api.ServiceAccount(t)
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"))
	target := "/why/" + widgets.GVR().GroupResource().String() + "/top?namespace=" + own
	ask := func() string {
		return startDelegated(t, adminKubeconfig(t)).As(account.Token).Want(t, 200, target).Body
	}

	before := ask()
	if !strings.Contains(before, "cannot check Gadget/g, Gadget/h, Secret/s, Widget/far: you may not list them") || strings.Contains(before, "missing") {
		t.Errorf("while nothing exists: %s", before)
	}
	gadgets.Install(t)
	const failed = `status: {conditions: [{type: Stalled, status: "True"}]}`
	gadgets.PutYAML(t, fmt.Sprintf(`{metadata: {namespace: %s, name: g, ownerReferences: [{apiVersion: %q, kind: Widget, name: top, uid: %q}]}, %s}`, own, top.GetAPIVersion(), top.GetUID(), failed))
	widgets.PutYAML(t, `{metadata: {namespace: `+other+`, name: far}, `+failed+`}`)
	if after := ask(); after != before {
		t.Errorf("the answers differ:\n%s%s", before, after)
	}

	account.Grant(t, other, cluster.Rule(widgets.GVR(), "list"))
	if got := ask(); !strings.Contains(got, `"via":"spec.b"`) {
		t.Errorf("with the right to see it: %s", got)
	}
}

// askAtOnce has a user in each of many namespaces, and returns the call in which each asks about a Widget there.
func askAtOnce(t testing.TB, users int, kubeconfig string, widgets *fixture.Kind) func() {
	var tokens, targets []string
	for range users {
		namespace, account := api.Namespace(t), api.ServiceAccount(t)
		account.Grant(t, namespace, cluster.Rule(widgets.GVR(), "list"))
		widgets.PutYAML(t, `{metadata: {namespace: `+namespace+`, name: w}, status: {conditions: [{type: Ready, status: "False", message: in `+namespace+`}]}}`)
		tokens, targets = append(tokens, account.Token), append(targets, "/why/"+widgets.GVR().GroupResource().String()+"/w?namespace="+namespace)
	}
	service := startDelegated(t, kubeconfig)
	return func() {
		var group errgroup.Group
		for i, target := range targets {
			group.Go(func() error {
				response, err := service.As(tokens[i]).Open(t.Context(), target)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				_, namespace, _ := strings.Cut(target, "=")
				if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK || !strings.Contains(string(body), "in "+namespace) {
					return fmt.Errorf("%s: %s: %s", target, response.Status, body)
				}
				return nil
			})
		}
		must(t, group.Wait())
	}
}

func TestCallersWhoShareReadsGetTheirOwnAnswers(t *testing.T) {
	askAtOnce(t, 12, adminKubeconfig(t), fixture.Install(t, api.Config()))()
}

// BenchmarkWhyFor100Callers has them ask at once, each in a namespace of their own, among 300 custom kinds.
func BenchmarkWhyFor100Callers(b *testing.B) {
	var group errgroup.Group
	group.SetLimit(8)
	for range 300 {
		crd := fixture.NewKind(b, api.Config()).CRD()
		group.Go(func() error { return api.InstallCRD(b.Context(), crd) })
	}
	must(b, group.Wait())
	proxy := faultproxy.New(b, api.Config(), faultproxy.Options{})
	ask := askAtOnce(b, 100, proxy.Kubeconfig(b), fixture.Install(b, api.Config()))
	proxy.ResetRequests()
	for b.Loop() {
		ask()
	}
	reviews := len(proxy.RequestsFor(faultproxy.Any, accessReviews))
	b.ReportMetric(float64(reviews)/float64(b.N), "reviews/op")
	b.ReportMetric(float64(len(proxy.Requests())-reviews)/float64(b.N), "reads/op")
}
