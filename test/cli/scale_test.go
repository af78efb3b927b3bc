package cli_test

import (
	"net/http"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/duckwatch/duckwatch/test/internal/command"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestScalableTakesReplicasFromTheScaleSubresource(t *testing.T) {
	t.Parallel()
	server, kubeconfig := newPond(t)
	pools := fixture.Install(t, server.Config(), fixture.Group("test.example"), fixture.Names("Pool", "pools"), func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{
			Scale: &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.instances", StatusReplicasPath: ".status.running"},
		}
	})
	pools.PutYAML(t, `{metadata: {name: a}, spec: {instances: 3}, status: {running: 2}}`)
	pools.PutYAML(t, `{metadata: {name: uncounted}}`)
	const counts = "jsonpath={.items[*].metadata.name}:{.items[*].spec.replicas}/{.items[*].status.replicas}"
	for _, line := range []string{"get scalable -o " + counts, "get scalable pools/a pools/uncounted -o " + counts} {
		command.Run(t, kubeconfig, line).Expect(t, 0, "a uncounted:3/2")
	}

	watch := start(t, kubeconfig, "watch scalable")
	watch.Await("not-ready")
	pools.PutYAML(t, `{metadata: {name: a}, spec: {instances: 41}, status: {running: 41}}`)
	watch.Await("41")
	command.Run(t, kubeconfig, "wait scalable pools/a").Expect(t, 0, "pool.test.example/a is ready\n")

	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	refusal := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Get, Resource: pools.GVR(), Fault: faultproxy.Status(http.StatusForbidden)})
	command.Run(t, proxy.Kubeconfig(t), "get scalable pools --not-ready -o name").Expect(t, 0, "pool.test.example/a\npool.test.example/uncounted\n")
	if refusal.Remove(); refusal.Hits() != 2 {
		t.Errorf("the scale was refused %d times", refusal.Hits())
	}
	proxy.Add(faultproxy.Rule{Verbs: faultproxy.Get, Resource: pools.GVR(), Fault: faultproxy.Status(http.StatusServiceUnavailable)})
	command.Run(t, proxy.Kubeconfig(t), "get scalable").Expect(t, 2, "", "get the scale of")
}
