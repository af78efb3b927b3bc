package ducktest_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/ducktest"
)

type Pausable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec PausableSpec `json:"spec"`
}

type PausableSpec struct {
	Paused bool `json:"paused"`
}

func TestPausable(t *testing.T) {
	ducktest.Run(t, []ducktest.Case[*Pausable]{
		{Name: "paused", YAML: `spec: {paused: true}`, Want: &Pausable{Spec: PausableSpec{Paused: true}}},
		{Name: "no spec", YAML: `kind: ConfigMap`, Want: &Pausable{}},
		{Name: "a word", YAML: `spec: {paused: maybe}`, WantPaths: []string{"spec.paused"}},
	})
}

func TestPausedDeployment(t *testing.T) {
	factory := ducktest.NewFactory(t, `
		apiVersion: apps/v1
		kind: Deployment
		metadata: {name: web, namespace: shop}
		spec: {paused: true}`)
	deployments := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	lease, err := informerfactory.Acquire[*Pausable](t.Context(), factory, deployments, informerfactory.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	if web, err := lease.Get(t.Context(), "shop", "web"); err != nil || !web.Spec.Paused {
		t.Errorf("Get = %+v, %v; want it paused", web, err)
	}
}

// The helpers need a *testing.T, so they belong in a test function such as this one.
func ExampleRun() {
	_ = func(t *testing.T) {
		ducktest.Run(t, []ducktest.Case[*Pausable]{
			{Name: "paused", YAML: `spec: {paused: true}`, Want: &Pausable{Spec: PausableSpec{Paused: true}}},
			{Name: "a word", YAML: `spec: {paused: maybe}`, WantPaths: []string{"spec.paused"}},
		})
	}
}
