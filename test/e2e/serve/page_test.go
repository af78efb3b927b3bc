//go:build e2e

package serve

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var screenshotFile = flag.String("screenshot", "", "save a picture of the page in TestPageShowsSamples to this file")

const (
	names  = "#rows .name"
	counts = "#counts b" // ready, not ready, pending, malformed
)

func TestPageShowsSamples(t *testing.T) {
	text, err := os.ReadFile("testdata/samples.yaml")
	must(t, err)
	for _, namespace := range []string{"shop", "billing", "search"} {
		fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("namespaces")).PutYAML(t, `metadata: {name: `+namespace+`}`)
	}
	for name, objects := range fixture.YAML(t, string(text)) {
		kindName, group, _ := strings.Cut(name, ".")
		kind := fixture.Install(t, api.Config(), addressable, fixture.Group(group), fixture.Names(kindName, strings.ToLower(kindName)+"s"))
		for _, obj := range objects.([]any) {
			kind.Put(t, obj.(map[string]any))
		}
	}
	b := newBrowser(t)
	b.open(t, servetest.Start(t, adminKubeconfig(t), "addressable").URL, "")

	b.await(t, counts, "7", "2", "1", "1")
	b.await(t, "#summary", "11 of 11 objects, in 3 kinds")
	b.click(t, "#rows .row") // the worst comes first
	b.await(t, "#detail .field", "status.address.url")
	if *screenshotFile != "" {
		b.screenshot(t, *screenshotFile)
	}

	b.click(t, `#counts [data-state="not-ready"]`)
	b.await(t, names, "receipts", "checkout")
	b.enter(t, "#search", "REVISION")
	b.await(t, names, "checkout")
	b.await(t, counts, "0", "1", "0", "0")
	b.enter(t, "#search", "")
	b.click(t, `#counts [data-state="not-ready"]`)
	b.enter(t, "#namespace", "search")
	b.await(t, names, "suggest", "indexing", "query")
	b.click(t, "#head :nth-child(4) button")
	b.await(t, names, "indexing", "query", "suggest")
	b.enter(t, "#labelSelector", "tier=web")
	b.await(t, names, "query")
	b.do(t, "Page.reload", params{})
	b.await(t, "#summary", "1 of 1 objects, in 1 kind")
	b.enter(t, "#labelSelector", "tier in (")
	b.await(t, "#connection", "not connected")
	b.enter(t, "#labelSelector", "")
	b.await(t, "#connection", "live")
	b.click(t, `#ducks a[href*="duck=source"]`)
	b.await(t, "#empty", "No objects.")
	b.await(t, "#head :nth-child(5)", "Sink")
}

func TestPageIsLiveAndReconnects(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, "", "a")
	proxy := faultproxy.New(t, api.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	service := servetest.Start(t, kubeconfig)
	b := newBrowser(t)
	b.open(t, service.URL, "#duck=addressable")
	b.await(t, names, "a")

	const markup = `<b id=bold>bold</b> &amp; </div>`
	widgets.PutYAML(t, `{metadata: {name: b}, status: {address: {url: "http://b"}, conditions: [{type: Ready, status: "False", message: "`+markup+`\u202e"}]}}`)
	b.await(t, "#rows .reason", markup+`\u202e`, "")
	b.click(t, "#rows .row")
	b.await(t, "#detail dd:nth-of-type(2)", markup+`\u202e`)
	b.await(t, "#bold")
	widgets.Delete(t, "", "b")
	b.await(t, names, "a")

	must(t, service.Stop())
	b.await(t, "#connection", "reconnecting")
	b.await(t, ".outdated "+names, "a")
	widgets.Delete(t, "", "a")
	put(t, widgets, "", "c")
	servetest.Start(t, kubeconfig, "--listen", strings.TrimPrefix(service.URL, "http://"))
	b.await(t, "#connection", "live")
	b.await(t, names, "c")

	proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Fault: faultproxy.Status(500)})
	proxy.CutConnections()
	fixture.Eventually(t, func() error {
		if got := evaluate[string](t, b, `document.querySelector("#notices").textContent`); !strings.Contains(got, "Incomplete: widgets.") {
			return fmt.Errorf("the notices are %q", got)
		}
		return nil
	})
}

func TestPageAsksForAToken(t *testing.T) {
	widgets := fixture.Install(t, api.Config(), addressable)
	own, account := api.Namespace(t), api.ServiceAccount(t)
	put(t, widgets, own, "mine")
	put(t, widgets, "", "theirs")
	grant := account.Grant(t, own, cluster.Rule(widgets.GVR(), "watch"))
	service := servetest.Start(t, adminKubeconfig(t), "addressable", "--delegate-access", "--recheck-interval=200ms")
	b := newBrowser(t)
	b.open(t, service.URL, "#duck=addressable")

	b.await(t, "#login h2", "Sign in")
	b.enter(t, "#token", "wrong")
	b.await(t, "#login-error", "That token is not valid, or no longer is.")
	b.enter(t, "#token", " Bearer "+account.Token)
	b.await(t, names, "mine")
	b.await(t, "#notices li", "Showing only what you may watch.")
	wantNoMention(t, "what the browser keeps", evaluate[string](t, b, `JSON.stringify([location.href, document.cookie, localStorage, sessionStorage])`), account.Token)
	grant.Revoke(t)
	b.await(t, "#connection", "not connected")
	b.await(t, names)
}

func TestPageWithTenThousandRows(t *testing.T) {
	source := servetest.NewSource(t, api.Config(), 10_000)
	b := newBrowser(t)
	b.open(t, servetest.Start(t, source.Kubeconfig).URL, "#duck=addressable")

	b.await(t, counts, "10,000", "0", "0", "0")
	b.click(t, "#head :nth-child(4) button")
	evaluate[float64](t, b, `document.querySelector("#table").scrollTop = 1e6`)
	b.await(t, "#rows .row:last-child .name", "o009999")
	if n := evaluate[int](t, b, `document.querySelectorAll("*").length`); n > 1000 {
		t.Errorf("the page has %d elements; want only the rows in view", n)
	}
	source.Changes <- servetest.Change{Type: "DELETED", Object: 9999, Version: 10_001}
	b.await(t, "#rows .row:last-child .name", "o009998")
	b.enter(t, "#search", "o004321")
	b.await(t, names, "o004321")
}
