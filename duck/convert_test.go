package duck_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/duck"
)

// widgetWith returns the Widget team-a/w with further YAML members.
func widgetWith(t *testing.T, members string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	head := "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, namespace: team-a, uid: u-1, labels: {app: shop}}\n"
	if err := yaml.Unmarshal([]byte(head+members), u); err != nil {
		t.Fatal(err)
	}
	return u
}

type panicky struct{}

func (*panicky) UnmarshalJSON(data []byte) error { panic(string(data)) }

func TestFromUnstructuredNamesEveryFieldAndNoValue(t *testing.T) {
	type odd struct {
		Small int8              `json:"small"`
		Data  map[string][]byte `json:"data"`
		Boom  panicky           `json:"boom"`
		Pick  duck.Selector     `json:"pick"`
	}
	for name, tc := range map[string]struct {
		target  func() any
		members string
		want    []string
	}{
		"a password in a bad URL": {
			func() any { return &duckv1.AddressableType{} }, `status: {address: {url: "http://me:hunter2@a b"}}`,
			[]string{"status.address.url: expected a URL, found an invalid string"},
		},
		"several, in order": {
			func() any { return &duckv1.KResource{} },
			`status: {observedGeneration: hunter2, conditions: [{status: true}, {lastTransitionTime: hunter2}]}`,
			[]string{
				"status.conditions[0].status: expected a string, found a boolean",
				"status.conditions[1].lastTransitionTime: expected an RFC 3339 time, found an invalid string",
				"status.observedGeneration: expected an integer (int64), found a string",
			},
		},
		"an object for a list": {
			func() any { return &duckv1.KResource{} }, `status: {conditions: {a: hunter2}}`,
			[]string{"status.conditions: expected a list, found an object"},
		},
		"overflow":      {func() any { return &odd{} }, `small: 300`, []string{"small: expected an integer (int8), found an integer out of range"}},
		"a fraction":    {func() any { return &odd{} }, `small: 1.5`, []string{"small: expected an integer (int8), found a fractional number"}},
		"a hostile key": {func() any { return &odd{} }, `data: {"a\e[2J": hunter2!}`, []string{`data["a\x1b[2J"]: expected base64 text, found an invalid string`}},
		"a panic":       {func() any { return &odd{} }, `boom: hunter2`, []string{"boom: expected a value of type duck_test.panicky, found an invalid string"}},
		"a quantity that would take hours": {
			func() any { return &duckv1.Pod{} }, `spec: {overhead: {cpu: "1e-999999999", memory: "1e-9"}}`,
			[]string{"spec.overhead.cpu: expected a quantity, found one with an exponent beyond ±324"},
		},
		"a phrase given": {func() any { return &odd{} }, `pick: [hunter2]`, []string{"pick: expected a label selector or a map of labels, found a list"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := widgetWith(t, tc.members)
			raw, _ := u.MarshalJSON()
			for _, input := range []json.Marshaler{u, json.RawMessage(raw)} {
				err := duck.FromUnstructured(input, tc.target())
				status, ok := errors.AsType[*apierrors.StatusError](err)
				if !ok || !apierrors.IsInvalid(err) {
					t.Fatalf("%T: %v, want a 422", input, err)
				}
				var got []string
				for _, cause := range status.ErrStatus.Details.Causes {
					got = append(got, cause.Field+": "+cause.Message)
				}
				if diff := cmp.Diff(tc.want, got); diff != "" {
					t.Errorf("%T (-want +got):\n%s", input, diff)
				}
				if text := fmt.Sprintf("%v %+v", err, status.ErrStatus); strings.Contains(text, "hunter2") {
					t.Errorf("%T: a value leaked: %s", input, text)
				}
			}
		})
	}
}

func TestFromUnstructuredKeepsTheDecodersError(t *testing.T) {
	err := duck.FromUnstructured(widgetWith(t, `status: {address: {url: "http://a b"}}`), &duckv1.AddressableType{})
	if _, ok := errors.AsType[*url.Error](err); !ok {
		t.Errorf("%v does not wrap the URL's error", err)
	}
}

func TestFromUnstructuredMergesAsEncodingJSONDoes(t *testing.T) {
	got := &duckv1.KResource{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kept": "yes"}}}
	if err := duck.FromUnstructured(widgetWith(t, ""), got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"kept": "yes", "app": "shop"}, got.Labels); diff != "" {
		t.Error(diff)
	}
}

func TestFromUnstructuredNeedsAPointer(t *testing.T) {
	for _, target := range []any{nil, duckv1.KResource{}, (*duckv1.KResource)(nil)} {
		if _, ok := errors.AsType[*json.InvalidUnmarshalError](duck.FromUnstructured(widgetWith(t, ""), target)); !ok {
			t.Errorf("%T was accepted", target)
		}
	}
}

