package ctrlcache

import (
	"errors"
	"fmt"
	"math/rand"
	goruntime "runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// unpackable is what a transform may set, and only the type's own DeepCopy can copy.
type unpackable struct{ secret *int }

func byColor(obj client.Object) []string { return []string{obj.(*Widget).Spec.Color} }

func TestWhatAHandlerDoesReachesNothing(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]ctrlcache.Options{
		"by default":     {},
		"with stand-ins": {StandIns: true},
		"with stubs":     {Full: map[client.Object]labels.Selector{&Widget{}: labels.Set{"full": "yes"}.AsSelector()}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const text = `{metadata: {name: %s, labels: {a: b, full: "yes"}}, spec: {color: %s, size: 1, tags: [p, q]}}`
			kind := install(t, fmt.Sprintf(text, "a", "red"), fmt.Sprintf(text, "b", "red"), fmt.Sprintf(text, "unpackable", "red"),
				`{metadata: {name: bad}, spec: {size: large}}`)
			common := map[string]string{"set": "by the transform"}
			c := start(t, options.New, server.Config(), kind, cache.Options{DefaultTransform: func(obj any) (any, error) {
				w := obj.(*Widget)
				if w.Annotations = common; w.Name == "unpackable" {
					w.Note = unpackable{new(7)}
				}
				return w, nil
			}})
			must(t, c.IndexField(t.Context(), &Widget{}, "color", byColor))
			informer, err := c.GetInformer(t.Context(), &Widget{})
			must(t, err)
			var deletes, spoiled atomic.Int32
			spoil := func(obj any) {
				w := obj.(*Widget)
				if w.Labels["a"] == "spoiled" || w.Annotations["set"] == "spoiled" {
					spoiled.Add(1)
				}
				for _, m := range []map[string]string{w.Labels, w.Annotations} {
					for key := range m {
						m[key] = "spoiled"
					}
				}
				if w.Name, w.Spec.Color = "spoiled", "spoiled"; w.Spec.Size != nil {
					*w.Spec.Size, w.Spec.Tags[0] = 0, "spoiled"
				}
			}
			for range 2 {
				_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
					AddFunc: spoil, UpdateFunc: func(old, obj any) { spoil(old); spoil(obj) }, DeleteFunc: func(obj any) { spoil(obj); deletes.Add(1) },
				})
				must(t, err)
			}
			for _, name := range []string{"a", "c", "unpackable", "goes"} {
				kind.PutYAML(t, fmt.Sprintf(text, name, "blue"))
			}
			kind.Delete(t, "", "goes")
			fixture.Eventually(t, func() error {
				if deletes.Load() < 2 {
					return errors.New("the handlers have not had the last event")
				}
				return nil
			})

			ours := client.MatchingLabels{"a": "b"}
			awaitList(t, c, "a=blue b=red c=blue unpackable=blue", ours)
			awaitList(t, c, "a=blue c=blue unpackable=blue", ours, client.MatchingFields{"color": "blue"})
			var list WidgetList
			must(t, c.List(t.Context(), &list, ours))
			for _, w := range list.Items {
				if *w.Spec.Size != 1 || w.Spec.Tags[0] != "p" || w.Annotations["set"] != "by the transform" || spoiled.Load() > 0 {
					t.Errorf("got %+v, and the handlers %d spoiled objects", w, spoiled.Load())
				}
			}
			if err := c.Get(t.Context(), key("bad"), &Widget{}); !apierrors.IsInvalid(err) {
				t.Errorf("the malformed object gave %v", err)
			}
		})
	}
}

func TestAnObjectThatCannotBeCopiedHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: bad}}`, `{metadata: {name: good}}`)
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{DefaultTransform: func(obj any) (any, error) {
		if w := obj.(*Widget); w.Name == "bad" {
			w.Spec.Extra = []string{"on which DeepCopyJSONValue panics"}
		}
		return obj, nil
	}})
	awaitPartialList(t, c, "good=")
}

func TestAPlainKindLendsItsObjects(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}, spec: {size: 1}}`)
	lends := cache.Config{UnsafeDisableDeepCopy: new(true)}
	for name, tc := range map[string]struct {
		ours    ctrlcache.Options
		theirs  cache.Options
		isPlain bool
	}{
		"packed":                {},
		"by our option":         {ours: ctrlcache.Options{Plain: []client.Object{&Widget{}}}, isPlain: true},
		"by default":            {theirs: cache.Options{DefaultUnsafeDisableDeepCopy: new(true)}, isPlain: true},
		"by kind":               {theirs: cache.Options{ByObject: map[client.Object]cache.ByObject{&Widget{}: {UnsafeDisableDeepCopy: new(true)}}}, isPlain: true},
		"by namespace":          {theirs: cache.Options{DefaultNamespaces: map[string]cache.Config{"default": lends}}, isPlain: true},
		"by a kind's namespace": {theirs: cache.Options{ByObject: map[client.Object]cache.ByObject{&Widget{}: {Namespaces: map[string]cache.Config{"default": lends}}}}, isPlain: true},
		"but for this kind": {theirs: cache.Options{
			DefaultUnsafeDisableDeepCopy: new(true), ByObject: map[client.Object]cache.ByObject{&Widget{}: {UnsafeDisableDeepCopy: new(false)}},
		}},
	} {
		c := start(t, tc.ours.New, server.Config(), kind, tc.theirs)
		informer, err := c.GetInformer(t.Context(), &Widget{})
		must(t, err)
		if shared, ok := informer.(toolscache.SharedIndexInformer); ok { // one for several namespaces has no store
			if store := shared.GetStore(); slices.Contains(store.List(), store.List()[0]) != tc.isPlain {
				t.Errorf("%s: the store holds the object itself: %v", name, !tc.isPlain)
			}
		}
		var got Widget
		var list WidgetList
		must(t, errors.Join(c.Get(t.Context(), key("a"), &Widget{}), c.List(t.Context(), &list)))
		must(t, errors.Join(c.Get(t.Context(), key("a"), &got, client.UnsafeDisableDeepCopy), c.List(t.Context(), &list, client.UnsafeDisableDeepCopy)))
		if got.Spec.Size != list.Items[0].Spec.Size || *got.Spec.Size != 1 {
			t.Errorf("%s: two reads without a copy do not share their object", name)
		}
	}
}

func randomJSON(r *rand.Rand, depth int) any {
	switch n := r.Intn(8); {
	case n == 0 && depth > 0:
		return []any{randomJSON(r, depth-1), nil, []any{}}
	case n < 3 && depth > 0:
		return map[string]any{fmt.Sprint("k", r.Intn(5)): randomJSON(r, depth-1), "é": map[string]any{}}
	case n == 3:
		return r.Int63() - r.Int63()
	case n == 4:
		return r.NormFloat64()
	case n == 5:
		return r.Intn(2) == 0
	}
	return fmt.Sprintf("%0*d", r.Intn(3)*r.Intn(3000), r.Intn(100))
}

