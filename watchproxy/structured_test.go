package watchproxy_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/watchproxy"
)

func widget(name string, address any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"name": name, "namespace": "shop"},
		"status":   map[string]any{"address": address},
	}}
}

func structured(ctx context.Context, upstream watch.Interface, obj runtime.Object) watch.Interface {
	w, err := watchproxy.AsStructuredWatcher(func(context.Context, metav1.ListOptions) (watch.Interface, error) {
		return upstream, nil
	}, obj)(ctx, metav1.ListOptions{})
	if err != nil {
		panic(err)
	}
	return w
}

func ExampleAsStructuredWatcher() {
	// In a program, the upstream is client.Resource(gvr).Watch.
	upstream := watch.NewRaceFreeFake()
	upstream.Add(widget("front", "not an object"))
	upstream.Modify(widget("front", map[string]any{"url": "http://front.shop"}))
	upstream.Stop()

	for event := range structured(context.Background(), upstream, &duckv1.AddressableType{}).ResultChan() {
		switch obj := event.Object.(type) {
		case *metav1.Status:
			fmt.Println(event.Type, obj.Code, obj.Details.Name, obj.Details.Causes[0].Field)
		case *duckv1.AddressableType:
			fmt.Println(event.Type, obj.Name, obj.Status.Address.URL)
		}
	}
	// Output:
	// ERROR 422 front status.address
	// MODIFIED front http://front.shop
}

// bare has no metadata.
type bare struct {
	metav1.TypeMeta
	Status struct {
		Address int `json:"address"`
	} `json:"status"`
}

func (b *bare) DeepCopyObject() runtime.Object { return new(*b) }

func TestAsStructuredWatcher(t *testing.T) {
	kind := metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Widget"}
	onlyMetadata := &duckv1.AddressableType{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{Name: "w", Namespace: "shop"}}
	expired := &metav1.Status{Code: 410}
	for name, tc := range map[string]struct {
		example  runtime.Object
		typ      watch.EventType
		in, want runtime.Object
	}{
		"a malformed object's deletion is plain": {&duckv1.AddressableType{}, watch.Deleted, widget("w", true), onlyMetadata},
		"a bookmark need not fit":                {&duckv1.AddressableType{}, watch.Bookmark, widget("w", true), onlyMetadata},
		"the server's errors pass through":       {&duckv1.AddressableType{}, watch.Error, expired, expired},
		"a type may lack metadata":               {&bare{}, watch.Deleted, widget("w", true), &bare{TypeMeta: kind}},
		"the example's contents are ignored": {
			&duckv1.AddressableType{ObjectMeta: metav1.ObjectMeta{UID: "leak"}}, watch.Added, widget("w", nil), onlyMetadata,
		},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := watch.NewRaceFreeFake()
			upstream.Action(tc.typ, tc.in)
			w := structured(t.Context(), upstream, tc.example)
			defer w.Stop()
			if diff := cmp.Diff(watch.Event{Type: tc.typ, Object: tc.want}, <-w.ResultChan()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAsStructuredWatcherStopsItsUpstream(t *testing.T) {
	for name, end := range map[string]func(watch.Interface, context.CancelFunc){
		"Stop":   func(w watch.Interface, _ context.CancelFunc) { w.Stop(); w.Stop() },
		"cancel": func(_ watch.Interface, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			events := make(chan watch.Event)
			upstream := watch.NewProxyWatcher(events)
			w := structured(ctx, upstream, &duckv1.AddressableType{})
			events <- watch.Event{Type: watch.Added, Object: widget("unread", nil)}
			end(w, cancel)
			<-upstream.StopChan()
			if event, open := <-w.ResultChan(); open {
				t.Errorf("got %v after the end", event)
			}
		})
	}
}
