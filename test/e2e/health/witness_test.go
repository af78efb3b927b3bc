//go:build e2e

package health_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// witness records every version of the workload web from now on. When the test
// ends, it shows each that one of the ducks calls ready to kubectl rollout
// status, which must call it rolled out. So no step is missed, however brief.
func (s *stage) witness(resource schema.GroupVersionResource, ducks ...*duck.Definition) {
	workloads := s.client.Resource(resource).Namespace(s.namespace)
	before, err := workloads.List(s.Context(), metav1.ListOptions{})
	must(s.T, err)
	s.Cleanup(func() {
		if s.Failed() {
			return
		}
		var passed, held int
		for _, version := range s.history(resource, before.GetResourceVersion()) {
			var ready []string
			for _, d := range append(ducks, apis.HealthDuck) {
				if d.Examine(version).State == duck.StateReady {
					ready = append(ready, d.Name)
				}
			}
			if ready == nil {
				held++
				continue
			}
			passed++
			if says := s.rolloutStatus(resource, version); !strings.Contains(says, "successfully rolled out") && !strings.Contains(says, " complete") {
				s.Errorf("ready as %v, but kubectl says %q of generation %d with the status %v", ready, says, version.GetGeneration(), version.Object["status"])
			}
		}
		if passed == 0 || held == 0 {
			s.Errorf("%d versions were ready and %d were not; want some of each", passed, held)
		}
	})
}

// history returns the versions of web from a resourceVersion up to the current one.
func (s *stage) history(resource schema.GroupVersionResource, from string) (versions []*unstructured.Unstructured) {
	ctx, cancel := context.WithTimeout(context.Background(), fixture.Timeout)
	defer cancel()
	workloads := s.client.Resource(resource).Namespace(s.namespace)
	last, err := workloads.Get(ctx, "web", metav1.GetOptions{})
	must(s.T, err)
	changes, err := workloads.Watch(ctx, metav1.ListOptions{ResourceVersion: from})
	must(s.T, err)
	defer changes.Stop()
	for event := range changes.ResultChan() {
		version, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			break
		}
		if versions = append(versions, version); version.GetResourceVersion() == last.GetResourceVersion() {
			return versions
		}
	}
	s.Fatalf("the watch ended after %d versions, before the last", len(versions))
	return nil
}

// rolloutStatus runs kubectl against a server that holds the workload at one version.
func (s *stage) rolloutStatus(resource schema.GroupVersionResource, version *unstructured.Unstructured) string {
	upstream, err := url.Parse(server.Config().Host)
	must(s.T, err)
	discovery := httputil.NewSingleHostReverseProxy(upstream)
	discovery.Transport, err = rest.TransportFor(server.Config())
	must(s.T, err)
	frozen := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/namespaces/") {
			discovery.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case strings.HasSuffix(r.URL.Path, "/web"):
			_ = json.NewEncoder(w).Encode(version) // kubectl reports a short answer
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "apps/v1", "kind": version.GetKind() + "List", "items": []any{version}})
		}
	}))
	defer frozen.Close()
	ctx, cancel := context.WithTimeout(context.Background(), fixture.Timeout)
	defer cancel()
	out, _ := exec.CommandContext(ctx, cluster.Kubectl(s), "rollout", "status", resource.Resource+"/web", "--watch=false", "-n", s.namespace, // its text is the verdict
		"--server", frozen.URL, "--kubeconfig", os.DevNull, "--cache-dir", filepath.Dir(s.kubeconfig)).CombinedOutput()
	return strings.TrimSpace(string(out))
}
