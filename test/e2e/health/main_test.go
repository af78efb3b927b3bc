//go:build e2e

// Package health_test judges built-in kinds while their real controllers run.
package health_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var server *cluster.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background(), cluster.Options{Controllers: true}); err != nil {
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

// A stage is one test's namespace.
type stage struct {
	*testing.T
	namespace, kubeconfig string
	client                *watchproxy.Client
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	client, err := watchproxy.NewClient(server.Config())
	must(t, err)
	s := &stage{T: t, namespace: server.Namespace(t), kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), client: client}
	must(t, server.WriteKubeconfig(s.kubeconfig))
	return s
}

// kubectl runs a command line, split at spaces, with input as its stdin.
func (s *stage) kubectl(line, input string) {
	s.Helper()
	cmd := exec.Command(cluster.Kubectl(s), append(strings.Fields(line), "--kubeconfig", s.kubeconfig, "--cache-dir", filepath.Dir(s.kubeconfig), "-n", s.namespace)...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("kubectl %s: %v\n%s", line, err, out)
	}
}

func (s *stage) apply(manifest string) {
	s.Helper()
	s.kubectl("apply --validate=false -f -", "---\n"+manifest) // or kubectl takes a brace for JSON
}

// await waits until an object's "health reason: message" starts with want.
func (s *stage) await(resource schema.GroupVersionResource, name, want string) {
	s.Helper()
	fixture.Eventually(s, func() error {
		obj, err := s.client.Resource(resource).Namespace(s.namespace).Get(s.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got := summary(apis.HealthDuck.Examine(obj).Judgement); !strings.HasPrefix(got, want) {
			return fmt.Errorf("%s %s is %q, want %q", resource.Resource, name, got, want)
		}
		return nil
	})
}

func summary(j duck.Judgement) string { return fmt.Sprintf("%s %s: %s", j.Health, j.Reason, j.Message) }

func podSpec(image, restartPolicy string) string {
	return fmt.Sprintf(`{restartPolicy: %s, containers: [{name: main, image: %q}]}`, restartPolicy, image)
}

// workload returns the manifest of one that is called web. spec has more members of its spec.
func workload(kind, image, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {
		selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: %s}, %s}}`, kind, podSpec(image, "Always"), spec)
}
