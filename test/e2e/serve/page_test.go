//go:build e2e

package serve

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

const (
	names    = "#rows .name"
	totals   = `#counts :is([data-grade="wrong"], [data-grade="all"]) b`
	counts   = `#counts button:not(.none, [data-grade="wrong"], [data-grade="all"])`
	selected = "#rows [aria-current] .name"
)

// installSamples puts the objects of a file in testdata.
func installSamples(t *testing.T, file string, opts ...fixture.Option) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	must(t, err)
	for _, namespace := range []string{"shop", "billing", "search"} {
		fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("namespaces")).PutYAML(t, `metadata: {name: `+namespace+`}`)
	}
	owners := map[string]metav1.OwnerReference{}
	for _, group := range fixture.YAML(t, "kinds:\n"+string(text))["kinds"].([]any) {
		for name, objects := range group.(map[string]any) {
			kindName, group, _ := strings.Cut(name, ".")
			kind := fixture.Install(t, api.Config(), append(opts, fixture.Group(group), fixture.Names(kindName, strings.ToLower(kindName)+"s"))...)
			for _, content := range objects.([]any) {
				obj := &unstructured.Unstructured{Object: content.(map[string]any)}
				for _, owner := range obj.GetOwnerReferences() {
					obj.SetOwnerReferences([]metav1.OwnerReference{owners[string(owner.UID)]})
				}
				obj = kind.Put(t, obj.Object)
				owners[kindName+"/"+obj.GetName()] = *metav1.NewControllerRef(obj, kind.GVK())
			}
		}
	}
}

func TestPageOpensOnWhatIsWrong(t *testing.T) {
	installSamples(t, "board.yaml", fixture.StatusSubresource())
	b := newBrowser(t)
	b.resize(t, 1280, 760)
	b.open(t, servetest.Start(t, adminKubeconfig(t), "--namespaces=shop,billing,search").URL, "")

	b.await(t, names, "invoices-tls", "ledger", "checkout", "suggest", "archive")
	b.await(t, "#rows .row:nth-child(3) .reason > *", "1", `ImagePullBackOff: cannot pull the image "checkout:1.7" (Revision/checkout-00007)`)
	b.await(t, "#summary", "6 of 11 objects, in 4 kinds, folded into 5 rows")
	b.click(t, "#rows .fold")
	b.await(t, names, "invoices-tls", "ledger", "checkout", "checkout-00007", "suggest", "archive")
	b.click(t, "#rows .row:nth-child(4)")
	b.await(t, selected, "checkout-00007")
	b.press(t, "ArrowLeft", "Escape")
	b.await(t, names, "invoices-tls", "ledger", "checkout", "suggest", "archive")
	b.await(t, totals, "6", "11")
	b.await(t, counts, "failed1", "degraded3", "progressing1", "suspended1", "healthy5")
	b.await(t, "#namespaces button", "billing3 of 3", "shop2 of 5", "search1 of 3")
	evaluate[any](t, b, `document.activeElement.blur()`) // so that the picture has no focus ring
	b.click(t, "#rows .row:nth-child(3) .name")
	b.awaitText(t, "#detail dl", "team=payments")
	b.await(t, "#why .node b", "Service/checkout", "Revision/checkout-00007")
	b.await(t, "#why .cause", `Revision/checkout-00007: ImagePullBackOff: cannot pull the image "checkout:1.7"`)
	b.awaitText(t, "#why", "Healthy: 1 Revision")
	b.screenshot(t, "serve")

	b.resize(t, 844, 340)
	b.awaitTrue(t, `document.querySelector("#detail").getBoundingClientRect().bottom <= 340`)
	b.screenshot(t, "sideways")
	b.resize(t, 375, 667)
	b.screenshot(t, "phone-detail")
	b.click(t, "#close")
	b.screenshot(t, "phone")
	b.resize(t, 1280, 800)
	b.enter(t, "#search", "checkout") // a search folds nothing
	b.await(t, names, "checkout", "checkout-00007", "checkout-00006")
	b.enter(t, "#search", "service/storefront") // a search looks among the healthy too
	b.await(t, names, "storefront")
	b.click(t, `#counts [data-grade="wrong"]`)
	b.await(t, "#empty", "The one object within the filters is healthy.")
	b.enter(t, "#search", "")
	b.await(t, totals, "6", "11")
	b.click(t, "#namespaces button:nth-of-type(3)")
	b.await(t, names, "suggest")
	b.awaitTrue(t, `document.activeElement.dataset.key === "search"`)
	b.click(t, `#counts [data-grade="all"]`)
	b.await(t, names, "suggest", "index", "query")
	b.press(t, "ArrowDown")
	b.awaitTrue(t, `location.hash.includes("selected=")`)
}

