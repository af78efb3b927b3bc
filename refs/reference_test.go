package refs

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

func TestAReferenceHasTheJSONOfAKReference(t *testing.T) {
	for _, theirs := range []duckv1.KReference{{Kind: "Service", Name: "a"}, {APIVersion: "g/v1", Group: "g", Kind: "Broker", Namespace: "shop", Name: "a"}} {
		var members [2]map[string]any
		for i, ref := range []any{theirs, FromKReference(theirs)} {
			raw, _ := json.Marshal(ref)
			if err := json.Unmarshal(raw, &members[i]); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(members[0], members[1]); diff != "" {
			t.Errorf("(-Knative's +ours):\n%s", diff)
		}
	}
}

func TestACopyOfAReferenceSharesNoSelector(t *testing.T) {
	ref := Reference{Kind: "Pod", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}}
	other := ref.DeepCopy()
	if diff := cmp.Diff(&ref, other); diff != "" {
		t.Error(diff)
	}
	if clear(other.Selector.MatchLabels); len(ref.Selector.MatchLabels) != 1 {
		t.Error("the selector is shared")
	}
}