func TestRandomObjectsAreThoseOfTheStockCache(t *testing.T) {
	t.Parallel()
	const objects = 60
	r, kind := rand.New(rand.NewSource(1)), install(t)
	put := func(n int) {
		metadata := map[string]any{"name": fmt.Sprint("w", n), "labels": map[string]any{"n": fmt.Sprint(r.Intn(3))}, "ownerReferences": []any{
			map[string]any{"apiVersion": "v1", "kind": "Pod", "name": "owner", "uid": fmt.Sprint(n % 4), "controller": true},
		}}
		kind.Put(t, map[string]any{"metadata": metadata, "spec": map[string]any{"size": int64(r.Intn(3)), "color": fmt.Sprint("c", r.Intn(3)), "extra": randomJSON(r, 4)}})
	}
	for n := range objects / 2 {
		put(n)
	}
	// Neither JSON nor protobuf would keep these.
	moment := metav1.NewTime(time.Unix(1e9, 5).In(time.FixedZone("far", 3600)))
	opts := cache.Options{DefaultTransform: func(obj any) (any, error) {
		if w, ok := obj.(*Widget); ok {
			w.Kind, w.Note, w.DeletionTimestamp, w.Finalizers = "SetByTheTransform", int64(len(w.Name)), &moment, []string{}
		}
		return obj, nil
	}}
	ours, stock := start(t, ctrlcache.New, server.Config(), kind, opts), start(t, cache.New, server.Config(), kind, opts)
	examples := []client.Object{&Widget{}, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}}
	stores := map[cache.Cache][]toolscache.Store{}
	for _, example := range examples {
		example.GetObjectKind().SetGroupVersionKind(kind.GVK())
		for _, c := range []cache.Cache{ours, stock} {
			informer, err := c.GetInformer(t.Context(), example)
			must(t, err)
			stores[c] = append(stores[c], informer.(toolscache.SharedIndexInformer).GetStore())
		}
	}
	for n := objects / 4; n < objects; n++ {
		put(n)
	}
	for n := range objects {
		for i, example := range examples {
			fixture.Eventually(t, func() error {
				name := key(fmt.Sprint("w", n))
				got, want := example.DeepCopyObject().(client.Object), example.DeepCopyObject().(client.Object)
				err := errors.Join(ours.Get(t.Context(), name, got), stock.Get(t.Context(), name, want))
				gotStored, _, _ := stores[ours][i].GetByKey(name.String())
				wantStored, _, _ := stores[stock][i].GetByKey(name.String())
				if err == nil && !equality.Semantic.DeepEqual([]any{want, wantStored}, []any{got, gotStored}) {
					err = fmt.Errorf("-stock +ours:\n%s", cmp.Diff([]any{want, wantStored}, []any{got, gotStored}))
				}
				return err
			})
		}
	}
}

func TestAnIndexIsAskedOnceForEachVersion(t *testing.T) {
	t.Parallel()
	kind := install(t)
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{})
	var calls atomic.Int32
	must(t, c.IndexField(t.Context(), &Widget{}, "color", func(obj client.Object) []string {
		calls.Add(1)
		return byColor(obj)
	}))
	must(t, c.IndexField(t.Context(), &Widget{}, "all", func(client.Object) []string { return []string{"all"} }))
	awaitList(t, c, "") // a first list would skip versions
	for _, color := range []string{"red", "green", "blue"} {
		kind.PutYAML(t, fmt.Sprintf(`{metadata: {name: a}, spec: {color: %s}}`, color))
	}
	awaitList(t, c, "a=blue", client.MatchingFields{"color": "blue", "all": "all"})
	awaitList(t, c, "", client.MatchingFields{"color": "red", "all": "all"})
	if calls.Load() != 3 {
		t.Errorf("it was asked %d times about three versions", calls.Load())
	}
}

func TestTheNamesThatAQueueKeepsAreApartFromTheirObject(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: owner, uid: u}]}, spec: {color: red}}`)
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{})
	awaitList(t, c, "a=red")
	var w Widget
	must(t, c.Get(t.Context(), key("a"), &w))
	kept, shared := []string{w.Name, w.Namespace, w.OwnerReferences[0].Name}, weak.Make(unsafe.StringData(w.Spec.Color))
	w = Widget{}
	fixture.Eventually(t, func() error {
		if goruntime.GC(); shared.Value() != nil {
			return fmt.Errorf("%q keep the rest of their object", kept)
		}
		return nil
	})
}

func TestARemovedInformerAnswersForNoList(t *testing.T) {
	t.Parallel()
	kind := install(t, `{metadata: {name: a}}`, `{metadata: {name: bad}, spec: 1}`)
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{})
	informer, err := c.GetInformer(t.Context(), &Widget{})
	must(t, err)
	isBusy, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { close(isBusy); <-release }})
	must(t, err)
	<-isBusy
	must(t, c.RemoveInformer(t.Context(), &Widget{}))
	kind.Delete(t, "", "bad")
	awaitList(t, c, "a=")
}