func TestPageFiltersAndKeepsItsViewInTheURL(t *testing.T) {
	installSamples(t, "addressable.yaml", addressable)
	service := servetest.Start(t, adminKubeconfig(t), "source", "--idle-timeout=0")
	b := newBrowser(t)
	b.open(t, service.URL, "")
	b.await(t, "#empty", "No objects.")
	b.await(t, "#head .value", "Sink")
	b.awaitTrue(t, `location.hash === "#duck=source"`)

	// What is typed and what is clicked next both apply.
	b.write(t, "#namespace", "billing")
	b.click(t, `#ducks a[href*="duck=addressable"]`)
	b.await(t, names, "legacy", "receipts", "payments", "invoices")
	b.click(t, "#rows .row") // the worst comes first
	b.await(t, "#detail .field", "status.address.url")
	b.awaitText(t, "#why .cause", "Broker/legacy: status.address.url")
	b.await(t, "#why .grade", "malformed")
	b.write(t, "#namespace", "")
	b.click(t, `#counts [data-grade="degraded"]`)
	b.await(t, names, "receipts", "checkout") // though checkout has no address
	b.screenshot(t, "addressable")

	back := func(want ...string) {
		t.Helper()
		evaluate[any](t, b, "history.back()")
		b.await(t, names, want...)
	}
	b.write(t, "#search", "REVI")
	b.do(t, "Input.insertText", params{"text": "SION"})
	b.await(t, names, "checkout")
	b.await(t, totals, "1", "1")
	back("receipts", "checkout")
	b.awaitTrue(t, `document.querySelector("#search").value === ""`)
	b.click(t, `#counts [data-grade="malformed"]`)
	b.await(t, names, "legacy", "receipts", "checkout")
	back("receipts", "checkout")

	b.click(t, `#counts [data-grade="all"]`)
	b.enter(t, "#namespace", "search")
	b.await(t, names, "suggest", "indexing", "query")
	b.click(t, "#head .name button")
	b.await(t, names, "indexing", "query", "suggest")
	b.click(t, "#head .name button")
	b.await(t, names, "suggest", "query", "indexing")
	b.click(t, "#rows .row:nth-child(2)")
	b.awaitTrue(t, `location.hash.includes("query")`)
	link := evaluate[string](t, b, "location.hash")
	b.newTab(t)
	b.open(t, service.URL, link)
	b.await(t, names, "suggest", "query", "indexing")
	b.await(t, selected, "query")
	b.press(t, "Escape")
	b.await(t, "#detail")

	b.enter(t, "#labelSelector", "tier=web")
	b.await(t, "#summary", "1 of 1 object, in 1 kind")
	b.enter(t, "#labelSelector", "tier in (")
	b.await(t, "#connection", "check the filters")
	b.enter(t, "#labelSelector", "")
	b.await(t, "#connection", "live")

	b.open(t, service.URL, "#duck=addressable&state=not-ready")
	b.await(t, names, "receipts", "checkout")
	b.open(t, service.URL, "#duck=goose")
	b.await(t, "#notices li", "This instance has no duck named goose. This is source instead.")
}

func TestPageTellsNamesApart(t *testing.T) {
	websites := fixture.Install(t, api.Config(), addressable, fixture.Names("Website", "websites", "ws"))
	namespace, long := api.Namespace(t), strings.Repeat("very-long-", 12)
	for _, name := range []string{"a-blog", "blog", "blog-2", "checkout-service-4321", "checkout-service-4322", long + "1"} {
		websites.PutYAML(t, `{metadata: {namespace: `+namespace+`, name: `+name+`}}`)
	}
	b := newBrowser(t)
	b.open(t, servetest.Start(t, adminKubeconfig(t), "addressable").URL, "")
	b.await(t, totals, "6", "6")
	b.await(t, "#head .value") // no object has a URL

	for _, width := range []int{1280, 375} {
		b.resize(t, width, 800)
		b.awaitTrue(t, `[...document.querySelectorAll("#rows :is(.name span, .grade)")].every(e =>
			e.getBoundingClientRect().right <= `+fmt.Sprint(width)+` && (e.scrollWidth <= e.clientWidth + 1 || e.parentNode.textContent.length > 100))`)
		b.screenshot(t, fmt.Sprint("names-", width))
	}
	b.resize(t, 1280, 800)
	for _, search := range []struct{ text, want string }{
		{"blog", "blog a-blog blog-2"}, {"website/blog", "blog blog-2"}, {"ws/a-blog", "a-blog"}, {"ws/blog", "blog blog-2"}, {namespace + "/a-blog", "a-blog"}, {"Websites/" + namespace + "/blog-2", "blog-2"},
	} {
		b.enter(t, "#search", search.text)
		b.await(t, names, strings.Fields(search.want)...)
	}
}

