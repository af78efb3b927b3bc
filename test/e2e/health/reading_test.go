//go:build e2e

package health_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var secrets = corev1.SchemeGroupVersion.WithResource("secrets")

func TestALabelLeavesNothingOut(t *testing.T) {
	s := newStage(t)
	s.apply(workload("Deployment", "app", ""))
	s.apply(workload("StatefulSet", cluster.ImageMissing, ""))
	s.apply(workload("DaemonSet", cluster.ImageUnready, ""))
	s.kubectl("label deploy,sts,ds web release=shop", "")
	s.await(deployments, "web", "healthy")
	s.await(statefulSets, "web", "progressing Unavailable")
	s.await(daemonSets, "web", "progressing Unavailable")
	command.Run(t, s.kubeconfig, "get health -l release=shop -o jsonpath={.items[*].kind}/{.items[*].status.health} -n "+s.namespace).
		Expect(t, 0, "DaemonSet Deployment StatefulSet/progressing healthy progressing")
}

func TestEachKindIsReadInItsCheapestForm(t *testing.T) {
	s := newStage(t)
	s.apply(workload("Deployment", "app", ""))
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: hunter2}}`)
	s.await(deployments, "web", "healthy")
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	client, err := watchproxy.NewClient(proxy.Config())
	must(t, err)
	factory := informerfactory.New(client, informerfactory.Options{})
	t.Cleanup(factory.Close)
	kubeconfig := proxy.Kubeconfig(t)
	service := servetest.Start(t, kubeconfig, "-n", s.namespace)

	for _, resource := range []schema.GroupVersionResource{deployments, pods, secrets} {
		lease, err := informerfactory.Acquire[*apis.Checkup](t.Context(), factory, resource, informerfactory.Scope{Namespaces: []string{s.namespace}})
		must(t, err)
		t.Cleanup(lease.Release)
		whole, err := s.client.Resource(resource).Namespace(s.namespace).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		want := duck.Convert(apis.HealthDuck, &whole.Items[0])
		want.SetManagedFields(nil)
		got, err := lease.Get(t.Context(), s.namespace, want.GetName())
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" || got.Status.Health != duck.Healthy {
			t.Errorf("%s is %s (-from the whole object +cached):\n%s", resource.Resource, got.Status.Health, diff)
		}
	}
	for _, line := range []string{"get health deploy,secrets", "get health secret/web", "explain health secret/web"} {
		if got := command.Run(t, kubeconfig, line+" -o json -n "+s.namespace); got.Status != 0 || !strings.Contains(got.Stdout, `"nothing-to-report"`) || strings.Contains(got.Stdout, "hunter2") {
			t.Errorf("%s: %+v", line, got)
		}
	}
	service.Await(t, 200, "/ducks/health?as=rows&resource=deployments", `"state":"ready"`, `"health":"healthy"`, `"rule":"Deployment"`)

	for resource, want := range map[schema.GroupVersionResource]string{deployments: "protobuf", pods: "protobuf", secrets: "as=PartialObjectMetadata"} {
		requests := proxy.RequestsFor(faultproxy.Any, resource)
		if len(requests) == 0 {
			t.Errorf("%s were not read", resource.Resource)
		}
		for _, r := range requests {
			if !strings.Contains(r.Accept, want) {
				t.Errorf("%s accepts %q, want %s", r, r.Accept, want)
			}
		}
	}
}

func TestCustomKindsAreJudgedAlikeEverywhere(t *testing.T) {
	s := newStage(t)
	ruled := fixture.Install(t, server.Config(), fixture.StatusSubresource())
	silent := fixture.Install(t, server.Config(), fixture.StatusSubresource())
	mere := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object"}
	})
	ruled.PutYAML(t, `{metadata: {namespace: `+s.namespace+`, name: a}, spec: {want: 200}, status: {code: 200}}`)
	silent.PutYAML(t, `{metadata: {namespace: `+s.namespace+`, name: a}}`)
	mere.PutYAML(t, `{metadata: {namespace: `+s.namespace+`, name: a}}`)
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(rules, fmt.Appendf(nil, `[{apiVersion: %s, kind: Widget, current: status.code == spec.want}]`, ruled.GVR().GroupVersion()), 0o600))
	flags := " --health-rules " + rules + " -n " + s.namespace

	for kind, want := range map[*fixture.Kind]string{ruled: "healthy", silent: "unknown", mere: "healthy"} {
		name := kind.GVR().GroupResource().String()
		command.Run(t, s.kubeconfig, "get health "+name+" -o jsonpath={..status.health}"+flags).Expect(t, 0, want)
		command.Run(t, s.kubeconfig, "explain health "+name+"/a -o jsonpath={..health}"+flags).Expect(t, 0, want)
		if got := command.Run(t, s.kubeconfig, "wait health "+name+"/a --timeout 0"+flags); (got.Status == 0) != (want == "healthy") {
			t.Errorf("wait for what is %s: %+v", want, got)
		}
	}
	servetest.Start(t, s.kubeconfig, strings.Fields(flags)...).Await(t, 200, "/ducks/health?as=rows&resource="+ruled.GVR().GroupResource().String(), `"health":"healthy"`, ":current")
}
