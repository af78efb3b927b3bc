package refs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestARefusalNamesFieldsAndQuotesNoValue(t *testing.T) {
	spec, secret := field.NewPath("spec"), corev1.EnvVar{Name: "a: b", Value: "hush"}
	invalid := func(errs ...*field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "j", errs)
	}
	old := func(message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: 422, Message: message, Details: &metav1.StatusDetails{
			Causes: []metav1.StatusCause{{Type: metav1.CauseTypeFieldValueInvalid, Field: "spec", Message: message}},
		}}}
	}
	for name, tc := range map[string]struct {
		err          error
		reason, want string
	}{
		"a struct":     {invalid(field.Invalid(spec, secret, "is immutable: sorry")), "Refused", "spec: Invalid value: is immutable: sorry"},
		"a string":     {invalid(field.Invalid(spec, `hush": hush`, "too loud")), "Refused", "spec: Invalid value: too loud"},
		"a number":     {invalid(field.Invalid(spec, 777, "too big")), "Refused", "spec: Invalid value: too big"},
		"no value":     {invalid(field.Invalid(spec, field.OmitValueType{}, "failed rule: a > b")), "Refused", "spec: Invalid value: failed rule: a > b"},
		"no detail":    {invalid(field.Duplicate(spec, secret), field.Required(spec, "")), "Refused", "spec: Duplicate value; spec: Required value"},
		"a choice":     {invalid(field.NotSupported(spec, "hush", []string{"a"})), "Refused", `spec: Unsupported value: supported values: "a"`},
		"a diff":       {invalid(field.Forbidden(spec, "may not change\n- hush\n+ hush")), "Refused", "spec: Forbidden: may not change …"},
		"Go's syntax":  {old(fmt.Sprintf("Invalid value: %#v: is immutable", secret)), "Refused", "spec: Invalid value: is immutable"},
		"Go's, bare":   {old(fmt.Sprintf("Invalid value: %#v", secret)), "Refused", "spec: Invalid value"},
		"a webhook":    {apierrors.NewBadRequest("denied: immutable (-old +new)\n- hush"), "Refused", "denied: immutable (-old +new) …"},
		"a long line":  {apierrors.NewBadRequest(strings.Repeat("é", 300) + "hush"), "Refused", "é …"},
		"a policy":     {apierrors.NewForbidden(schema.GroupResource{}, "j", errors.New("no\nhush")), "Forbidden", "forbidden: no …"},
		"a conflict":   {apierrors.NewConflict(schema.GroupResource{}, "j", errors.New("modified")), "Conflict", "modified"},
		"a lost link":  {errors.New("connection refused"), "Unavailable", "connection refused"},
		"a busy place": {apierrors.NewTooManyRequests("later", 1), "Unavailable", "later"},
	} {
		got := withoutValues(tc.err, nil)
		if text := got.Error(); !strings.HasSuffix(text, tc.want) || strings.Contains(text, "hush") || Reason(got) != tc.reason || !errors.Is(got, tc.err) {
			t.Errorf("%s: got %s, %q; want %s, ending in %q", name, Reason(got), text, tc.reason, tc.want)
		}
	}
}

func TestWhatCountsAsNotTaken(t *testing.T) {
	for name, tc := range map[string]struct {
		stored, wanted, result string
		want                   []string
	}{
		"taken":                     {"a: 1", "a: 2", "a: 2", nil},
		"undone":                    {"{a: 1, b: 1}", "{a: 2, b: 2}", "{a: 1, b: 2}", []string{"a"}},
		"dropped":                   {"{}", "a: {b: c}", "{}", []string{"a.b"}},
		"changed to something else": {"a: one", "a: two", "a: mirror/two", nil},
		"a zero that is left out":   {"{}", "{a: false, b: ''}", "{}", nil},
		"a zero that is undone":     {"a: 1", "a: 0", "a: 1", []string{"a"}},
		"a default that returns":    {"a: 1", "{}", "a: 1", nil},
		"defaults in a list":        {"a: [{b: 1, c: 2}]", "a: [{b: 1}]", "a: [{b: 1, c: 2}]", nil},
		"a quantity respelt":        {"{a: '1', b: '2'}", "{a: 1000m, b: 2}", "{a: '1', b: '2'}", nil},
		"an entry that returns":     {"a: [1, 2]", "a: [1]", "a: [1, 2]", []string{"a"}},
		"a label that returns":      {"metadata: {labels: {a: b}}", "metadata: {}", "metadata: {labels: {a: b}}", []string{"metadata.labels.a"}},
		"a list for a string":       {"a: [1]", "a: b", "a: [1]", []string{"a"}},
	} {
		var objects [3]map[string]any
		for n, text := range []string{tc.stored, tc.wanted, tc.result} {
			if err := yaml.Unmarshal([]byte(text), &objects[n]); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(tc.want, untaken(objects[0], objects[1], objects[2], nil, false)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestValuesAreFoundInAnyWording(t *testing.T) {
	held := valuesOf(map[string]any{
		"kind": "Widget", "metadata": map[string]any{"name": "orders", "labels": map[string]any{"team": "hush-team"}},
		"spec": map[string]any{"list": []any{"ab", "form", "one\nhush <two>"}, "pin": int64(4711), "count": int64(10), "key": "c2VzYW1l"},
	})
	for text, want := range map[string]string{
		`Widget "orders" is invalid`:           `Widget "orders" is invalid`,
		`must be of format byte: "ab"`:         `must be of format byte: (value)`,
		`it can't be 'ab', or hush-team.`:      `it can't be (value), or (value).`,
		"denied: one\nhush <two>":              "denied: (value)",
		`denied: {one\nhush \u003ctwo\u003e}`:  "denied: {(value)}",
		`cannot parse "hush <two>" as "2006"`:  `cannot parse (value) as "2006"`,
		"4711 is more than 10":                 "(value) is more than 10",
		"the password sesame is in every list": "the password (value) is in every list",
	} {
		if got := held.removeFrom(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