func TestPageCutsOnlyWhatRowsHaveInCommon(t *testing.T) {
	kind := fixture.For(t, api.Config(), appsv1.SchemeGroupVersion.WithResource("deployments"))
	var namespaces []string
	for _, place := range []string{"prod-europe-east-1", "prod-europe-west-1", "prod-europe-west-2", "test-europe-west-1"} {
		namespace := "payments-platform-" + place + "-critical-workloads"
		namespaces = append(namespaces, namespace)
		fixture.For(t, api.Config(), corev1.SchemeGroupVersion.WithResource("namespaces")).PutYAML(t, `metadata: {name: `+namespace+`}`)
		kind.PutYAML(t, `{metadata: {namespace: `+namespace+`, name: checkout-service-canary-with-a-long-name-7d9f8},
			spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}},
			status: {observedGeneration: 1, conditions: [{type: Available, status: "False", reason: Down}]}}`)
	}
	b := newBrowser(t)
	b.open(t, servetest.Start(t, adminKubeconfig(t), "conditions", "--namespaces", strings.Join(namespaces, ",")).URL, "")
	b.await(t, "#rows .namespace", namespaces...)
	b.screenshot(t, "long-names")
	// whole gives the parts of a column that are not cut.
	const whole = `[...document.querySelectorAll("#rows .%s")].map(cell => [...cell.children].filter(e =>
		e.scrollWidth <= e.clientWidth + 1 && e.getBoundingClientRect().right <= cell.getBoundingClientRect().right + 1).map(e => e.textContent).join(""))`
	for column, want := range map[string][]string{"namespace": {"-eas", "-wes"}, "value": {"=False", "=False"}, "name": {"7d9f8", "7d9f8"}} {
		if got := evaluate[[]string](t, b, fmt.Sprintf(whole, column)); !strings.Contains(got[0], want[0]) || !strings.Contains(got[1], want[1]) {
			t.Errorf("of the column %s, %q can be read; want %q", column, got, want)
		}
	}
	if got := evaluate[[]string](t, b, fmt.Sprintf(whole, "namespace")); len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(namespaces) {
		t.Errorf("what can be read of the namespaces does not tell them apart: %q", got)
	}
	b.awaitTrue(t, `document.querySelector("#rows .age").getBoundingClientRect().right <= document.querySelector("#table").getBoundingClientRect().right`)
}

func TestPageTreeFollowsItsCause(t *testing.T) {
	parts := fixture.Install(t, api.Config(), fixture.Names("Part", "parts")) // of no duck that is on show
	widgets, namespace := fixture.Install(t, api.Config(), addressable), api.Namespace(t)
	top := widgets.PutYAML(t, `{metadata: {namespace: `+namespace+`, name: top}, status: {address: {url: "http://a"}, conditions: [{type: Ready, status: Unknown, reason: Deploying}]}}`)
	putPart := func(status, reason string) {
		parts.PutYAML(t, fmt.Sprintf(`{metadata: {namespace: %s, name: part, ownerReferences: [{apiVersion: %s, kind: Widget, name: top, uid: %q}]},
			status: {conditions: [{type: Ready, status: %q, reason: %s}]}}`, namespace, top.GetAPIVersion(), top.GetUID(), status, reason))
	}
	putPart("Unknown", "Pending")
	b := newBrowser(t)
	b.open(t, servetest.Start(t, adminKubeconfig(t), "addressable").URL, "")
	b.await(t, names, "top")
	b.click(t, "#rows .row")
	b.awaitText(t, "#why .cause", "Part/part: Pending")
	putPart("False", "PullError")
	b.awaitText(t, "#why .cause", "Part/part: PullError")

	widgets.PutYAML(t, `{metadata: {namespace: `+namespace+`, name: user}, spec: {ref: {apiVersion: `+parts.GVK().GroupVersion().String()+`, kind: Part, name: absent}},
		status: {conditions: [{type: Ready, status: "False", reason: NoPartError}]}}`)
	b.enter(t, "#search", "user")
	b.await(t, names, "user")
	b.click(t, "#rows .row")
	b.awaitText(t, "#why .tree ul", "spec.ref → missing Part/absent")
}

