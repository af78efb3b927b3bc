// Package contract is what a Resolver does on any cluster, be that a real server
// or ducktest's.
package contract

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// A Cluster returns a Resolver on the objects in some YAML, and the namespace
// where it has put them.
type Cluster func(t *testing.T, yaml string) (_ *refs.Resolver, namespace string)

// OnServer is the Cluster of a real server.
func OnServer(config *rest.Config, namespace string) Cluster {
	return func(t *testing.T, yaml string) (*refs.Resolver, string) {
		objects, err := manifest.Decode(strings.NewReader(yaml))
		must(t, err)
		finder, err := kinds.NewFinder(config)
		must(t, err)
		for _, obj := range objects {
			if manifest.IsCRD(obj) {
				crd, err := manifest.CRD(obj)
				must(t, err)
				must(t, serving.InstallCRD(t.Context(), config, crd))
				continue
			}
			gvk := obj.GroupVersionKind()
			kind, err := finder.Find(t.Context(), duck.KindRef{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}, fixture.Timeout)
			must(t, err)
			obj.SetNamespace(namespace)
			fixture.For(t, config, kind.Resource).Put(t, obj.Object)
		}
		resolver, err := refs.NewResolverForConfig(config, refs.Options{SyncTimeout: fixture.Timeout})
		must(t, err)
		t.Cleanup(resolver.Close)
		return resolver, namespace
	}
}

// A run is one case of the contract.
type run struct {
	*testing.T
	resolver  *refs.Resolver
	namespace string
	referrer  *refs.Referrer
}

func runAll(t *testing.T, cluster Cluster, yaml string, cases map[string]func(run)) {
	resolver, namespace := cluster(t, yaml)
	tracker := resolver.NewTracker(func(types.NamespacedName) {})
	for name, check := range cases {
		t.Run(name, func(t *testing.T) {
			check(run{t, resolver, namespace, tracker.Begin(types.NamespacedName{Namespace: namespace, Name: name})})
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get[T duck.Object](t run, ref refs.Reference) T {
	t.Helper()
	obj, err := refs.Get[T](t.Context(), t.referrer, ref)
	must(t, err)
	return obj
}

func errOf[T any](_ T, err error) error { return err }

// edit reads ref as a T and changes it.
func edit[T duck.Object](t run, ref refs.Reference, change func(T)) error {
	t.Helper()
	return errOf(refs.Edit(t.Context(), t.resolver, get[T](t, ref), func(obj T) error {
		change(obj)
		return nil
	}))
}

// identity is for building an object to apply.
func (t run) identity(ref refs.Reference) (metav1.TypeMeta, metav1.ObjectMeta) {
	return metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}, metav1.ObjectMeta{Namespace: t.namespace, Name: ref.Name}
}

// wantReason also wants each of parts in the error's text.
func (t run) wantReason(err error, reason string, parts ...string) {
	t.Helper()
	if got := refs.Reason(err); got != reason {
		t.Fatalf("got %q (%v), want %q", got, err, reason)
	}
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

// wantAt reads the whole object at once, which no write may be ahead of.
func (t run) wantAt(ref refs.Reference, path, yaml string) {
	t.Helper()
	got, _, _ := unstructured.NestedFieldNoCopy(get[*unstructured.Unstructured](t, ref).Object, strings.Split(path, ".")...)
	if diff := cmp.Diff(fixture.YAML(t, "value: "+yaml)["value"], got); diff != "" {
		t.Errorf("%s of %s %s (-want +got):\n%s", path, ref.Kind, ref.Name, diff)
	}
}
