package watchproxy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/framer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"sigs.k8s.io/randfill"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

var (
	deployments  = appsv1.SchemeGroupVersion.WithResource("deployments")
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
)

// spec is a duck with only a spec.
type spec[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              S `json:"spec"`
}

// loose differs from a Deployment's spec in every way that protobuf allows.
type loose struct {
	Replicas int64 `json:"replicas"`
	Template *struct {
		Spec struct {
			Volumes []struct {
				Secret struct {
					Name name `json:"secretName"`
				} `json:"secret"`
			} `json:"volumes"`
		} `json:"spec"`
	} `json:"template"`
}

func protobufFor(gvr schema.GroupVersionResource, example duck.Object) *protobufReader {
	s := &Source{Resource: gvr, Shape: duck.ShapeOf(example)}
	return newProtobufReader(s, newConverter(s))
}

func TestProtobufIsAskedForOnlyWhereItAgrees(t *testing.T) {
	for name, example := range map[string]duck.Object{
		"a field that the API type lacks": &duckv1.AddressableType{},
		"a type with its own decoder":     &duck.Selectable{},
		"no struct":                       &unstructured.Unstructured{},
		"another case":                    &spec[struct{ Replicas int32 }]{},
		"another type": &spec[struct {
			V string `json:"replicas"`
		}]{},
		"a narrower integer": &spec[struct {
			V int8 `json:"replicas"`
		}]{},
		"a pointer to what JSON omits": &spec[struct {
			V *bool `json:"paused"`
		}]{},
	} {
		if protobufFor(deployments, example) != nil {
			t.Errorf("%s: protobuf was chosen", name)
		}
	}
	if protobufFor(statefulSets, &appsv1.StatefulSet{}) != nil {
		t.Error("protobuf was chosen, which lacks the kind of a volume claim template")
	}
}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func TestProtobufAgreesWithKnativeOnRandomObjects(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).NilChance(0.3).Funcs(
		func(v *intstr.IntOrString, c randfill.Continue) {
			*v = intstr.Parse([]string{"80", "http", "0"}[c.Intn(3)])
		},
		func(v *corev1.PullPolicy, _ randfill.Continue) { *v = "not\xff\xfeUTF-8" },
	)
	check := func(gvr schema.GroupVersionResource, example duck.Object) {
		r := protobufFor(gvr, example)
		if r == nil {
			t.Fatalf("%s as %T: protobuf was not chosen", gvr.Resource, example)
		}
		for range 30 {
			// A server's object has come from storage, in protobuf.
			written, stored := reflect.New(protobufKinds[gvr]).Interface().(message), reflect.New(protobufKinds[gvr]).Interface().(message)
			filler.Fill(written)
			wire, err1 := written.Marshal()
			err2 := stored.Unmarshal(wire)
			stored.(runtime.Object).GetObjectKind().SetGroupVersionKind(r.gvk)
			text, err3 := json.Marshal(stored)
			want := r.shape.New()
			err4 := kduck.FromUnstructured(json.RawMessage(text), want)
			want.SetManagedFields(nil)
			got, err := r.object(wire)
			if err := errors.Join(err, err1, err2, err3, err4); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(want, got) {
				t.Fatalf("%s as %T (-Knative +ours):\n%s", gvr.Resource, example, cmp.Diff(want, got))
			}
		}
	}
	for gvr, api := range protobufKinds {
		if gvr != statefulSets {
			check(gvr, reflect.New(api).Interface().(duck.Object))
		}
		check(gvr, apis.HealthDuck.Deriver.ReadAs(duck.KindRef{Group: gvr.Group, Resource: gvr.Resource}))
	}
	check(statefulSets, &duckv1.WithPod{})
	check(deployments, &duckv1.WithPod{})
	check(deployments, &spec[loose]{})
	check(corev1.SchemeGroupVersion.WithResource("pods"), &duckv1.Pod{})
}

func encode(t testing.TB, obj runtime.Object) []byte {
	raw, err := runtime.Encode(protobuf.NewSerializer(nil, nil), obj)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func sampleDeployment(name string) appsv1.Deployment {
	d := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "c", Args: []string{"", "x"}}}
	return d
}

