//go:build e2e

// Package ctrlcache compares informerfactory/ctrlcache with controller-runtime's
// own cache, on the kinds that only kube-apiserver has.
package ctrlcache

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func run(t *testing.T, newCache cache.NewCacheFunc, config *rest.Config, options cache.Options) cache.Cache {
	t.Helper()
	logf.SetLogger(logr.Discard())
	c, err := newCache(config, options)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- c.Start(t.Context()) }()
	t.Cleanup(func() { <-stopped })
	c.WaitForCacheSync(t.Context())
	return c
}

// Equal protobuf is decoded once, unless a transform could then change it for all.
func TestNoPodsShareAPart(t *testing.T) {
	config := cluster.New(t).Config()
	pods := fixture.For(t, config, corev1.SchemeGroupVersion.WithResource("pods"))
	put := func(names ...string) {
		for _, name := range names {
			pods.PutYAML(t, fmt.Sprintf(`{metadata: {name: %s}, spec: {containers: [{name: c, image: i, args: [one, two, three]}]}}`, name))
		}
	}
	exclaim := func(obj any) (any, error) {
		obj.(*corev1.Pod).Spec.Containers[0].Args[0] += "!"
		return obj, nil
	}
	put("a", "b", "c", "d")
	caches := map[string]cache.Cache{
		"one":  run(t, ctrlcache.New, config, cache.Options{}),
		"one!": run(t, ctrlcache.New, config, cache.Options{DefaultTransform: exclaim}),
	}
	expect := func(count int) {
		for want, c := range caches {
			var list corev1.PodList
			fixture.Eventually(t, func() error {
				if err := c.List(t.Context(), &list, client.UnsafeDisableDeepCopy); err != nil || len(list.Items) != count {
					return errors.Join(fmt.Errorf("got %d Pods, want %d", len(list.Items), count), err)
				}
				return nil
			})
			copies := map[*string]bool{}
			for _, pod := range list.Items {
				arg := &pod.Spec.Containers[0].Args[0]
				if copies[arg] = true; *arg != want {
					t.Errorf("%s has %q, want %q", pod.Name, *arg, want)
				}
			}
			if len(copies) != count { // or a write to one would reach another
				t.Errorf("%d Pods have %d copies of %q", count, len(copies), want)
			}
		}
	}
	expect(4)
	put("e", "f", "g", "h")
	expect(8)
}

func TestBuiltInKindsAreThoseOfTheStockCache(t *testing.T) {
	server := cluster.New(t)
	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
	start := func(newCache cache.NewCacheFunc) cache.Cache {
		return run(t, newCache, proxy.Config(), cache.Options{})
	}
	split := ctrlcache.Options{Full: map[client.Object]labels.Selector{&corev1.Secret{}: labels.Nothing(), &rbacv1.ClusterRole{}: labels.Nothing()}}
	stock, caches := start(cache.New), map[string]cache.Cache{"whole": start(ctrlcache.New), "split": start(split.New)}

	for _, kind := range []struct {
		resource schema.GroupVersionResource
		typed    client.Object
		body     string
	}{
		{corev1.SchemeGroupVersion.WithResource("pods"), &corev1.Pod{}, `spec: {containers: [{name: c, image: i, resources: {limits: {cpu: 1500m}}}]}`},
		{corev1.SchemeGroupVersion.WithResource("secrets"), &corev1.Secret{}, `stringData: {key: value, empty: ""}`},
		{corev1.SchemeGroupVersion.WithResource("namespaces"), &corev1.Namespace{}, `spec: {}`},
		{rbacv1.SchemeGroupVersion.WithResource("clusterroles"), &rbacv1.ClusterRole{}, `rules: [{verbs: [get], nonResourceURLs: [/x]}]`},
	} {
		resource := fixture.For(t, server.Config(), kind.resource)
		for _, name := range []string{"listed", "watched", "watched-again"} {
			written := resource.PutYAML(t, fmt.Sprintf(`{metadata: {name: %s, annotations: {%s: "{}"}}, %s}`, name, corev1.LastAppliedConfigAnnotation, kind.body))
			key := client.ObjectKey{Namespace: "default", Name: written.GetName()}
			for _, example := range []client.Object{kind.typed, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}} {
				example.GetObjectKind().SetGroupVersionKind(resource.GVK())
				read := func(c cache.Cache) client.Object {
					obj := example.DeepCopyObject().(client.Object)
					fixture.Eventually(t, func() error { return c.Get(t.Context(), key, obj) })
					return obj
				}
				for title, c := range caches {
					if diff := cmp.Diff(read(stock), read(c)); diff != "" {
						t.Errorf("%s %s as %T in the %s cache (-stock +ours):\n%s", name, resource.GVK().Kind, example, title, diff)
					}
				}
			}
		}
		inProtobuf := 0
		for _, request := range proxy.RequestsFor(faultproxy.AnyWatch, kind.resource) {
			if strings.HasPrefix(request.Accept, runtime.ContentTypeProtobuf+",") {
				inProtobuf++
			}
		}
		if inProtobuf < 1+len(caches) {
			t.Errorf("%s were watched in protobuf %d times, want once by each cache", kind.resource.Resource, inProtobuf)
		}
	}
}
