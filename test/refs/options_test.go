package refs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestOnlyOnChangePassesOverWhatTheDuckDoesNotRead(t *testing.T) {
	t.Parallel()
	kind, queue := fixture.Install(t, server.Config()), &journal{}
	put := func(name, members string) { kind.PutYAML(t, "metadata: {name: "+name+"}\n"+members) }
	put("a", "spec: {selector: {app: one}}")
	tracker := newResolver(t, server.Config(), refs.Options{}).NewTracker(queue.enqueue)
	referrer := func(name string) *refs.Referrer {
		return tracker.Begin(types.NamespacedName{Namespace: "default", Name: name})
	}
	_, err := refs.Get[*duck.Selectable](t.Context(), referrer("choosy"), refTo(kind, "a"), refs.OnlyOnChange())
	must(t, err)
	_, err = refs.Get[*duck.Selectable](t.Context(), referrer("eager"), refTo(kind, "a"))
	must(t, err)
	// Events come in order, so the marker's shows that all of a's have come.
	_, _ = refs.Get[*duck.Selectable](t.Context(), referrer("marker"), refTo(kind, "z"), refs.OnlyOnChange())

	want := []string{"default/marker"}
	for n := range 50 {
		put("a", fmt.Sprintf("spec: {selector: {app: one}}\nstatus: {n: %d}", n))
		want = append(want, "default/eager")
	}
	put("z", "")
	queue.expect(t, want...)
	for _, members := range []string{"spec: {selector: {app: two}}", "spec: {selector: 7}", "spec: {}"} {
		put("a", members)
		queue.expect(t, "default/choosy", "default/eager")
	}
	kind.PutYAML(t, "metadata: {name: a, labels: {a: b}}")
	queue.expect(t, "default/choosy", "default/eager")
	kind.Delete(t, "", "a")
	queue.expect(t, "default/choosy", "default/eager")
}

func TestASplitCacheGivesWholeObjectsAndHoldsOnlySome(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	putSink(t, kind, "", "held", "http://held", red)
	putSink(t, kind, "", "stub", "http://stub", nil)
	scope := informerfactory.Scope{Full: labels.SelectorFromSet(red)}
	resolver, all := newResolver(t, proxy.Config(), scoped(kind, scope)), refTo(kind, "")
	all.Selector = &metav1.LabelSelector{}
	follow(t, resolver, all).await(t, "http://held http://stub")
	if states := resolver.Factory().States(); len(states) != 1 || states[0].Full != "team=red" {
		t.Errorf("running: %+v", states)
	}
	stub := follow(t, resolver, refTo(kind, "stub"))
	putSink(t, kind, "", "stub", "http://changed", nil)
	stub.await(t, "http://changed")

	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Get | faultproxy.List, Resource: kind.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	if held := follow(t, resolver, refTo(kind, "held")); held.answer != "http://held" || rule.Hits() > 0 {
		t.Errorf("got %q (%v) after %d requests", held.answer, held.err, rule.Hits())
	}
	if stub.reconcile(t); stub.answer != "Forbidden" {
		t.Errorf("got %q (%v)", stub.answer, stub.err)
	}
	rule.Remove()
	stub.await(t, "http://changed")
}

func TestAKindHasItsOwnScopeOrIsNotAllowed(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	putSink(t, kind, "", "in", "http://in", red)
	putSink(t, kind, "", "out", "http://out", nil)
	options := scoped(kind, informerfactory.Scope{Namespaces: []string{"default"}, Labels: labels.SelectorFromSet(red)})
	options.Namespaces, options.AllowedKinds = []string{"elsewhere"}, []schema.GroupKind{kind.GVK().GroupKind()}
	resolver := newResolver(t, proxy.Config(), options)
	if f := follow(t, resolver, refs.Reference{APIVersion: "v1", Kind: "Secret", Name: "a"}); f.answer != "KindNotAllowed" || len(proxy.Requests()) > 0 {
		t.Errorf("got %q (%v) after %v", f.answer, f.err, proxy.Requests())
	}
	follow(t, resolver, refTo(kind, "in")).await(t, "http://in")
	out := follow(t, resolver, refTo(kind, "out"))
	if states := resolver.Factory().States(); out.answer != "NotFound" || !strings.Contains(out.err.Error(), "team=red") || states[0].Objects != 1 {
		t.Errorf("got %v from %+v", out.err, states)
	}
	putSink(t, kind, "", "out", "http://out", red)
	out.await(t, "http://out")
}

func TestTheHealthOfAReferenceIsTrackedAndNeedsEvidence(t *testing.T) {
	t.Parallel()
	withSchema := func(member string) *fixture.Kind {
		return fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{
				Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{member: {Type: "object", XPreserveUnknownFields: new(true)}},
			}
		})
	}
	reporting, data, ruled := withSchema("status"), withSchema("spec"), withSchema("spec")
	proxy, woken := faultproxy.New(t, server.Config(), faultproxy.Options{}), &journal{}
	rules := apis.HealthRules{{Kind: ruled.GVK().GroupKind(), Diagnose: func(*unstructured.Unstructured) duck.Diagnosis { return duck.Diagnosis{Health: duck.Failed} }}}
	resolver := newResolver(t, proxy.Config(), refs.Options{HealthRules: rules})
	referrer := newReferrer(resolver)
	want := func(kind *fixture.Kind, health duck.Health, reason string) {
		t.Helper()
		got, err := refs.Health(t.Context(), referrer, refTo(kind, "a"))
		if got.Health != health || refs.Reason(err) != reason || (err != nil && got.Reason != reason) {
			t.Fatalf("got %+v, %v; want %s and %q", got, err, health, reason)
		}
	}
	data.PutYAML(t, "metadata: {name: a}")
	ruled.PutYAML(t, "metadata: {name: a}")
	want(data, duck.Healthy, "")
	want(ruled, duck.Failed, "")
	referrer = resolver.NewTracker(woken.enqueue).Begin(me) // which only one kind wakes
	want(reporting, duck.Unknown, "NotFound")
	for _, step := range []struct {
		status string
		want   duck.Health
	}{
		{"", duck.Unknown},
		{"status: {conditions: [{type: Stalled, status: 'True'}]}", duck.Failed},
		{"status: {conditions: [{type: Ready, status: 'True'}]}", duck.Healthy},
	} {
		reporting.PutYAML(t, "metadata: {name: a}\n"+step.status)
		woken.expect(t, "default/me")
		want(reporting, step.want, "")
	}

	rule := proxy.Add(faultproxy.Rule{Resource: reporting.GVR(), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	proxy.CutConnections()
	woken.expect(t, "default/me")
	want(reporting, duck.Unknown, "Unavailable")
	rule.Remove()
	woken.expect(t, "default/me")
	want(reporting, duck.Healthy, "")
}
