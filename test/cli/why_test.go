package cli_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
	"github.com/duckwatch/duckwatch/why"
)

func ownedBy(owner *unstructured.Unstructured) string {
	return fmt.Sprintf(`ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]`, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func TestWhyOnACluster(t *testing.T) {
	server, _ := newPond(t)
	install := func(kind string, opts ...fixture.Option) *fixture.Kind {
		return fixture.Install(t, server.Config(), append(opts, fixture.Group("test.example"), fixture.Names(kind, strings.ToLower(kind)+"s"), fixture.StatusSubresource())...)
	}
	fleets, apps, parts, vaults := install("Fleet", fixture.ClusterScoped()), install("App"), install("Part"), install("Vault")
	fleet := fleets.PutYAML(t, `{metadata: {name: all}, `+progressing+`}`)
	app := apps.PutYAML(t, `{metadata: {name: shop, `+ownedBy(fleet)+`}, `+progressing+`}`)
	parts.PutYAML(t, `{metadata: {name: fine, `+ownedBy(app)+`}, `+healthy+`}`)
	vaults.PutYAML(t, `{metadata: {name: private, `+ownedBy(app)+`}, `+failed+`}`)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	expect := func(line string, status int, parts ...string) {
		t.Helper()
		got := command.Run(t, kubeconfig, line)
		for _, part := range parts {
			if got.Status != status || !strings.Contains(got.Stdout, part) {
				t.Errorf("%s: got %+v, want status %d and %q", line, got, status, part)
			}
		}
	}

	expect("why fleet all", 1, "└─ App/shop in default  progressing", "healthy: 1 Part", "\nCause: Vault/private in default is failed: Stuck")
	expect("why app/shop", 1, "note: it is owned by Fleet/all", "\nCause: Vault/private is failed")
	expect("why part/fine", 0, "\nPart/fine is healthy\n")
	fleets.Delete(t, "", "all")
	expect("why app/shop", 1, "note: its owner Fleet/all is missing: it does not exist")

	refusal := proxy.Add(faultproxy.Rule{Resource: vaults.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	expect("why app/shop", 1, "\nNot read: vaults.test.example: ", "\nCause: App/shop is progressing")
	refusal.Remove()

	t.Run("on behalf of someone with fewer rights", func(t *testing.T) {
		client, err := watchproxy.NewClient(proxy.Config())
		must(t, err)
		finder, err := kinds.NewFinder(server.Config(), apis.HealthDuck)
		must(t, err)
		survey, err := finder.Survey(t.Context(), 0)
		must(t, err)
		walker := why.OnCluster(client, survey, why.Options{MayList: func(_ context.Context, resource schema.GroupResource, namespace string) error {
			if resource.Resource == "apps" && namespace == "default" {
				return nil
			}
			return apierrors.NewForbidden(resource, "", errors.New("not yours"))
		}})
		proxy.ResetRequests()
		tree, err := walker.Walk(t.Context(), why.Ref{Group: "test.example", Kind: "App", Namespace: "default", Name: "shop"})
		must(t, err)
		if root := tree.Root; len(root.Owns)+len(root.Folded) > 0 || !strings.Contains(fmt.Sprint(root.Notes), "Fleet/all cannot be read") {
			t.Errorf("it shows %+v", root)
		}
		if len(tree.Unreadable) != 1 || fmt.Sprint(tree.Unreadable[0].Resources) != "[parts.test.example vaults.test.example]" {
			t.Errorf("unreadable: %+v", tree.Unreadable)
		}
		for _, name := range []string{"private", "absent"} {
			if _, err := walker.Walk(t.Context(), why.Ref{Group: "test.example", Kind: "Vault", Namespace: "default", Name: name}); !apierrors.IsForbidden(err) {
				t.Errorf("the vault %s gave %v", name, err)
			}
		}
		for _, request := range proxy.Requests() {
			if request.Resource != apps.GVR() || request.Namespace != "default" {
				t.Errorf("it sent %v", request)
			}
		}
	})
}

func TestWhyThroughReferences(t *testing.T) {
	server, _ := newPond(t)
	install := func(kind string) *fixture.Kind {
		return fixture.Install(t, server.Config(), fixture.Group("test.example"), fixture.Names(kind, strings.ToLower(kind)+"s"), fixture.StatusSubresource())
	}
	apps, stores := install("App"), install("Store")
	app := func(name, spec string) string {
		return `{apiVersion: test.example/v1, kind: App, metadata: {name: ` + name + `}, spec: ` + spec
	}
	const vague = `, status: {conditions: [{type: Ready, status: "False", reason: Failed}]}}`
	stores.PutYAML(t, `{metadata: {namespace: far, name: s}, `+failed+`}`)
	apps.PutYAML(t, app("a", `{storeRef: {name: s, namespace: far}}`)+vague)
	apps.PutYAML(t, app("b", `{dependsOn: [{name: a}]}`)+vague)
	apps.PutYAML(t, app("lacking", `{storeRef: {name: gone, namespace: far}}`)+vague)
	apps.PutYAML(t, app("early", `{ref: {apiVersion: else.example/v1, kind: Thing, name: t}}`)+vague)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	expect := func(t *testing.T, line string, status int, parts ...string) {
		t.Helper()
		got := command.Run(t, kubeconfig, line)
		for _, part := range parts {
			if got.Status != status || !strings.Contains(got.Stdout+got.Stderr, part) {
				t.Errorf("%s: got %+v, want status %d and %q", line, got, status, part)
			}
		}
	}
	with := func(t *testing.T, rule faultproxy.Rule) {
		active := proxy.Add(rule)
		t.Cleanup(func() {
			if active.Remove(); active.Hits() == 0 {
				t.Error("the fault did not fire")
			}
		})
	}

	expect(t, "why app/b", 1, "spec.dependsOn[0] → App/a", "\nCause: Store/s in far is failed")
	expect(t, "why app/lacking", 1, "\nCause: Store/gone in far is missing")
	expect(t, "why app/early", 1, "\nCause: Thing/t is missing: the server has no kind Thing.else.example")
	expect(t, "why -n default", 1, "Problems: 3\n\nCause: Store/s in far is failed", "Affects App/a, App/b\n")
	expect(t, "why -A", 1, "Affects App/a in default, App/b in default, Store/s in far\n")
	expect(t, "why -n empty", 0, "No problem found\n")

	t.Run("a manifest's objects are looked up", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "release.yaml")
		must(t, os.WriteFile(file, []byte(app("b", "{}, status: {replicas: 0}}\n---\n")+app("unapplied", "{}}")), 0o600))
		expect(t, "why -f "+file, 1, "Problems: 2", "Cause: Store/s in far is failed", "Cause: App/unapplied is missing")
		expect(t, "why -f "+file+" app/b", 1, "└─ spec.dependsOn[0] → App/a")
	})

	for name, fault := range map[string]faultproxy.Fault{
		"a refusal": faultproxy.Status(http.StatusForbidden), "an outage": faultproxy.Status(http.StatusServiceUnavailable), "a gateway's 404": faultproxy.NoRoute(),
	} {
		t.Run(name+" is no absence", func(t *testing.T) {
			with(t, faultproxy.Rule{Resource: stores.GVR(), Fault: fault})
			expect(t, "why app/lacking", 1, "\nCause: App/lacking is")
		})
	}
	t.Run("nor is an outage an all-clear", func(t *testing.T) {
		with(t, faultproxy.Rule{Resource: stores.GVR(), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
		expect(t, "why -n far", 2, "Not read: stores.test.example")
	})
	t.Run("nor is a refusal of something in a manifest", func(t *testing.T) {
		apps.PutYAML(t, `{metadata: {name: fine}, `+healthy+`}`)
		file := filepath.Join(t.TempDir(), "release.yaml")
		must(t, os.WriteFile(file, []byte(app("fine", "{}}\n---\n")+`{apiVersion: test.example/v1, kind: Store, metadata: {namespace: far, name: s}}`), 0o600))
		with(t, faultproxy.Rule{Resource: stores.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
		expect(t, "why -f "+file, 2, "there may be a problem in what was not read")
	})
	t.Run("nor a dump's folder whose namespaces are not entered", func(t *testing.T) {
		dump := t.TempDir()
		must(t, os.Mkdir(filepath.Join(dump, "shop"), 0o700))
		must(t, os.WriteFile(filepath.Join(dump, "nodes.json"), []byte(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`), 0o600))
		must(t, os.WriteFile(filepath.Join(dump, "shop", "apps.yaml"), []byte(app("a, namespace: shop", "{}")+vague), 0o600))
		expect(t, "why -A -f "+dump, 1, "Cause: App/a in shop")
		expect(t, "why -n sohp -f "+dump, 2, "the input holds no object in namespace sohp")
	})
	t.Run("the right to get is enough", func(t *testing.T) {
		with(t, faultproxy.Rule{Verbs: faultproxy.List, Resource: stores.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
		expect(t, "why app/a", 1, "\nCause: Store/s in far is failed")
		expect(t, "why app/lacking", 1, "\nCause: Store/gone in far is missing")
	})
	t.Run("a cold watch cache is passed by", func(t *testing.T) {
		with(t, faultproxy.Rule{Verbs: faultproxy.List, Resource: apps.GVR(), Times: 1, Fault: faultproxy.Answer(apierrors.NewTooManyRequests("storage is (re)initializing", 1))})
		expect(t, "why app/a", 1, "\nCause: Store/s in far is failed")
	})
	t.Run("many targets take few requests", func(t *testing.T) {
		var entries []string
		for i := range 100 {
			entries = append(entries, fmt.Sprintf("{kind: Store, namespace: wide, name: s%d}", i))
		}
		apps.PutYAML(t, app("wide", `{refs: [`+strings.Join(entries, ",")+`]}`)+vague)
		proxy.ResetRequests()
		expect(t, "why app/wide", 1, "\nCause: Store/s0 in wide is missing")
		if requests := proxy.RequestsFor(faultproxy.Any, stores.GVR()); len(requests) > 6 {
			t.Errorf("it sent %v", requests)
		}
	})
}
