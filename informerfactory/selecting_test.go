package informerfactory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// selecting holds a selector of type S behind a pointer.
type selecting[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              *struct {
		Selector S `json:"selector"`
	} `json:"spec"`
}

func selectingNames[T duck.Object](t *testing.T, f *informerfactory.Factory) string {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{"app": "web", "tier": "front"}}}
	got, err := acquire[T](t, f, scope{}).Selecting(pod)
	return fmt.Sprintf("%s (malformed: %v)", names(got), apierrors.IsInvalid(err))
}

func TestSelecting(t *testing.T) {
	var objects []runtime.Object
	for name, selector := range map[string]string{
		"flat": `{"app":"web","tier":"front"}`, "flat-other": `{"app":"db"}`, "flat-half": `{"app":"web","tier":"back"}`,
		"labels": `{"matchLabels":{"tier":"front"}}`, "expression": `{"matchExpressions":[{"key":"app","operator":"In","values":["web"]}]}`,
		"excludes": `{"matchExpressions":[{"key":"app","operator":"DoesNotExist"}]}`, "empty": `{}`, "null": `null`, "elsewhere": `{"app":"web"}`,
	} {
		u := &unstructured.Unstructured{}
		if err := u.UnmarshalJSON([]byte(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"selector":` + selector + `}}`)); err != nil {
			t.Fatal(err)
		}
		u.SetName(name)
		u.SetNamespace(map[bool]string{false: "shop", true: "bank"}[name == "elsewhere"])
		objects = append(objects, u)
	}
	f := newFactory(t, fake.NewSimpleDynamicClient(runtime.NewScheme(), append(objects, widget("shop", "no-spec", nil))...))
	got := []string{
		selectingNames[*duck.Selectable](t, f),
		selectingNames[*unstructured.Unstructured](t, f),
		selectingNames[*selecting[*metav1.LabelSelector]](t, f),
		selectingNames[*selecting[map[string]string]](t, f),
	}
	want := []string{
		"expression flat labels (malformed: false)",
		"expression flat labels (malformed: false)",
		"expression labels (malformed: false)", // a flat map reads as empty, which picks nothing
		"flat (malformed: true)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := acquire[*Addressed](t, f, scope{}).Selecting(&corev1.Pod{}); err == nil || !strings.Contains(err.Error(), "has no spec.selector") {
		t.Errorf("a duck without a selector: %v", err)
	}
}

func TestAnEmptySelectorPicksAllOnlyWhereItsKindSaysSo(t *testing.T) {
	for kind, want := range map[schema.GroupVersionKind]string{
		{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"}:      "empty",
		{Group: "batch", Version: "v1", Kind: "Job"}:                       "empty",
		{Group: "policy", Version: "v1beta1", Kind: "PodDisruptionBudget"}: "",
		{Version: "v1", Kind: "Service"}:                                   "",
	} {
		var objects []runtime.Object
		for name, spec := range map[string]map[string]any{
			"empty": {"selector": map[string]any{}}, "null": {"selector": nil}, "missing": {}, "elsewhere": {"selector": map[string]any{}},
			"other": {"selector": map[string]any{"matchExpressions": []any{map[string]any{"key": "app", "operator": "Exists"}}}},
		} {
			u := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
			u.SetGroupVersionKind(kind)
			u.SetName(name)
			u.SetNamespace(map[bool]string{false: "shop", true: "bank"}[name == "elsewhere"])
			objects = append(objects, u)
		}
		f := newFactory(t, fake.NewSimpleDynamicClient(runtime.NewScheme(), objects...))
		gvr, _ := meta.UnsafeGuessKindToResource(kind)
		expectSelecting[*duck.Selectable](t, f, gvr, want)
		expectSelecting[*unstructured.Unstructured](t, f, gvr, want)
		expectSelecting[*selecting[*metav1.LabelSelector]](t, f, gvr, want)
		// Neither of these can tell an empty selector from another.
		expectSelecting[*selecting[metav1.LabelSelector]](t, f, gvr, "")
		expectSelecting[*selecting[*struct {
			MatchLabels map[string]string `json:"matchLabels"`
		}]](t, f, gvr, "")
	}
}

func expectSelecting[T duck.Object](t *testing.T, f *informerfactory.Factory, gvr schema.GroupVersionResource, want string) {
	t.Helper()
	lease, err := informerfactory.Acquire[T](t.Context(), f, gvr, informerfactory.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := lease.Selecting(&metav1.ObjectMeta{Namespace: "shop"}); err != nil || names(got) != want {
		t.Errorf("%s as %T: %q, %v; want %q", gvr, got, names(got), err, want)
	}
}
