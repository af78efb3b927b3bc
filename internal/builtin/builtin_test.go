package builtin

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestAKindThatAProgramRegistersIsNotBuiltIn(t *testing.T) {
	kind := schema.GroupVersionKind{Group: "test.example", Version: "v1", Kind: "Widget"}
	scheme.Scheme.AddKnownTypeWithName(kind, &metav1.PartialObjectMetadata{})
	if HasGroup(kind.Group) || TypeOf(kind) != nil {
		t.Errorf("%v is taken for built in", kind)
	}
	if !HasGroup("apps") || TypeOf(schema.GroupVersionKind{Version: "v1", Kind: "Pod"}) == nil {
		t.Error("a kind of Kubernetes is not")
	}
}

func TestRevision(t *testing.T) {
	type marks = map[string]string
	for name, tc := range map[string]struct {
		annotations, labels marks
		want                int64
	}{
		"a Deployment's, beside a build's": {marks{"deployment.kubernetes.io/revision": "3", "ci.example/revision": "4711"}, nil, 3},
		"another controller's":             {marks{"rollout.example/revision": "7"}, nil, 7},
		"a generation in a label":          {nil, marks{"serving.example/configurationGeneration": "2"}, 2},
		"a hash of digits":                 {nil, marks{"controller-revision": "58949649665"}, 0},
	} {
		if got := Revision(&metav1.ObjectMeta{Annotations: tc.annotations, Labels: tc.labels}); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