func TestPageWithTenThousandRows(t *testing.T) {
	source := servetest.NewSource(t, api.Config(), 10_000)
	b := newBrowser(t, "--force-device-scale-factor=1.25")
	b.open(t, servetest.Start(t, source.Kubeconfig).URL, "#duck=addressable&sort=name")
	b.await(t, totals, "0", "10,000")
	if n := evaluate[int](t, b, `document.querySelectorAll("*").length`); n > 1000 {
		t.Errorf("the page has %d elements; want only the rows in view", n)
	}

	t.Run("the keyboard keeps its place", func(t *testing.T) {
		evaluate[any](t, b, `document.querySelector("#table").focus()`)
		b.press(t, "PageDown", "PageDown", "PageDown", "PageDown", "PageDown", "ArrowDown")
		b.awaitText(t, selected, "o0000")
		var row int
		_, err := fmt.Sscanf(evaluate[string](t, b, `document.querySelector("`+selected+`").textContent`), "o%d", &row)
		if must(t, err); row < 50 {
			t.Fatalf("row %d is selected, want one five pages down", row)
		}
		b.press(t, "Escape", "ArrowDown")
		b.await(t, selected, fmt.Sprintf("o%06d", row+1))
		evaluate[any](t, b, `document.querySelector("#close").focus()`)
		b.press(t, "Enter")
		b.await(t, "#detail")
		b.press(t, "ArrowDown")
		b.await(t, selected, fmt.Sprintf("o%06d", row+2))
		b.awaitTrue(t, "devicePixelRatio === 1.25")
		row += 2
		for _, height := range []int{801, 802, 803, 800} { // they round differently
			b.resize(t, 1280, height)
			for range 15 {
				b.press(t, "ArrowDown")
				row++
				b.await(t, selected, fmt.Sprintf("o%06d", row))
			}
		}

		const place = `Math.round(document.querySelector("#rows .cursor")?.getBoundingClientRect().top / 10)`
		b.press(t, "Escape")
		before := evaluate[int](t, b, place)
		for i, object := range []int{1, 2, 3, row} {
			source.Changes <- servetest.Change{Type: "DELETED", Object: object, Version: 10_001 + i}
		}
		b.await(t, totals, "0", "9,996")
		if after := evaluate[int](t, b, place); after < before-1 || after > before+1 {
			t.Errorf("the cursor has moved from %d0 to %d0 pixels", before, after)
		}
		b.press(t, "ArrowDown")
		b.await(t, selected, fmt.Sprintf("o%06d", row+1))
		b.press(t, "Escape")

		b.click(t, `#counts [data-grade="wrong"]`)
		b.await(t, names)
		evaluate[any](t, b, "history.back()")
		b.awaitText(t, "#rows .cursor", fmt.Sprintf("o%06d", row+1))
	})

	t.Run("on a phone a swipe scrolls and a tap selects", func(t *testing.T) {
		b.resize(t, 375, 667)
		defer b.resize(t, 1280, 800)
		evaluate[any](t, b, `document.querySelector("#table").scrollTop = 0`)
		b.awaitTrue(t, `document.querySelector("#table").getBoundingClientRect().top < 667 / 3 && document.documentElement.scrollWidth <= 375`)
		b.touch(t, "#table", 200)
		b.awaitTrue(t, `document.querySelector("#table").scrollTop > 0`)
		b.await(t, "#detail")
		fixture.Eventually(t, func() error { // a tap may only stop the scrolling
			if b.touch(t, "#table", 0); evaluate[bool](t, b, `document.querySelector("#detail").hidden`) {
				return errors.New("a tap selects nothing")
			}
			return nil
		})
		evaluate[any](t, b, "history.back()")
		b.await(t, "#detail")
		b.touch(t, "#unfold", 0)
		b.await(t, "#namespace", "")

		b.write(t, "#namespace", "team-7")
		b.touch(t, "#table", 0)
		b.awaitTrue(t, `location.hash.includes("namespace=team-7") && location.hash.includes("selected=")`)
		b.await(t, totals, "0", "200")
		b.press(t, "Escape")
		b.enter(t, "#namespace", "")
	})

	b.awaitTrue(t, `(t => (t.scrollTop = 1e6, t.textContent.includes("o009999")))(document.querySelector("#table"))`)
	source.Changes <- servetest.Change{Type: "DELETED", Object: 9999, Version: 10_010}
	b.await(t, "#rows .row:last-child .name", "o009998")
	b.enter(t, "#search", "o004321")
	b.await(t, names, "o004321")
}
