// Package ctrlcache tests informerfactory/ctrlcache against a real API server.
package ctrlcache

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

var server *pond.Server

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil { // they mostly wait
		log.Fatal(err)
	}
	logf.SetLogger(logr.Discard())
	var err error
	if server, err = pond.Start(context.Background(), pond.Options{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Size  *int32   `json:"size,omitempty"`
		Color string   `json:"color,omitempty"`
		Tags  []string `json:"tags,omitempty"`
		Extra any      `json:"extra,omitempty"`
		Pair  [1]struct {
			Left string `json:"left"`
		} `json:"pair"`
	} `json:"spec"`
	// Note is for a transform to set.
	Note any `json:"-"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Tags = slices.Clone(w.Spec.Tags)
	if w.Spec.Size != nil {
		out.Spec.Size = new(*w.Spec.Size)
	}
	out.Spec.Extra = runtime.DeepCopyJSONValue(w.Spec.Extra)
	return &out
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{}
	if text, err := json.Marshal(l); err != nil || utiljson.Unmarshal(text, out) != nil {
		panic("copy a WidgetList")
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// install makes a kind with the objects in texts.
func install(t *testing.T, texts ...string) *fixture.Kind {
	kind := fixture.Install(t, server.Config())
	for _, text := range texts {
		kind.PutYAML(t, text)
	}
	return kind
}

func schemeOf(kind *fixture.Kind) *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(kind.GVK().GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, kind.GVK().GroupVersion())
	return scheme
}

// start runs a cache until the test ends.
func start(t *testing.T, newCache cache.NewCacheFunc, config *rest.Config, kind *fixture.Kind, opts cache.Options) cache.Cache {
	t.Helper()
	opts.Scheme, opts.Mapper = schemeOf(kind), mapperOf(kind)
	c, err := newCache(config, opts)
	must(t, err)
	run(t, c.Start)
	if !c.WaitForCacheSync(t.Context()) {
		t.Fatal("the cache did not start")
	}
	return c
}

// mapperOf spares the tests discovery, which trails a new CRD.
func mapperOf(kind *fixture.Kind) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(kind.GVK(), meta.RESTScopeNamespace)
	mapper.Add(kind.GVK().GroupVersion().WithKind("WidgetList"), meta.RESTScopeNamespace) // as discovery's does
	return mapper
}

func run(t *testing.T, start func(context.Context) error) {
	stopped := make(chan error)
	go func() { stopped <- start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: "default", Name: name} }

// awaitList waits for a list to hold these objects, each written as name=color.
func awaitList(t *testing.T, c cache.Cache, want string, opts ...client.ListOption) {
	t.Helper()
	awaitListWith(t, c, want, "", opts)
}

// awaitPartialList is awaitList for a list that leaves out a malformed object, and says so.
func awaitPartialList(t *testing.T, c cache.Cache, want string, opts ...client.ListOption) {
	t.Helper()
	awaitListWith(t, c, want, metav1.StatusReasonInvalid, opts)
}

func awaitListWith(t *testing.T, c cache.Cache, want string, reason metav1.StatusReason, opts []client.ListOption) {
	t.Helper()
	fixture.Eventually(t, func() error {
		var list WidgetList
		if err := c.List(t.Context(), &list, opts...); apierrors.ReasonForError(err) != reason || (err == nil) != (reason == "") {
			return errors.Join(fmt.Errorf("want the error %q", reason), err)
		}
		var got []string
		for _, w := range list.Items {
			got = append(got, w.Name+"="+w.Spec.Color)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			return fmt.Errorf("listed %q, want %q", got, want)
		}
		return nil
	})
}
