package ducktest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kduckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestAWrongCaseFailsAndSaysWhy(t *testing.T) {
	type scalable = Case[*apis.Scalable]
	two := &apis.Scalable{Spec: apis.ScalableSpec{Replicas: new(int32(2))}}
	const everyRoute = "dynamic list, dynamic watch, direct list, direct watch: "
	for want, c := range map[string]scalable{
		"duck (-want +got)":                   {YAML: `spec: {replicas: 3}`, Want: two},
		"spec.replicas: expected an integer":  {YAML: `spec: {replicas: two}`, Want: two},
		everyRoute + "the object fits":        {YAML: `spec: {replicas: 2}`, WantPaths: []string{"spec.replicas"}},
		"paths (-want +got)":                  {YAML: `spec: 2`, WantPaths: []string{"spec.replicas"}},
		"the verdict is pending, want confor": {YAML: `spec: {}`, Verdict: duck.Conforms},
		"the state is malformed, want ready":  {YAML: `spec: 2`, State: duck.StateReady},
		`"other"`:                             {YAML: `metadata: {name: other}`, Want: &apis.Scalable{ObjectMeta: metav1.ObjectMeta{Name: "mine"}}},
		"Labels":                              {YAML: `{}`, Want: &apis.Scalable{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}}},
		"wants nothing":                       {YAML: `spec: {}`},
		"both Want and WantPaths":             {Want: two, WantPaths: []string{"spec"}},
		"YAML: yaml: line":                    {YAML: "a: b\nc: d: e", Want: two},
		"one object":                          {YAML: "a: b\n---\nc: d", Want: two},
	} {
		t.Run(want, func(t *testing.T) {
			if got := strings.Join(c.failures(t.Context(), apis.ScalableDuck, nil), "\n"); !strings.Contains(got, want) {
				t.Errorf("the failures are %q, want %q among them", got, want)
			}
		})
	}
}

// A recorder is a test whose errors are only noted.
type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestCRDHolds(t *testing.T) {
	crd := func(status string) string {
		return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: w.example.com},
			spec: {versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {status: ` + status + `}}}}]}}`
	}
	const prefix = "w.example.com v1 does not hold addressable: "
	for name, test := range map[string]struct {
		yaml string
		want []string
	}{
		"declared": {crd(`{type: object, properties: {address: {type: object, properties: {url: {type: string}}}}}`), nil},
		"pruned":   {crd(`{type: object}`), []string{prefix + "would be pruned\nstatus.address.url: would be pruned: expected a URL, found no such field"}},
		"open": {crd(`{type: object, x-kubernetes-preserve-unknown-fields: true}`),
			[]string{prefix + "cannot tell\nstatus.address.url: cannot tell: expected a URL, found preserved unknown fields"}},
		"no CRD": {`kind: Pod`, []string{"the YAML holds no CustomResourceDefinition"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &recorder{TB: t}
			CRDHolds(r, apis.AddressableDuck, test.yaml)
			if diff := cmp.Diff(test.want, r.errors); diff != "" {
				t.Errorf("errors (-want +got):\n%s", diff)
			}
		})
	}
}

func exampleResource(plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: plural}
}

func TestFixturesAreFoundByTheirPlural(t *testing.T) {
	factory := NewFactory(t, `
		{apiVersion: example.com/v1, kind: Gateway, metadata: {name: a}}
		---
		{apiVersion: example.com/v1, kind: Policy, metadata: {name: a}}
		---
		{apiVersion: example.com/v1, kind: Mesh, metadata: {name: a}}
		---
		{apiVersion: example.com/v1, kind: Goose, metadata: {name: a}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: geese.example.com}, spec: {names: {kind: Goose}}}`)
	for plural, want := range map[string]int{"gateways": 1, "policies": 1, "meshes": 1, "geese": 1, "absentees": 0} {
		lease, err := informerfactory.Acquire[*apis.Conditions](t.Context(), factory, exampleResource(plural), informerfactory.Scope{})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := lease.List("", nil); err != nil || len(got) != want {
			t.Errorf("%s: %d objects, %v; want %d", plural, len(got), err, want)
		}
	}
}

func TestEveryWriteReachesALeaseThroughItsSelector(t *testing.T) {
	factory, widgets := NewFactory(t), exampleResource("widgets")
	scope := informerfactory.Scope{Labels: labels.SelectorFromSet(labels.Set{"shown": "yes"})}
	lease, err := informerfactory.Acquire[*apis.Conditions](t.Context(), factory, widgets, scope)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	seen := map[string]int{}
	_, err = lease.Subscribe(func(e informerfactory.Event[*apis.Conditions]) {
		mu.Lock()
		defer mu.Unlock()
		seen[string(e.Type)]++
	})
	check := func(_ *unstructured.Unstructured, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(nil, err)

	client := factory.Client().Resource(widgets).Namespace("a")
	for i := range 300 {
		check(client.Create(t.Context(), &unstructured.Unstructured{Object: fixture.YAML(t, fmt.Sprintf(
			`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w%d, namespace: a, labels: {shown: "%s"}}}`, i, []string{"yes", "no"}[i%2]))}, metav1.CreateOptions{}))
	}
	check(client.Patch(t.Context(), "w0", types.MergePatchType, []byte(`{"status":{"observedGeneration":1}}`), metav1.PatchOptions{}))
	check(client.Patch(t.Context(), "w2", types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{}))
	check(nil, client.Delete(t.Context(), "w4", metav1.DeleteOptions{}))

	fixture.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if diff := cmp.Diff(map[string]int{"ADDED": 150, "MODIFIED": 1, "DELETED": 2}, seen); diff != "" {
			return fmt.Errorf("events (-want +got):\n%s", diff)
		}
		return nil
	})
}

func TestTheClientServesATypedInformerFactory(t *testing.T) {
	factory := &informerfactory.TypedInformerFactory{
		Client: NewClient(t, `{apiVersion: example.com/v1, kind: Broker, metadata: {name: b, namespace: a}, status: {address: {url: "http://b"}}}`),
		Type:   &kduckv1.AddressableType{}, StopChannel: t.Context().Done(),
	}
	_, lister, err := factory.Get(t.Context(), exampleResource("brokers"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := lister.ByNamespace("a").Get("b")
	if err != nil || got.(*kduckv1.AddressableType).Status.Address.URL.Host != "b" {
		t.Errorf("Get = %+v, %v; want the broker with its URL", got, err)
	}
}
