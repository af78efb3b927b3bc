package cli_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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
