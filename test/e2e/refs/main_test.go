//go:build e2e

// Package refs tests refs, its adapters and the example controllers against
// kube-apiserver.
package refs

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

var (
	server *cluster.Server

	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	secrets     = corev1.SchemeGroupVersion.WithResource("secrets")
	services    = corev1.SchemeGroupVersion.WithResource("services")
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func resolverFor(t *testing.T, config *rest.Config, namespaces ...string) *refs.Resolver {
	t.Helper()
	resolver, err := refs.NewResolverForConfig(config, refs.Options{Namespaces: namespaces, SyncTimeout: fixture.Timeout})
	must(t, err)
	t.Cleanup(resolver.Close)
	return resolver
}

// put creates or replaces an object whose other members are written in YAML.
func put(t *testing.T, resource *fixture.Resource, namespace, name, members string) {
	t.Helper()
	resource.PutYAML(t, fmt.Sprintf("metadata: {namespace: %q, name: %q}\n%s", namespace, name, members))
}

// A queue holds the keys that have been enqueued and not yet taken.
type queue struct{ keys sync.Map }

func (q *queue) add(key types.NamespacedName) { q.keys.Store(key.String(), true) }

func (q *queue) take(t *testing.T, key string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if _, found := q.keys.LoadAndDelete(key); !found {
			return fmt.Errorf("%s was not enqueued", key)
		}
		return nil
	})
}

// awaitText waits until what get returns has each of the parts.
func awaitText(t *testing.T, get func() any, parts ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		got := fmt.Sprint(get())
		for _, part := range parts {
			if !strings.Contains(got, part) {
				return fmt.Errorf("got %s, want %q in it", got, part)
			}
		}
		return nil
	})
}

const deploymentSpec = `spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: sidecar, image: sidecar, args: [one]}
        - {name: web, image: web, args: [two], resources: {requests: {cpu: 100m}}}
`
