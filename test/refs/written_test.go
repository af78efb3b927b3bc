package refs

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/contract"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestAPondKeepsTheContract(t *testing.T) {
	t.Parallel()
	contract.Custom(t, contract.OnServer(server.Config(), "contract"))
}

var red = map[string]string{"team": "red"}

func scoped(kind *fixture.Kind, scope informerfactory.Scope) refs.Options {
	return refs.Options{Scopes: map[schema.GroupKind]informerfactory.Scope{kind.GVK().GroupKind(): scope}}
}

func newReferrer(resolver *refs.Resolver) *refs.Referrer {
	return resolver.NewTracker(func(types.NamespacedName) {}).Begin(me)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// relabel writes through the Resolver, as another duck than the tests read.
func relabel(t *testing.T, resolver *refs.Resolver, kind *fixture.Kind, name string, to map[string]string) metadata {
	t.Helper()
	written, err := refs.Edit(t.Context(), resolver, duck.Metadata(kind.Get(t, "", name)), func(m metadata) error {
		m.Labels = to
		return nil
	})
	must(t, err)
	return written
}

func TestReadPatchReadNeverConflicts(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config())
	kind.PutYAML(t, threeSubscribers)
	resolver := newResolver(t, server.Config(), refs.Options{})
	referrer := newReferrer(resolver)
	for n := range 200 {
		before, err := refs.Get[*channel](t.Context(), referrer, refTo(kind, "c"))
		must(t, err)
		after := changed(t, before)
		after.Status.Phase = strconv.Itoa(n)
		if _, err := refs.Patch(t.Context(), resolver, before, after); err != nil {
			t.Fatalf("round %d: %v", n, err)
		}
	}
}

func TestReadsShowWritesWhileTheWatchIsHeldBack(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config())
	for _, name := range []string{"stays", "leaves"} {
		putSink(t, kind, "", name, "http://"+name, red)
	}
	putSink(t, kind, "", "joins", "http://joins", nil)
	resolver := newResolver(t, proxy.Config(), scoped(kind, informerfactory.Scope{Labels: labels.SelectorFromSet(red)}))
	all := refTo(kind, "")
	all.Selector = &metav1.LabelSelector{}
	team, leaver := follow(t, resolver, all), follow(t, resolver, refTo(kind, "leaves"))
	watches, err := refs.WatchSecondaries(t.Context(), resolver, refs.Secondaries[addressable]{
		Resources: []schema.GroupVersionResource{kind.GVR()}, OwnerAnnotation: "owner", Enqueue: func(types.NamespacedName) {},
	})
	must(t, err)
	lease, err := informerfactory.Acquire[addressable](t.Context(), resolver.Factory(), kind.GVR(), informerfactory.Scope{Labels: labels.SelectorFromSet(red)})
	must(t, err)

	proxy.SilenceStreams()
	written := relabel(t, resolver, kind, "stays", map[string]string{"team": "red", "new": "label"})
	relabel(t, resolver, kind, "leaves", nil)
	relabel(t, resolver, kind, "joins", red)

	if got, err := refs.Get[addressable](t.Context(), newReferrer(resolver), refTo(kind, "stays")); err != nil || got.ResourceVersion != written.ResourceVersion {
		t.Errorf("got %+v, %v; want version %s", got, err, written.ResourceVersion)
	}
	team.reconcile(t)
	if leaver.reconcile(t); team.answer != "http://joins http://stays" || leaver.answer != "NotFound" {
		t.Errorf("the team is %q (%v), and the one that left is %q", team.answer, team.err, leaver.answer)
	}
	if got, err := watches.Lister(kind.GVR()).List("", labels.SelectorFromSet(written.Labels)); err != nil || len(got) != 1 {
		t.Errorf("the secondaries with the new label: %v, %v", got, err)
	}
	if cached, err := lease.Get(t.Context(), "default", "stays"); err != nil || cached.ResourceVersion == written.ResourceVersion {
		t.Fatalf("the watch was not held back: %+v, %v", cached, err)
	}
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := lease.WaitFor(soon, written); !errors.Is(err, informerfactory.ErrNotSynced) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("WaitFor = %v, want it to run out of time", err)
	}

	// With no way to the new version there is an error, and never the old one.
	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Resource: kind.GVR(), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	if leaver.reconcile(t); leaver.answer != "Unavailable" || rule.Hits() == 0 {
		t.Errorf("got %q (%v) after %d faults", leaver.answer, leaver.err, rule.Hits())
	}
	rule.Remove()
	leaver.await(t, "NotFound")

	proxy.CutConnections()
	must(t, lease.WaitFor(t.Context(), written))
	if cached, err := lease.Get(t.Context(), "default", "stays"); err != nil || cached.ResourceVersion != written.ResourceVersion {
		t.Errorf("after WaitFor: %+v, %v", cached, err)
	}
}

