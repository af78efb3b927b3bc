//go:build e2e

package cli_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// The scheduler and the controllers write every status and Event here, but for a Pod's containers.
func TestWhyOnRealIncidents(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := cluster.Start(t.Context(), cluster.Options{Controllers: true, Scheduler: true})
	check(err)
	t.Cleanup(func() { check(server.Stop()) })
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	kubeconfig := proxy.Kubeconfig(t)
	core := func(resource string) *fixture.Resource {
		return fixture.For(t, server.Config(), corev1.SchemeGroupVersion.WithResource(resource))
	}
	deploy := func(name, container, spec string) {
		fixture.For(t, server.Config(), appsv1.SchemeGroupVersion.WithResource("deployments")).PutYAML(t, fmt.Sprintf(
			`{metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, %s}], %s}}}}`, name, container, spec))
	}
	claim := func(name, spec string) string {
		core("persistentvolumeclaims").PutYAML(t, `{metadata: {name: `+name+`}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, `+spec+`}}`)
		return `volumes: [{name: v, persistentVolumeClaim: {claimName: ` + name + `}}]`
	}
	await := func(line string, status int, parts ...string) {
		t.Helper()
		eventually(t, kubeconfig, line, func(got command.Result) bool {
			for _, part := range parts {
				if !strings.Contains(got.Stdout, part) {
					return false
				}
			}
			return got.Status == status
		})
	}

	deploy("db", "image: db", claim("db", "storageClassName: fast"))
	deploy("huge", "image: huge, resources: {requests: {cpu: 1000}}", claim("huge", ""))
	deploy("kept", "image: kept", claim("kept", ""))
	deploy("held", "image: "+cluster.ImageHeld, "volumes: [{name: v, secret: {secretName: keys}}]")
	deploy("web", "image: "+cluster.ImageCrashing, "")
	claim("spare", "")
	core("services").PutYAML(t, `{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
	fixture.For(t, server.Config(), networkingv1.SchemeGroupVersion.WithResource("ingresses")).
		PutYAML(t, `{metadata: {name: shop}, spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}`)
	doomed := server.Namespace(t)
	core("configmaps").PutYAML(t, `{metadata: {namespace: `+doomed+`, name: last, finalizers: [example.com/backup]}}`)
	check(server.Client().CoreV1().Namespaces().Delete(t.Context(), doomed, metav1.DeleteOptions{}))

	await("why deploy/db", 1, "Warning FailedScheduling", "Cause: StorageClass/fast is missing")
	await("why deploy/huge", 1, "Cause: Pod/huge-", "Insufficient cpu")
	await("why deploy/held", 1, "Cause: Secret/keys is missing")
	await("why ingress/shop", 1, "Cause: Pod/web-", "CrashLoopBackOff")
	await("why deploy/kept", 0, "Deployment/kept is healthy")
	await("why -n default", 1, "Problems: 4.", "Affects Deployment/web, Ingress/shop, Service/web")
	core("persistentvolumeclaims").Delete(t, "default", "kept")
	await("why pvc/kept", 1, "Cause: Pod/kept-", "holds up the deletion")
	await("why namespace/"+doomed, 1, "Cause: ConfigMap/last", "is terminating", "example.com/backup")

	secrets := proxy.RequestsFor(faultproxy.Any, corev1.SchemeGroupVersion.WithResource("secrets"))
	if len(secrets) == 0 {
		t.Error("no Secret was looked for")
	}
	for _, request := range secrets {
		if !strings.Contains(request.Accept, "as=PartialObjectMetadata") {
			t.Errorf("it asked for more than metadata: %v", request)
		}
	}

	proxy.ResetRequests()
	await("why deploy/web", 1, "CrashLoopBackOff")
	if lists := proxy.RequestsFor(faultproxy.List, corev1.SchemeGroupVersion.WithResource("")); len(lists) > 6 {
		t.Errorf("a Deployment took %v", lists)
	}

	account := server.ServiceAccount(t)
	account.Grant(t, "default", cluster.Rule(appsv1.SchemeGroupVersion.WithResource("*"), "list"), cluster.Rule(corev1.SchemeGroupVersion.WithResource("pods"), "list"))
	kubeconfig = account.Kubeconfig(t)
	await("why deploy/held", 1, "cannot check Node/node-1, Secret/keys: access is forbidden", "Cause: Pod/held-")
}
