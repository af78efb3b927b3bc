package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

func TestLongGroundsAreCut(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for _, d := range []*duck.Definition{apis.ConditionsDuck, apis.HealthDuck} {
		for _, condition := range []map[string]any{
			{"type": "Ready", "status": "False", "reason": long},
			{"type": "Ready", "status": "False", "message": long},
			{"type": "Ready", "status": int64(1)},
		} {
			conditions := slices.Repeat([]any{condition}, 50)
			obj := duck.Convert(d, &unstructured.Unstructured{Object: map[string]any{"kind": "A", "status": map[string]any{"conditions": conditions}}})
			row := newLayout(&outputFlags{}, d, nil).row(item{Object: obj}, time.Now())
			if text := strings.Join(row, " "); utf8.RuneCountInString(text) > 300 || !utf8.ValidString(text) {
				t.Errorf("as %s, the row is %q", d, text)
			}
		}
	}
}

func TestSortingKnowsNumbersAndQuantities(t *testing.T) {
	d, err := duck.Define(duck.Spec{Name: "any", Type: &unstructured.Unstructured{}})
	if err != nil {
		t.Fatal(err)
	}
	items := mapped([]any{"b", "1Gi", int64(10), nil, "1e999999999", 9.5, "200Mi", "a"}, func(value any) item {
		return item{Object: &unstructured.Unstructured{Object: map[string]any{"kind": "A", "value": value}}}
	})
	path, err := parseFieldPath("value")
	if err != nil || !sortBy(path, d, items) {
		t.Fatalf("nothing was sorted: %v", err)
	}
	got := mapped(items, func(it item) any { return it.Object.(*unstructured.Unstructured).Object["value"] })
	if want := "[<nil> 9.5 10 200Mi 1Gi 1e999999999 a b]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
