package watchproxy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// selfDecoding hands the whole object to encoding/json.
type selfDecoding struct{ duckv1.KResource }

func (s *selfDecoding) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.KResource) }

// untagged matches "metadata" only by ignoring case.
type untagged struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"Metadata"`
}

// everyReader returns body as each reader of JSON gives it to s.
func everyReader(t *testing.T, s *Source, body string) map[string]duck.Object {
	t.Helper()
	content, err := parseMap([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	c, u := newConverter(s), &unstructured.Unstructured{Object: content}
	got := map[string]duck.Object{"map": c.fromMap(content), "Convert": duck.Convert(s.Shape, u)}
	event, err := newEventReader(strings.NewReader(`{"type":"DELETED","object":`+body+`}`), c).next()
	if err != nil {
		t.Fatal(err)
	}
	got["stream"] = event.Object
	if example, ok := s.Shape.New().(runtime.Object); ok {
		w := structuredWatcher{typ: reflect.TypeOf(example)}
		got["structured"] = w.convert(watch.Event{Type: watch.Deleted, Object: u}).Object.(duck.Object)
	}
	return got
}

func TestIdentityComesFromTheExactNames(t *testing.T) {
	const (
		own  = `"apiVersion":"a.example/v1","kind":"Crate","metadata":{"name":"a","namespace":"n","resourceVersion":"7","uid":"u"%s}`
		want = "a.example/v1, Kind=Crate [n a u 7] map[]"
	)
	exact := fmt.Sprintf(own, "")
	for _, members := range []string{
		`"Metadata":{"name":"other","resourceVersion":"1","labels":{"full":"yes"}},` + exact,
		exact + `,"metadatA":{"namespace":"other","uid":"other"}`,
		exact + `,"METADATA":null,"Metadata":"a note"`,
		exact + `,"KIND":"Other","\u212aind":1,"apiversion":"other/v2"`,
		fmt.Sprintf(own, `,"nAME":"other","Namespace":1,"UID":"other","resourceversion":"1","Labels":{"full":"yes"}`),
	} {
		for rest, fits := range map[string]bool{``: true, `,"Status":{},"status":{}`: true, `,"status":1`: false} {
			body := "{" + members + rest + "}"
			for _, example := range []duck.Object{&duckv1.KResource{}, &selfDecoding{}, &untagged{}, &unstructured.Unstructured{}} {
				s := &Source{Shape: duck.ShapeOf(example)}
				got := everyReader(t, s, body)
				if fits && (duck.IsStandIn(got["map"]) || duck.IsStandIn(got["stream"])) {
					t.Errorf("%T is malformed: %s", example, body)
				}
				s.Full = labels.Set{"full": "yes"}.AsSelector()
				stubs := everyReader(t, s, body)
				got["stub of a map"], got["stub of a stream"] = stubs["map"], stubs["stream"]
				bookmark, err := newEventReader(strings.NewReader(`{"type":"BOOKMARK","object":`+body+`}`), newConverter(s)).next()
				if err != nil {
					t.Fatal(err)
				}
				got["bookmark"] = bookmark.Object
				if merged := s.Shape.New(); duck.FromUnstructured(json.RawMessage(body), merged) == nil {
					got["FromUnstructured"] = merged
				}
				for reader, obj := range got {
					if id := fmt.Sprint(obj.GetObjectKind().GroupVersionKind(), " ", identityOf(obj), " ", obj.GetLabels()); id != want {
						t.Errorf("%T, %s: %s, want %s\n%s", example, reader, id, want, body)
					}
				}
			}
		}
	}
}
