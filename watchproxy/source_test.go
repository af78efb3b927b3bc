package watchproxy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	widgets     = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	addressable = duck.ShapeOf(&duckv1.AddressableType{})
)

const (
	typeMeta = `"apiVersion":"example.com/v1","kind":"Widget",`
	good     = `"metadata":{"name":"good","managedFields":[{"manager":"m"}]},"status":{"address":{"url":"http://good"}}`
	bad      = `"metadata":{"name":"bad","managedFields":[{"manager":"m"}]},"status":{"address":"x"}`
)

func serve(t *testing.T, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func direct(t *testing.T, config *rest.Config) *watchproxy.Source {
	client, err := watchproxy.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return &watchproxy.Source{Client: client, Resource: widgets, Shape: addressable}
}

type connect func(*testing.T, *rest.Config) *watchproxy.Source

// bothSources is the contract suite: whatever it runs must hold for each.
func bothSources(t *testing.T, test func(*testing.T, connect)) {
	t.Run("direct", func(t *testing.T) { test(t, direct) })
	t.Run("dynamic", func(t *testing.T) {
		test(t, func(_ *testing.T, config *rest.Config) *watchproxy.Source {
			return &watchproxy.Source{Client: dynamic.NewForConfigOrDie(config), Resource: widgets, Shape: addressable}
		})
	})
}

func summary(obj duck.Object) string {
	text := obj.GetObjectKind().GroupVersionKind().GroupKind().String() + " " + obj.GetName()
	if len(obj.GetManagedFields()) > 0 {
		text += " managed"
	}
	if status := duck.Failure(obj); status != nil {
		text += " " + status.Details.Kind + ":" + status.Details.Causes[0].Field
	}
	if a, ok := obj.(*duckv1.AddressableType); ok && a.Status.Address != nil {
		text += " " + a.Status.Address.URL.String()
	}
	return text
}

func TestList(t *testing.T) {
	const builtIn = `{"kind":"WidgetList","apiVersion":"example.com/v1","metadata":{"resourceVersion":"7","continue":"more"},"items":[{` + good + `},{` + bad + `}]}`
	both := []string{"Widget.example.com good http://good", "Widget.example.com bad Widget:status.address"}
	for name, tc := range map[string]struct {
		body  string
		tweak func(*watchproxy.Source)
		want  []string
	}{
		"items of a built-in list get their kind": {body: builtIn, want: both},
		"a custom list has its metadata last": {
			body: `{"apiVersion":"example.com/v1","items":[{` + typeMeta + good + `},{` + typeMeta + bad + `}],"kind":"WidgetList","metadata":{"continue":"more","resourceVersion":"7"}}`,
			want: both,
		},
		"null items": {body: `{"kind":"WidgetList","apiVersion":"example.com/v1","metadata":{"resourceVersion":"7","continue":"more"},"items":null}`},
		"managedFields can be kept": {
			body: builtIn, tweak: func(s *watchproxy.Source) { s.KeepManagedFields = true },
			want: []string{"Widget.example.com good managed http://good", "Widget.example.com bad managed Widget:status.address"},
		},
		"Unstructured is a duck": {
			body: builtIn, tweak: func(s *watchproxy.Source) { s.Shape = duck.ShapeOf(&unstructured.Unstructured{}) },
			want: []string{"Widget.example.com good", "Widget.example.com bad"},
		},
		"metadata keeps the real kind": {
			body: builtIn, tweak: func(s *watchproxy.Source) { s.Shape = duck.ShapeOf(&metav1.PartialObjectMetadata{}) },
			want: []string{"Widget.example.com good", "Widget.example.com bad"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothSources(t, func(t *testing.T, connect connect) {
				source := connect(t, serve(t, answer(tc.body)))
				if tc.tweak != nil {
					tc.tweak(source)
				}
				list, err := source.List(t.Context(), metav1.ListOptions{})
				if err != nil {
					t.Fatal(err)
				}
				var got []string
				for _, item := range list.Items {
					got = append(got, summary(item))
				}
				if diff := cmp.Diff(tc.want, got) + cmp.Diff(metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, list.ListMeta); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestFullMakesStubsWithoutData(t *testing.T) {
	item := `{"data":{"k":"aGk="},"metadata":{"name":"s","labels":{"full":%q},"annotations":{"a":"b","` + corev1.LastAppliedConfigAnnotation + `":"aGk="}}}`
	body := `{"kind":"SecretList","apiVersion":"v1","items":[` + fmt.Sprintf(item+","+item, "yes", "no") + `]}`
	bothSources(t, func(t *testing.T, connect connect) {
		source := connect(t, serve(t, answer(body)))
		source.Shape, source.Full = duck.ShapeOf(&corev1.Secret{}), labels.Set{"full": "yes"}.AsSelector()
		list, err := source.List(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		whole, stub := list.Items[0].(*corev1.Secret), list.Items[1].(*corev1.Secret)
		if duck.IsStub(whole) || string(whole.Data["k"]) != "hi" || len(whole.Annotations) != 2 {
			t.Errorf("the matching Secret is %v", whole)
		}
		if !duck.IsStub(stub) || stub.Data != nil || !cmp.Equal(duck.Metadata(stub).Annotations, map[string]string{"a": "b"}) {
			t.Errorf("the other Secret is %v", stub)
		}
	})
}

func TestBadListsAreErrors(t *testing.T) {
	list := func(spec string) string {
		return `{"kind":"WidgetList","apiVersion":"v1","items":[{` + good + `},{"spec":` + spec + `}]}`
	}
	for name, tc := range map[string]struct{ body, want string }{
		"cut":        {list("1")[:100], "unexpected EOF"},
		"a web page": {"<html>", "invalid JSON"},
		"no list":    {`{"hello":1}`, "not a list"},
		"too deep":   {list(strings.Repeat("[", 10000) + strings.Repeat("]", 10000)), "after 1 items: invalid JSON: an object is nested deeper than the limit of 10000 levels"},
		"too large":  {list(`"` + strings.Repeat("x", 16<<20) + `"`), "larger than the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := direct(t, serve(t, answer(tc.body))).List(t.Context(), metav1.ListOptions{})
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%v, want %q", err, tc.want)
			}
		})
	}
}

func TestWatch(t *testing.T) {
	const added = `{"type":"ADDED","object":{` + typeMeta + good + "}}\n"
	isEOF := func(err error) bool { return errors.Is(err, io.EOF) }
	for name, tc := range map[string]struct {
		rest string
		want []string
		ends func(error) bool
	}{
		"a malformed object keeps its event's type": {
			`{"type":"MODIFIED","object":{` + typeMeta + bad + `}}{"object":{` + typeMeta + bad + `},"type":"DELETED"}`,
			[]string{"MODIFIED Widget.example.com bad Widget:status.address", "DELETED Widget.example.com bad Widget:status.address"}, isEOF,
		},
		"a bookmark need not fit": {`{"type":"BOOKMARK","object":{` + typeMeta + `"status":1}}`, []string{"BOOKMARK Widget.example.com "}, isEOF},
		"a cut closes quietly":    {added[:40], nil, isEOF},
		"the server's error":      {`{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`, nil, apierrors.IsResourceExpired},
		"garbage is an error":     {`<html>`, nil, func(err error) bool { return !isEOF(err) }},
	} {
		t.Run(name, func(t *testing.T) {
			bothSources(t, func(t *testing.T, connect connect) {
				stream, err := connect(t, serve(t, answer(added+tc.rest))).Watch(t.Context(), metav1.ListOptions{})
				if err != nil {
					t.Fatal(err)
				}
				defer stream.Close()
				var got []string
				event, err := stream.Next()
				for ; err == nil; event, err = stream.Next() {
					got = append(got, string(event.Type)+" "+summary(event.Object))
				}
				if diff := cmp.Diff(append([]string{"ADDED Widget.example.com good http://good"}, tc.want...), got); diff != "" || !tc.ends(err) {
					t.Errorf("ended with %v (-want +got):\n%s", err, diff)
				}
			})
		})
	}
}

func TestCloseEndsTheRequest(t *testing.T) {
	bothSources(t, func(t *testing.T, connect connect) {
		ended := make(chan struct{})
		stream, err := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			close(ended)
		})).Watch(context.Background(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		go stream.Close()
		if _, err := stream.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("Next() = %v, want EOF", err)
		}
		<-ended
	})
}

func TestRetriesAndErrorsAreClientGos(t *testing.T) {
	bothSources(t, func(t *testing.T, connect connect) {
		t.Parallel()
		var requests atomic.Int32
		_, err := connect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			switch requests.Add(1) {
			case 1:
				panic(http.ErrAbortHandler)
			case 2:
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				w.WriteHeader(http.StatusForbidden)
				_, _ = io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403,"message":"no widgets for you"}`)
			}
		})).List(t.Context(), metav1.ListOptions{})
		if !apierrors.IsForbidden(err) || err.Error() != "no widgets for you" || requests.Load() != 3 {
			t.Errorf("%v after %d requests", err, requests.Load())
		}
	})
}

func TestSourceRefusesWhatCannotWork(t *testing.T) {
	type untagged struct {
		metav1.TypeMeta
		metav1.ObjectMeta
	}
	type pointers struct {
		*metav1.TypeMeta
		*metav1.ObjectMeta `json:"metadata"`
	}
	for want, tweak := range map[string]func(*watchproxy.Source){
		"no client":              func(s *watchproxy.Source) { s.Client = nil },
		"no duck":                func(s *watchproxy.Source) { s.Shape = nil },
		"needs a version":        func(s *watchproxy.Source) { s.Resource.Version = "" },
		`invalid name "a/../b"`:  func(s *watchproxy.Source) { s.Namespace = "a/../b" },
		"nil is not a duck":      func(s *watchproxy.Source) { s.Shape = duck.ShapeOf(nil) },
		"untagged is not a duck": func(s *watchproxy.Source) { s.Shape = duck.ShapeOf(&untagged{}) },
		"pointers is not a duck": func(s *watchproxy.Source) { s.Shape = duck.ShapeOf(&pointers{}) },
	} {
		source := direct(t, serve(t, answer(`{"items":[]}`)))
		tweak(source)
		if _, err := source.List(t.Context(), metav1.ListOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestListEachGivesWholeItemsInOrderAndEarly(t *testing.T) {
	const items = `{"items":[{` + typeMeta + good + `},{` + bad + `},{` + typeMeta + good + `}]`
	whole := []string{"Widget.example.com good http://good", "Widget.example.com bad Widget:status.address", "Widget.example.com good http://good"}
	read := func(source *watchproxy.Source) (got []string, meta metav1.ListMeta, err error) {
		meta, err = source.ListEach(t.Context(), metav1.ListOptions{}, func(obj duck.Object) { got = append(got, summary(obj)) })
		return got, meta, err
	}
	got, meta, err := read(direct(t, serve(t, answer(items+`,"kind":"WidgetList","metadata":{"continue":"more"}}`))))
	if diff := cmp.Diff(whole, got); diff != "" || err != nil || meta.Continue != "more" {
		t.Errorf("got %v and %+v (-want +got):\n%s", err, meta, diff)
	}
	got, _, err = read(direct(t, serve(t, answer(items))))
	if diff := cmp.Diff(whole[:1], got); diff != "" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a list that is cut gave %v (-want +got):\n%s", err, diff)
	}
}