func TestAScaleWriteShowsInACacheThatHasNotSeenItsObject(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{
			Scale: &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.size", StatusReplicasPath: ".status.size"},
		}
	})
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	resolver := newResolver(t, proxy.Config(), scoped(kind, informerfactory.Scope{Labels: labels.SelectorFromSet(red)}))
	follow(t, resolver, refTo(kind, "a")).await(t, "NotFound")
	proxy.SilenceStreams()
	meta := duck.Metadata(kind.PutYAML(t, "{metadata: {name: a, labels: {team: red}}, spec: {size: 1}}"))
	written, err := refs.Edit(t.Context(), resolver, &refs.Scale{TypeMeta: meta.TypeMeta, ObjectMeta: meta.ObjectMeta}, func(s *refs.Scale) error {
		s.Spec.Replicas = 2
		return nil
	})
	must(t, err)
	if got, err := refs.Get[addressable](t.Context(), newReferrer(resolver), refTo(kind, "a")); err != nil || got.ResourceVersion != written.ResourceVersion {
		t.Errorf("got %+v, %v; want version %s", got, err, written.ResourceVersion)
	}
	if states := resolver.Factory().States(); states[0].Objects != 0 {
		t.Errorf("the watch was not held back: %+v", states)
	}
}

func TestALeaseWaitsForWritesOnEitherSideOfItsSelector(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		v := &crd.Spec.Versions[0]
		v.Schema.OpenAPIV3Schema.Properties = map[string]apiextensionsv1.JSONSchemaProps{"team": {Type: "string"}}
		v.SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".team"}}
	})
	factory := newResolver(t, server.Config(), refs.Options{}).Factory()
	for name, scope := range map[string]informerfactory.Scope{
		"labels": {Labels: labels.SelectorFromSet(red)},
		"fields": {Fields: fields.SelectorFromSet(red)},
	} {
		lease, err := informerfactory.Acquire[metadata](t.Context(), factory, kind.GVR(), scope)
		must(t, err)
		for n := range 40 {
			team := []string{"blue", "blue", "red", "red"}[n%4]
			written := kind.Put(t, map[string]any{"metadata": map[string]any{"name": name, "labels": map[string]string{"team": team}}, "team": team, "n": n})
			// A write that no event follows must not have to wait for a bookmark, a minute away.
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			must(t, lease.WaitFor(ctx, written))
			cancel()
			got, err := lease.Get(t.Context(), "default", name)
			if isShown := err == nil && got.ResourceVersion == written.GetResourceVersion(); (team == "red" && !isShown) || (team != "red" && refs.Reason(err) != "NotFound") {
				t.Fatalf("by %s, write %d for the %s team: got %+v, %v", name, n, team, got, err)
			}
		}
	}
}

func TestAnObjectAppliedToANewKindIsReadAtOnce(t *testing.T) {
	t.Parallel()
	kind, resolver := fixture.NewKind(t, server.Config()), newResolver(t, server.Config(), refs.Options{})
	referrer := newReferrer(resolver)
	if _, err := refs.Get[metadata](t.Context(), referrer, refTo(kind, "a")); refs.Reason(err) != "KindNotServed" {
		t.Fatal(err)
	}
	kind.Install(t)
	obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	obj.SetGroupVersionKind(kind.GVK())
	_, err := refs.Apply(t.Context(), resolver.With(refs.FieldManager("me")), obj)
	must(t, err)
	_, err = refs.Get[metadata](t.Context(), referrer, refTo(kind, "a"))
	must(t, err)
}
