package serve

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestListFilters(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t, fixture.Group("b.list.example.com"), fixture.Names("Widget", "widgets", "listwd"))
	gadgets := r.install(t, fixture.Group("a.list.example.com"), fixture.Names("Gadget", "gadgets"), fixture.ClusterScoped())
	put(t, gadgets, `name: g`, ready)
	put(t, widgets, `name: d, namespace: two`, malformed)
	put(t, widgets, `name: c, namespace: two, labels: {tier: web}`, pending)
	put(t, widgets, `name: b, namespace: one`, notReady)
	put(t, widgets, `name: a, namespace: one, labels: {tier: web}`, ready)
	r.start(t)

	allWidgets := []string{"one/a", "one/b", "two/c", "422 d"}
	for query, want := range map[string][]string{
		"":                                      append([]string{"g"}, allWidgets...),
		"namespace=one":                         {"one/a", "one/b"},
		"namespace=one&namespace=two":           allWidgets,
		"namespace=none":                        nil,
		"labelSelector=tier%3Dweb":              {"one/a", "two/c"},
		"labelSelector=!tier&namespace=two":     {"422 d"},
		"resource=widgets":                      allWidgets,
		"resource=listwd":                       allWidgets,
		"resource=Gadget.v1.a.list.example.com": {"g"},
		"verdict=conforms":                      {"g", "one/a", "one/b"},
		"verdict=pending,malformed":             {"two/c", "422 d"},
		"state=not-ready":                       {"one/b"},
	} {
		t.Run(query, func(t *testing.T) {
			if list := r.WantList(t, "/ducks/addressable?"+query, want...); !list.Complete || list.Restricted {
				t.Errorf("the list is marked as partial: %+v", list)
			}
		})
	}
	status := r.WantList(t, "/ducks/Addressables?state=malformed", "422 d").Items[0]
	if causes := status.Details.Causes; len(causes) != 1 || causes[0].Field != "status.address.url" {
		t.Errorf("causes are %v, want one at status.address.url", causes)
	}
	r.Await(t, 200, "/ducks/addressable?as=rows&state=not-ready", `"namespace":"one","name":"b"`, `"reason":"Down"`, `"cells":["http://a"]`)
	r.Want(t, 404, "/ducks/addressable?resource=widgets,nothings")
	r.Want(t, 404, "/ducks/goose")
	r.Want(t, 404, "/geese")
	r.Want(t, 400, "/ducks/addressable?namespaces=one")

	r.awaitDescribed(t, `"running":true`, `"state":"synced","objects":{"malformed":1,"not-ready":1,"pending":1,"ready":1}`)
	r.Await(t, 200, "/metrics",
		`duckwatch_objects{duck="addressable",group="b.list.example.com",kind="Widget",state="not-ready"} 1`,
		`duckwatch_objects{duck="addressable",group="a.list.example.com",kind="Gadget",state="malformed"} 0`,
		`duckwatch_informer_conversion_failures_total{duck="addressable",group="b.list.example.com",namespace="",resource="widgets",version="v1"} 1`,
		`duckwatch_duck_complete{duck="addressable"} 1`,
		`duckwatch_http_requests_total{code="404",route="/ducks/{duck}"} 2`)
}

