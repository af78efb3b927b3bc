//go:build e2e

package cluster_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestAPodGetsItsVolumeANodeAndAnEndpoint(t *testing.T) {
	server, err := cluster.Start(t.Context(), cluster.Options{Controllers: true, Scheduler: true})
	must(t, err)
	t.Cleanup(func() { must(t, server.Stop()) })
	put := func(resource, text string) {
		fixture.For(t, server.Config(), corev1.SchemeGroupVersion.WithResource(resource)).PutYAML(t, text)
	}
	put("persistentvolumeclaims", `{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	put("pods", `{metadata: {name: a, labels: {app: a}}, spec: {containers: [{name: c, image: i}], volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}`)
	put("services", `{metadata: {name: a}, spec: {selector: {app: a}, ports: [{port: 80}]}}`)
	fixture.Eventually(t, func() error {
		list, err := server.Client().DiscoveryV1().EndpointSlices("default").List(t.Context(), metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=a"})
		if err == nil && (len(list.Items) == 0 || len(list.Items[0].Endpoints) == 0 || !*list.Items[0].Endpoints[0].Conditions.Ready) {
			return fmt.Errorf("no endpoint is ready: %v", list.Items)
		}
		return err
	})
}
