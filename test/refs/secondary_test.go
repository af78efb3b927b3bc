package refs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func ownedBy(owner *fixture.Kind, name string, controller bool) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: u, controller: %t}]",
		owner.GVK().GroupVersion(), owner.GVK().Kind, name, controller)
}

func TestSecondariesEnqueueTheirOwners(t *testing.T) {
	t.Parallel()
	owners, widgets := fixture.Install(t, server.Config()), fixture.Install(t, server.Config())
	planets := fixture.Install(t, server.Config(), fixture.Names("Planet", "planets"), fixture.ClusterScoped())
	widgets.PutYAML(t, "metadata: {name: w, "+ownedBy(owners, "first", true)+"}")
	resolver, queue := newResolver(t, server.Config(), refs.Options{Namespaces: []string{"default"}}), &journal{}
	anyVersion := planets.GVR().GroupResource().WithVersion("")
	watches, err := refs.WatchSecondaries(t.Context(), resolver, refs.Secondaries[addressable]{
		Resources: []schema.GroupVersionResource{widgets.GVR(), anyVersion, widgets.GVR()},
		OwnerKind: owners.GVK().GroupKind(), OwnerAnnotation: "owner", Enqueue: queue.enqueue,
		OwnerFunc: func(obj addressable) (keys []types.NamespacedName) {
			if name := obj.Labels["owner"]; name != "" {
				keys = append(keys, types.NamespacedName{Namespace: "labelled", Name: name})
			}
			return keys
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	queue.expect(t, "default/first")
	awaitInformers(t, resolver, "planets/", "widgets/default")

	widgets.PutYAML(t, "metadata: {name: w, "+ownedBy(owners, "second", true)+"}")
	queue.expect(t, "default/first", "default/second")
	widgets.PutYAML(t, "status: malformed\nmetadata: {name: w, "+ownedBy(owners, "second", true)+"}")
	queue.expect(t, "default/second")
	widgets.PutYAML(t, "metadata: {name: not-controlled, "+ownedBy(owners, "x", false)+"}")
	widgets.PutYAML(t, "metadata: {name: same-kind-of-another-group, "+ownedBy(widgets, "x", true)+"}")
	widgets.PutYAML(t, "metadata: {name: garbled, annotations: {owner: a/b/c}}")
	widgets.PutYAML(t, "metadata: {name: bare, annotations: {owner: third}}")
	widgets.Delete(t, "", "w")
	queue.expect(t, "default/second", "default/third")

	planets.PutYAML(t, "metadata: {name: p, annotations: {owner: team/fourth}}")
	queue.expect(t, "team/fourth")
	planets.PutYAML(t, "metadata: {name: p, labels: {owner: fifth}}")
	queue.expect(t, "team/fourth", "labelled/fifth")
	if p, err := watches.Lister(anyVersion).Get(t.Context(), "", "p"); err != nil || p.Labels["owner"] != "fifth" {
		t.Errorf("the lister gave %v, %v", p, err)
	}
	if lister := watches.Lister(owners.GVR()); lister != nil {
		t.Errorf("got a lister for a resource that is not watched: %v", lister)
	}
	watches.Release()
	awaitInformers(t, resolver)
}

func TestAClusterScopedOwnerIsEnqueuedWithoutANamespace(t *testing.T) {
	t.Parallel()
	owners, widgets := fixture.Install(t, server.Config(), fixture.ClusterScoped()), fixture.Install(t, server.Config())
	widgets.PutYAML(t, "metadata: {name: w, "+ownedBy(owners, "owner", true)+"}")
	resolver, queue := newResolver(t, server.Config(), refs.Options{}), &journal{}
	watches, err := refs.WatchSecondaries(t.Context(), resolver, refs.Secondaries[metadata]{
		Resources: []schema.GroupVersionResource{widgets.GVR()}, OwnerKind: owners.GVK().GroupKind(), Enqueue: queue.enqueue,
	})
	if err != nil {
		t.Fatal(err)
	}
	queue.expect(t, "/owner")
	resolver.Close()
	if _, err := watches.Lister(widgets.GVR()).List("", nil); !errors.Is(err, informerfactory.ErrStopped) {
		t.Errorf("after Close, got %v", err)
	}
}

func TestASecondaryWithoutAVersionMovesToOneThatIsServed(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config(), fixture.AlsoServing("v1beta1"))
	anyVersion, older := kind.GVR().GroupResource().WithVersion(""), kind.GVR().GroupResource().WithVersion("v1beta1")
	kind.PutYAML(t, "metadata: {name: gone, annotations: {owner: a/first}}")
	resolver, queue := newResolver(t, proxy.Config(), refs.Options{}), &journal{}
	watches, err := refs.WatchSecondaries(t.Context(), resolver, refs.Secondaries[metadata]{
		Resources: []schema.GroupVersionResource{anyVersion}, OwnerAnnotation: "owner", Enqueue: queue.enqueue,
	})
	must(t, err)
	lister := watches.Lister(anyVersion)
	queue.expect(t, "a/first")

	// Neither version's watch sees the deletion.
	proxy.Add(faultproxy.Rule{Resource: kind.GVR(), Fault: faultproxy.NoRoute()})
	proxy.CutConnections()
	kind.Delete(t, "", "gone")
	kind.SetServed(t, false)
	queue.expect(t, "a/first")
	fixture.For(t, server.Config(), older).PutYAML(t, "metadata: {name: new, annotations: {owner: a/second}}")
	queue.expect(t, "a/second")
	if got, err := lister.List("", nil); err != nil || len(got) != 1 || got[0].Name != "new" {
		t.Errorf("listed %v, %v", got, err)
	}
	watches.Release()
	awaitInformers(t, resolver)
}

func TestOneErrorNamesEverySecondaryThatDidNotSync(t *testing.T) {
	t.Parallel()
	proxy, queue := faultproxy.New(t, server.Config(), faultproxy.Options{}), &journal{}
	good, silent, forbidden := fixture.Install(t, server.Config()), fixture.Install(t, server.Config()), fixture.Install(t, server.Config())
	missing := fixture.NewKind(t, server.Config())
	good.PutYAML(t, "metadata: {name: w, annotations: {owner: a/b}}")
	proxy.Add(faultproxy.Rule{Resource: silent.GVR(), Fault: faultproxy.Hang()})
	proxy.Add(faultproxy.Rule{Resource: forbidden.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	resolver := newResolver(t, proxy.Config(), refs.Options{})
	start := func(ctx context.Context, kinds ...*fixture.Kind) error {
		s := refs.Secondaries[addressable]{OwnerAnnotation: "owner", Enqueue: queue.enqueue}
		for _, kind := range kinds {
			s.Resources = append(s.Resources, kind.GVR())
		}
		_, err := refs.WatchSecondaries(ctx, resolver, s)
		return err
	}
	wantLine := func(err error, kind *fixture.Kind, why string) {
		t.Helper()
		for line := range strings.Lines(fmt.Sprint(err)) {
			if strings.Contains(line, kind.GVR().Group) && strings.Contains(line, why) {
				return
			}
		}
		t.Errorf("no line says %q of %s in:\n%v", why, kind.GVR().Group, err)
	}

	err := start(t.Context(), forbidden, good, missing)
	wantLine(err, forbidden, "grant list and watch")
	wantLine(err, missing, "not served")
	if strings.Contains(fmt.Sprint(err), good.GVR().Group) {
		t.Errorf("it blames a resource that synced: %v", err)
	}
	awaitInformers(t, resolver)
	queue.expect(t)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() { failed <- start(ctx, silent) }()
	awaitInformers(t, resolver, "widgets/")
	cancel()
	wantLine(<-failed, silent, "waiting for the first list")
}
