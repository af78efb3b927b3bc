package refs

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// manifestOf returns the object c of a kind, with these members.
func manifestOf(t *testing.T, kind *fixture.Kind, members string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: fixture.YAML(t, members)}
	obj.SetGroupVersionKind(kind.GVK())
	obj.SetNamespace("default")
	obj.SetName("c")
	return obj
}

func errOf[T any](_ T, err error) error { return err }

func TestAppliesOfTheSpecAndOfTheStatusKeepEachOther(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]fixture.Option{"with a subresource": {fixture.StatusSubresource()}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			ctx, kind := t.Context(), fixture.Install(t, server.Config(), opts...)
			mine := newResolver(t, server.Config(), refs.Options{}).With(refs.FieldManager("me"))
			if err := errOf(refs.ApplyStatus(ctx, mine, manifestOf(t, kind, "status: {a: 1}"))); refs.Reason(err) != "NotFound" || len(kind.List(t)) > 0 {
				t.Fatalf("the status of no object: %v, and the server has %v", err, kind.List(t))
			}
			must(t, errOf(refs.Apply(ctx, mine, manifestOf(t, kind, "{metadata: {labels: {a: b}}, spec: {size: 7}, status: {}}"))))
			must(t, errOf(refs.ApplyStatus(ctx, mine, manifestOf(t, kind, "status: {a: 1, b: 1}"))))
			must(t, errOf(refs.ApplyStatus(ctx, mine, manifestOf(t, kind, "status: {a: 2}"))))
			if wantStored(t, kind, "spec", "size: 7"); kind.Get(t, "", "c").GetLabels()["a"] != "b" {
				t.Error("the label is lost")
			}
			for _, blank := range []string{"", "status: null", "status: {}", "status: {loadBalancer: {}, conditions: null}"} {
				must(t, errOf(refs.Apply(ctx, mine, manifestOf(t, kind, "spec: {size: 8}\n"+blank))))
				wantStored(t, kind, "status", "a: 2")
			}
			other := mine.With(refs.FieldManager("other"))
			if err := errOf(refs.ApplyStatus(ctx, other, manifestOf(t, kind, "status: {a: 3}"))); refs.Reason(err) != "Conflict" {
				t.Errorf("another manager's apply: %v", err)
			}
		})
	}
}

// A switchboard has a number that is always encoded, and a bool that is only while true.
type switchboard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Size    int      `json:"size"`
		Enabled bool     `json:"enabled,omitempty"`
		Lines   []string `json:"lines,omitempty"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

func switchboardOf(kind *fixture.Kind) *switchboard {
	s := &switchboard{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "c"}}
	s.SetGroupVersionKind(kind.GVK())
	return s
}

func TestAnApplyOfTheStatusPassesOverABlankSpec(t *testing.T) {
	t.Parallel()
	for _, opts := range [][]fixture.Option{{fixture.StatusSubresource()}, nil} {
		kind, mine := fixture.Install(t, server.Config(), opts...), newResolver(t, server.Config(), refs.Options{}).With(refs.FieldManager("me"))
		kind.PutYAML(t, "{metadata: {name: c}, spec: {size: 3}}")
		s := switchboardOf(kind)
		s.Status.Phase = "Ready"
		must(t, errOf(refs.ApplyStatus(t.Context(), mine, s)))
		wantStored(t, kind, "spec", "size: 3")
		wantStored(t, kind, "status", "phase: Ready")
		s.Spec.Size = 4
		if err := errOf(refs.ApplyStatus(t.Context(), mine, s)); refs.Reason(err) != "Refused" {
			t.Errorf("with a spec that is set: %v", err)
		}
	}
}

func TestAManagerDoesNotConflictWithItsOwnStatus(t *testing.T) {
	t.Parallel()
	ctx, kind := t.Context(), fixture.Install(t, server.Config())
	mine := newResolver(t, server.Config(), refs.Options{}).With(refs.FieldManager("me"))
	for n, apply := range []func(*unstructured.Unstructured) error{
		func(obj *unstructured.Unstructured) error { return errOf(refs.Apply(ctx, mine, obj)) },
		func(obj *unstructured.Unstructured) error { return errOf(refs.ApplyStatus(ctx, mine, obj)) },
		func(obj *unstructured.Unstructured) error { return errOf(refs.Apply(ctx, mine, obj)) },
	} {
		must(t, apply(manifestOf(t, kind, fmt.Sprintf("status: {a: %d}", n+1))))
		wantStored(t, kind, "status", fmt.Sprint("a: ", n+1))
	}
}

func TestNoRefusalQuotesAValue(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{}
		must(t, yaml.Unmarshal([]byte(`{type: object, properties: {spec: {type: object, properties: {
  token: {type: string, format: byte},
  when: {type: string, format: date-time},
  choice: {type: string, enum: [a, b]},
  count: {type: integer, format: int32},
  inner: {type: object},
  set: {type: array, items: {type: string}, x-kubernetes-list-type: set},
  ruled: {type: string, maxLength: 99, x-kubernetes-validations: [{rule: "self == 'a'", messageExpression: "'not ' + self"}]}}}}}`),
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema))
	})
	mine, stored := newResolver(t, server.Config(), refs.Options{}).With(refs.FieldManager("me")), kind.PutYAML(t, "metadata: {name: c}")
	for _, member := range []string{
		`token: "not-base64!sesame"`, `token: "two\nlines \"sesame\""`, "token: 4711", "when: sesame", "choice: sesame", "count: sesame",
		"count: 47110000000", "inner: sesame", "inner: [sesame]", "set: [sesame, sesame]", "ruled: sesame",
	} {
		obj := manifestOf(t, kind, "spec: {"+member+"}")
		_, edited := refs.Edit(t.Context(), mine, stored, func(u *unstructured.Unstructured) error {
			u.Object["spec"] = obj.Object["spec"]
			return nil
		})
		field, _, _ := strings.Cut(member, ":")
		for _, err := range []error{edited, errOf(refs.Apply(t.Context(), mine, obj))} {
			text := fmt.Sprint(err)
			if refs.Reason(err) != "Refused" || !strings.Contains(text, field) || strings.Contains(text, "sesame") || strings.Contains(text, "4711") {
				t.Errorf("%s: got %s: %v", member, refs.Reason(err), err)
			}
		}
	}
}
