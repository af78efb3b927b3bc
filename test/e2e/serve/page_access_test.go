//go:build e2e

package serve

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

func signIn(t *testing.T, service *servetest.Process, fragment, token string) *browser {
	t.Helper()
	b := newBrowser(t)
	b.open(t, service.URL, fragment)
	b.await(t, "#login h2", "Sign in")
	b.enter(t, "#token", token)
	return b
}

func TestPageShowsAllThatMayBeListed(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	gadgets := fixture.Install(t, api.Config(), addressable, fixture.Names("Gadget", "gadgets"))
	own, account := api.Namespace(t), api.ServiceAccount(t)
	put(t, widgets, own, "fine")
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list"))
	ofGadgets := account.Grant(t, own, cluster.Rule(gadgets.GVR(), "list"))
	watching := account.Grant(t, own, cluster.Rule(widgets.GVR(), "watch"))
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	service := startDelegated(t, proxy.Kubeconfig(t), "addressable")
	b := signIn(t, service, "#health=wrong", account.Token)
	b.await(t, "#connection, #empty", "live", "The one object that you may see is healthy. Name a namespace to learn whether all of it can be read.")

	gadgets.PutYAML(t, `{metadata: {namespace: `+own+`, name: broken}, status: {address: 1}}`)
	b.await(t, names, "broken")
	b.await(t, "#connection", "refreshing")
	b.awaitText(t, "#notices", "You may list "+gadgets.GVR().GroupResource().String()+" but not watch")

	t.Run("the service stalls", func(t *testing.T) {
		must(t, syscall.Kill(service.PID, syscall.SIGSTOP))
		t.Cleanup(func() { must(t, syscall.Kill(service.PID, syscall.SIGCONT)) })
		b.awaitText(t, "#notices", "the service is slow to answer")
		b.await(t, totals, "1?", "2?")
	})
	b.await(t, totals, "1", "2")
	put(t, gadgets, own, "later")
	// A pause that followed from the length of the stall would be longer.
	fixture.Within(t, 14*time.Second, func() error { return b.compare(t, totals, "1", "3") })

	t.Run("the service is cut off", func(t *testing.T) {
		watching.Revoke(t)
		b.awaitText(t, "#notices", "You may list these kinds but not watch")
		proxy.Refuse()
		b.awaitText(t, "#notices", "the service cannot reach the API server, so access could not be checked", "Shown as last seen at")
		b.await(t, "#rows .stale .name", "broken")
		must(t, proxy.Resume())
		b.await(t, "#rows .row:not(.stale) .name", "broken")
	})

	ofGadgets.Revoke(t)
	b.await(t, totals, "0", "1")
	b.awaitText(t, "#notices", "you may read less")
	account.Grant(t, own, cluster.Rule(gadgets.GVR(), "list"))
	b.await(t, totals, "1", "3")
	b.await(t, "#dismiss")
}

func TestPageLosesWhatIsRevoked(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	gadgets := fixture.Install(t, api.Config(), addressable, fixture.Names("Gadget", "gadgets"))
	own, account := api.Namespace(t), api.ServiceAccount(t)
	const broken = `{metadata: {namespace: %s, name: %s, ownerReferences: [%s]}, status: {conditions: [{type: Ready, status: "False", reason: Down}]}}`
	top := widgets.PutYAML(t, fmt.Sprintf(broken, own, "top", ""))
	gadgets.PutYAML(t, fmt.Sprintf(broken, own, "part", fmt.Sprintf(`{apiVersion: %s, kind: Widget, name: top, uid: %q}`, top.GetAPIVersion(), top.GetUID())))
	ofWidgets := account.Grant(t, own, cluster.Rule(widgets.GVR(), "list", "watch"))
	ofGadgets := account.Grant(t, own, cluster.Rule(gadgets.GVR(), "list", "watch"))
	b := signIn(t, startDelegated(t, adminKubeconfig(t), "addressable"), "", account.Token)
	b.await(t, totals, "2", "2")
	b.click(t, "#rows .name")
	b.await(t, "#why .node b", "Widget/top", "Gadget/part")

	ofGadgets.Revoke(t)
	b.await(t, totals, "1", "1")
	b.await(t, "#why .node b", "Widget/top")
	b.await(t, "#connection", "live")
	b.awaitText(t, "#notices", "Access was revoked at")
	b.click(t, "#dismiss")
	b.await(t, "#notices li", "Showing only what you may watch.")

	ofWidgets.Revoke(t)
	b.awaitText(t, "#notices", "Your access was revoked at", "Sign in with another token")
	b.await(t, names+", #detail")
	account.Grant(t, own, cluster.Rule(widgets.GVR(), "list", "watch"))
	b.await(t, names, "top")
	b.await(t, "#notices li", "Showing only what you may watch.")
}

func TestPageOfAShardClaimsNoMoreThanItKnows(t *testing.T) {
	widgets, account := fixture.Install(t, api.Config(), addressable), api.ServiceAccount(t)
	put(t, widgets, account.Namespace, "a")
	account.Grant(t, account.Namespace, cluster.Rule(widgets.GVR(), "list", "watch"))
	var other *servetest.Process
	for i := 0; other == nil; i++ {
		service := startDelegated(t, adminKubeconfig(t), "addressable", fmt.Sprintf("--shard=%d/2", i))
		if !strings.Contains(service.As(account.Token).Want(t, 200, listAll).Body, `"name":"a"`) {
			other = service
		}
	}
	b := signIn(t, other, fmt.Sprintf("#selected=%s/%s/a", widgets.GVR().GroupResource(), account.Namespace), account.Token)
	b.await(t, "#connection, #empty", "live", "No objects that you may see in this shard.")
	b.awaitText(t, "#detail > p", "It is not in this instance's shard")
	b.await(t, "#why .node b", "Widget/a")
}
