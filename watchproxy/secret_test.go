package watchproxy

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

type withData[D any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Data              D `json:"data"`
}

// admitting is a Shape with its own Admit.
type admitting struct {
	duck.Shape
	admit func(duck.Object) []duck.Problem
}

func (a *admitting) Admit(obj duck.Object) []duck.Problem { return a.admit(obj) }

func TestOnlyADuckThatReadsASecretsDataHasItInAnAnnotation(t *testing.T) {
	whole := duck.ShapeOf(&corev1.Secret{})
	for name, tc := range map[string]struct {
		shape duck.Shape
		kind  string
		keeps bool
	}{
		"metadata only":           {duck.ShapeOf(&metav1.PartialObjectMetadata{}), "Secret", false},
		"one key of the data":     {duck.ShapeOf(&withData[*struct{ CA []byte }]{}), "Secret", false},
		"a misfit":                {duck.ShapeOf(&withData[map[string]int]{}), "Secret", false},
		"one that is refused":     {&admitting{whole, func(duck.Object) []duck.Problem { return []duck.Problem{{}} }}, "Secret", false},
		"a whole Secret":          {whole, "Secret", true},
		"all the data":            {duck.ShapeOf(&withData[map[string][]byte]{}), "Secret", true},
		"an untyped Secret":       {untrimmed, "Secret", true},
		"another kind's metadata": {duck.ShapeOf(&metav1.PartialObjectMetadata{}), "ConfigMap", true},
		"another kind's misfit":   {duck.ShapeOf(&withData[map[string]int]{}), "ConfigMap", true},
		"an untyped duck that trims": {&admitting{untrimmed, func(obj duck.Object) []duck.Problem {
			delete(obj.(*unstructured.Unstructured).Object, "data")
			return nil
		}}, "Secret", false},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &corev1.Secret{Data: map[string][]byte{"password": []byte("hunter2")}}
			stored.Name, stored.Annotations = "s", map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2", "other": "kept"}
			listItem, err1 := json.Marshal(stored) // without a kind
			stored.APIVersion, stored.Kind = "v1", tc.kind
			body, err2 := json.Marshal(stored)
			wire, err3 := stored.Marshal()
			u := &unstructured.Unstructured{}
			err4 := u.UnmarshalJSON(body)
			s := &Source{
				Client: fake.NewSimpleDynamicClient(runtime.NewScheme(), u), Shape: tc.shape,
				Resource: corev1.SchemeGroupVersion.WithResource(strings.ToLower(tc.kind) + "s"),
			}
			got := everyReader(t, s, string(body))
			if _, ok := tc.shape.(*admitting); ok {
				delete(got, "structured") // it knows only the type
			}
			var err5, err6, err7 error
			got["Get"], err5 = s.Get(t.Context(), "s")
			got["list item"], err6 = newConverter(s).fromStream(jsonscan.New(strings.NewReader(string(listItem))))
			if r := newProtobufReader(s, newConverter(s)); r != nil {
				got["protobuf"], err7 = r.object(wire)
			} else if name == "metadata only" || tc.shape == whole {
				t.Error("protobuf was not chosen")
			}
			if err := errors.Join(err1, err2, err3, err4, err5, err6, err7); err != nil {
				t.Fatal(err)
			}
			for reader, obj := range got {
				annotations := obj.GetAnnotations()
				if _, keeps := annotations[corev1.LastAppliedConfigAnnotation]; keeps != tc.keeps || annotations["other"] != "kept" {
					t.Errorf("%s: annotations are %q", reader, annotations)
				}
			}
		})
	}
}

func TestAPatchKeepsTheWithheldAnnotation(t *testing.T) {
	stored := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret"}}
	stored.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2", "old": "1"})
	before := duck.Convert(duck.ShapeOf(&metav1.PartialObjectMetadata{}), stored).(*metav1.PartialObjectMetadata)
	for _, annotations := range []map[string]string{nil, {"new": "1"}} {
		after := before.DeepCopy()
		after.Annotations = annotations
		patch, err := duck.CreatePatch(stored, before, after)
		if err != nil || !strings.Contains(string(patch), "hunter2") || strings.Contains(string(patch), "old") {
			t.Errorf("to %v: %s, %v", annotations, patch, err)
		}
	}
}