func TestStandIn(t *testing.T) {
	shape := duck.ShapeOf(&duckv1.KResource{})
	standIn := duck.Convert(shape, widgetWith(t, `status: {observedGeneration: 3, conditions: [{status: true}]}`)).(*duckv1.KResource)

	want := &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   "Failure", Code: 422, Reason: "Invalid",
		Message: `Widget.example.com "w" in namespace "team-a" does not fit v1.KResource: status.conditions[0].status: expected a string, found a boolean`,
		Details: &metav1.StatusDetails{Group: "example.com", Kind: "Widget", Name: "w", UID: "u-1", Causes: []metav1.StatusCause{
			{Type: "FieldValueInvalid", Field: "status.conditions[0].status", Message: "expected a string, found a boolean"},
		}},
	}
	if diff := cmp.Diff(want, duck.Failure(standIn.DeepCopy())); diff != "" {
		t.Errorf("Failure of a deep copy (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(duckv1.Status{}, standIn.Status); diff != "" {
		t.Errorf("the stand-in holds more than metadata:\n%s", diff)
	}
	wantMeta := metav1.ObjectMeta{Name: "w", Namespace: "team-a", UID: "u-1", Labels: map[string]string{"app": "shop"}}
	if diff := cmp.Diff(wantMeta, duck.Metadata(standIn).ObjectMeta); diff != "" {
		t.Errorf("Metadata (-want +got):\n%s", diff)
	}

	t.Run("its mark cannot be carried into an object", func(t *testing.T) {
		forged := widgetWith(t, "")
		forged.SetAnnotations(standIn.Annotations)
		for _, shape := range []duck.Shape{shape, duck.ShapeOf(&unstructured.Unstructured{})} {
			if status := duck.Failure(duck.Convert(shape, forged)); status != nil {
				t.Errorf("%s: %v", shape, status)
			}
		}
	})
}

func TestFailureIsNilForAnythingElse(t *testing.T) {
	shape := duck.ShapeOf(&duckv1.KResource{})
	for _, obj := range []any{nil, 1, (*duckv1.KResource)(nil), &duckv1.KResource{}, duck.Stub(shape, widgetWith(t, ""))} {
		if status := duck.Failure(obj); status != nil || duck.IsStandIn(obj) {
			t.Errorf("Failure(%#v) = %v", obj, status)
		}
	}
}

func TestFailureIsBounded(t *testing.T) {
	u := widgetWith(t, "status: {conditions: ["+strings.Repeat("1,", 100)+"]}")
	status := duck.Failure(duck.Convert(duck.ShapeOf(&duckv1.KResource{}), u))
	if len(status.Details.Causes) != 16 || !strings.HasSuffix(status.Message, "and 84 more") {
		t.Errorf("%d causes: %s", len(status.Details.Causes), status.Message)
	}
}

func TestSelector(t *testing.T) {
	pod := map[string]string{"app": "shop", "matchLabels": "odd"}
	for text, want := range map[string]bool{
		`{"app":"shop"}`:                 true,
		`{"app":"other"}`:                false,
		`{"matchLabels":"odd"}`:          true,
		`{"matchLabels":{"app":"shop"}}`: true,
		`{"matchLabels":{"app":"x"}}`:    false,
		`{"matchExpressions":[{"key":"app","operator":"Exists"}]}`:   true,
		`{"matchExpressions":[{"key":"app","operator":"Nonsense"}]}`: false,
		`{}`: false,
	} {
		var s duck.Selector
		if err := json.Unmarshal([]byte(text), &s); err != nil || s.Matches(pod) != want {
			t.Errorf("%s: Matches = %v, %v; want %v", text, s.Matches(pod), err, want)
		}
		if again, _ := json.Marshal(s); string(again) != text {
			t.Errorf("%s is written as %s", text, again)
		}
	}
	if json.Unmarshal([]byte(`{"matchLabels":{"a":"b"},"app":"shop"}`), &duck.Selector{}) == nil {
		t.Error("a mixture of the two shapes was accepted")
	}
}

func ExampleFromUnstructured() {
	obj := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"name": "front", "namespace": "shop"},
		"status":   map[string]any{"address": "front.shop.svc"},
	}}
	fmt.Println(duck.FromUnstructured(obj, &duckv1.AddressableType{}))
	// Output:
	// Widget.example.com "front" in namespace "shop" does not fit v1.AddressableType: status.address: expected an object, found a string
}