func protobufList(t testing.TB) []byte {
	return encode(t, &appsv1.DeploymentList{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DeploymentList"},
		ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
		Items:    []appsv1.Deployment{sampleDeployment("a"), sampleDeployment("b")},
	})
}

func protobufWatch(t testing.TB) []byte {
	var body bytes.Buffer
	frames := framer.NewLengthDelimitedFrameWriter(&body)
	for _, event := range []watch.Event{
		{Type: watch.Added, Object: new(sampleDeployment("a"))},
		{Type: watch.Bookmark, Object: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}}},
		{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus},
	} {
		frame, err := (&metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Raw: encode(t, event.Object)}}).Marshal()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = frames.Write(frame)
	}
	return body.Bytes()
}

func asWithPod(body []byte) response {
	r := protobufFor(deployments, &duckv1.WithPod{})
	return response{ReadCloser: io.NopCloser(bytes.NewReader(body)), converter: r.converter, protobuf: r}
}

func (r response) allEvents() (events []Event, err error) {
	for next := r.events(r); ; {
		event, err := next()
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

func TestProtobufList(t *testing.T) {
	body := protobufList(t)
	r := asWithPod(body)
	r.converter.full = labels.Set{"name": "b"}.AsSelector()
	list, kind, err := r.list()
	if err != nil || kind != "DeploymentList" || list.ResourceVersion != "7" || list.Continue != "more" || len(list.Items) != 2 {
		t.Fatalf("%+v, %q, %v", list, kind, err)
	}
	if whole := list.Items[1].(*duckv1.WithPod); !duck.IsStub(list.Items[0]) || whole.Kind != "Deployment" || len(whole.Spec.Template.Spec.Containers) != 1 {
		t.Errorf("want a stub and a whole object: %+v, %+v", list.Items[0], whole)
	}
	const trailer = 4 // two empty fields of the envelope follow the list
	for n := range len(body) - trailer {
		if list, _, err := asWithPod(body[:n]).list(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v, %v", n, list, err)
		}
	}
}

func TestProtobufWatch(t *testing.T) {
	body := protobufWatch(t)
	whole, err := asWithPod(body).allEvents()
	if len(whole) != 2 || whole[0].Object.GetName() != "a" || whole[1].Object.GetResourceVersion() != "8" || !apierrors.IsResourceExpired(err) {
		t.Fatalf("%+v, %v", whole, err)
	}
	for n := range body {
		got, err := asWithPod(body[:n]).allEvents()
		if !errors.Is(err, io.EOF) || (got != nil && !reflect.DeepEqual(got, whole[:len(got)])) {
			t.Fatalf("cut at %d: %v, %v", n, got, err)
		}
	}
	if _, err := asWithPod([]byte{1, 0, 0, 1}).allEvents(); !errors.Is(err, errProtobufTooLarge) {
		t.Errorf("a frame of over 16 MiB: %v", err)
	}
}

func TestJSONAnswerToAProtobufRequest(t *testing.T) {
	list, _, err1 := asWithPod([]byte(seedList)).list()
	events, err2 := asWithPod([]byte(seedWatch)).allEvents()
	if err1 != nil || len(list.Items) != 2 || !errors.Is(err2, io.EOF) || len(events) != 3 {
		t.Errorf("list: %v, %v; watch: %v, %v", list, err1, events, err2)
	}
}

// FuzzProtobufReaders checks that no input panics or yields a forged stand-in.
func FuzzProtobufReaders(f *testing.F) {
	f.Add(protobufList(f))
	f.Add(protobufWatch(f))
	f.Fuzz(func(t *testing.T, body []byte) {
		r := asWithPod(body)
		events, _ := r.allEvents()
		if list, err := r.protobuf.readList(bufio.NewReader(bytes.NewReader(body))); err == nil {
			for _, item := range list.Items {
				events = append(events, Event{Object: item})
			}
		}
		for _, event := range events {
			if event.Object == nil || duck.IsStandIn(event.Object) {
				t.Fatalf("%q gave %+v", body, event)
			}
		}
	})
}