func TestPartialListIsMarked(t *testing.T) {
	r := newRig(t)
	good, bad := r.install(t), r.install(t, fixture.Names("Gadget", "gadgets"))
	put(t, good, `name: a`, ready)
	put(t, bad, `name: b`, ready)
	refusal := r.proxy.Add(faultproxy.Rule{Resource: bad.GVR(), Fault: faultproxy.Status(403)})
	r.start(t)

	r.Await(t, 200, "/ducks/addressable", `"state":"failed"`, `"name":"a"`)
	list := r.WantList(t, "/ducks/addressable", "default/a")
	if list.Complete || list.Gaps[0].Resource != bad.GVR().GroupResource().String() || !strings.Contains(list.Gaps[0].Message, "grant list and watch") {
		t.Errorf("the list does not tell of the kind that was refused: %+v", list)
	}
	if r.Get(t, "/ducks/addressable").Header.Get("Warning") == "" {
		t.Error("no Warning header")
	}
	r.Want(t, 503, "/ducks/addressable?resource=gadgets")
	r.Await(t, 200, "/ducks/addressable?resource=widgets", `"complete":true`)
	r.Await(t, 200, "/metrics", `kind="Gadget",state="failed"} 1`, `duckwatch_duck_complete{duck="addressable"} 0`)

	stream := r.Watch(t, "/ducks/addressable?watch=true")
	stream.Expect(t, "ADDED default/a", "SYNCED failed")
	refusal.Remove()
	if event := stream.Expect(t, "ADDED default/b", "BOOKMARK"); !event.Object.Complete {
		t.Errorf("still incomplete: %s", event.Line)
	}
}

func TestInformersRunOnlyWhileWanted(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	r.start(t, "--idle-timeout=0")

	r.awaitDescribed(t, `"running":false`, `"kind":"Widget"`, `"state":"idle"`)
	r.Want(t, 200, "/metrics")
	if requests := r.proxy.RequestsFor(faultproxy.Any, widgets.GVR()); len(requests) > 0 {
		t.Fatalf("describing the duck read its objects: %v", requests)
	}
	for range 2 {
		stream := r.Watch(t, "/ducks/addressable?watch=true")
		stream.ExpectState(t)
		r.awaitDescribed(t, `"running":true`)
		stream.Close()
		r.awaitDescribed(t, `"running":false`)
		fixture.Eventually(t, func() error {
			if n := r.openWatches(widgets); n > 0 {
				return fmt.Errorf("%d watches are still open", n)
			}
			return nil
		})
	}
}

func TestReadyOnceNamedDucksHaveSyncedOrFailed(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	hang := r.proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Fault: faultproxy.Hang()})
	r.start(t, "addressable")

	r.awaitDescribed(t, `"state":"syncing"`)
	r.Want(t, http.StatusServiceUnavailable, "/readyz")
	r.Want(t, http.StatusOK, "/livez")
	r.proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Fault: faultproxy.Status(403)})
	hang.Remove()
	r.proxy.CutConnections()
	r.Await(t, http.StatusOK, "/readyz")
}

func TestUnreachableClusterIsNotAnEmptyList(t *testing.T) {
	r := newRig(t)
	put(t, r.install(t), `name: a`, ready)
	r.proxy.Refuse()
	r.start(t)

	r.Want(t, 503, "/ducks/addressable")
	r.awaitDescribed(t, `"complete":false`)
	must(t, r.proxy.Resume())
	r.Await(t, 200, "/ducks/addressable", `"complete":true`, `"name":"a"`)
}

func TestInstanceCoversOnlyItsScope(t *testing.T) {
	for name, test := range map[string]struct {
		flags   string
		want    []string
		mention string
	}{
		"namespaces":         {"--namespaces=one", []string{"one/a"}, `"scope":{"namespaces":["one"]}`},
		"and cluster-scoped": {"--namespaces=one --cluster-scoped", []string{"g", "one/a"}, `"scope":{"namespaces":["one"]}`},
		"label":              {"--selector=shard=b", []string{"two/b"}, `"scope":{"labelSelector":"shard=b"}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			widgets := r.install(t)
			put(t, widgets, `name: a, namespace: one`, ready)
			put(t, widgets, `name: b, namespace: two, labels: {shard: b}`, ready)
			put(t, r.install(t, fixture.Group(widgets.GVR().Group), fixture.Names("Gadget", "gadgets"), fixture.ClusterScoped()), `name: g`, ready)
			r.start(t, strings.Fields(test.flags)...)

			r.Await(t, 200, "/ducks/addressable", test.mention, `"complete":true`)
			r.WantList(t, "/ducks/addressable", test.want...)
			if strings.Contains(test.flags, "--namespaces") {
				r.Want(t, 400, "/ducks/addressable?namespace=two")
			}
		})
	}
}
