package ducktest

import (
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
)

// A store is one resource. client-go's fake does the writes. Lists and watches
// are answered from a log of them, because the fake's own watch ignores
// selectors, misses deletions since the list, and panics at 100 unread events.
type store struct {
	fake *fake.FakeDynamicClient
	kind schema.GroupVersionKind

	mu      sync.Mutex
	current map[cache.ObjectName]*unstructured.Unstructured
	log     []change      // a resourceVersion is a length of it
	grown   chan struct{} // closed and replaced at each change
}

// A change has no before for a creation, and no after for a deletion.
type change struct{ before, after *unstructured.Unstructured }

func newStore(resource schema.GroupVersionResource, kind string, objects []*unstructured.Unstructured) *store {
	s := &store{
		fake:    fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: kind + "List"}),
		kind:    resource.GroupVersion().WithKind(kind),
		current: map[cache.ObjectName]*unstructured.Unstructured{}, grown: make(chan struct{}),
	}
	for _, obj := range objects {
		_ = s.fake.Tracker().Create(resource, obj, obj.GetNamespace()) // NewClient has refused duplicates
		s.record(cache.MetaObjectToName(obj), obj)
	}
	s.fake.PrependReactor("*", "*", s.react)
	s.fake.PrependWatchReactor("*", s.watch)
	return s
}

func (s *store) react(action clienttesting.Action) (bool, runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if list, ok := action.(clienttesting.ListActionImpl); ok {
		return true, s.list(filter{list.Namespace, list.ListRestrictions.Labels, list.ListRestrictions.Fields}), nil
	}
	handled, result, err := clienttesting.ObjectReaction(s.fake.Tracker())(action)
	if err != nil || action.GetVerb() == "get" {
		return handled, result, err
	}
	if deletion, ok := action.(clienttesting.DeleteActionImpl); ok {
		s.record(cache.NewObjectName(deletion.Namespace, deletion.Name), nil)
	} else if obj, ok := result.(*unstructured.Unstructured); ok {
		s.record(cache.MetaObjectToName(obj), obj)
	}
	return handled, result, nil
}

func (s *store) record(name cache.ObjectName, obj *unstructured.Unstructured) {
	c := change{before: s.current[name]}
	if delete(s.current, name); obj != nil {
		c.after = obj.DeepCopy()
		c.after.SetResourceVersion(strconv.Itoa(len(s.log) + 1))
		s.current[name] = c.after
	}
	s.log = append(s.log, c)
	close(s.grown)
	s.grown = make(chan struct{})
}

func (s *store) list(f filter) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(s.kind.GroupVersion().WithKind(s.kind.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(len(s.log)))
	for _, obj := range s.current {
		if f.matches(obj) {
			list.Items = append(list.Items, *obj.DeepCopy())
		}
	}
	return list
}

// watch replays the log from the given version, or else from its start.
func (s *store) watch(action clienttesting.Action) (bool, watch.Interface, error) {
	restrictions := action.(clienttesting.WatchAction).GetWatchRestrictions()
	f := filter{action.GetNamespace(), restrictions.Labels, restrictions.Fields}
	next, _ := strconv.Atoi(restrictions.ResourceVersion)
	events := make(chan watch.Event)
	watcher := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		for next = max(next, 0); ; {
			s.mu.Lock()
			log, grown := s.log, s.grown
			s.mu.Unlock()
			for ; next < len(log); next++ {
				if event, ok := f.eventFor(log[next], next+1); ok {
					select {
					case events <- event:
					case <-watcher.StopChan():
						return
					}
				}
			}
			select {
			case <-grown:
			case <-watcher.StopChan():
				return
			}
		}
	}()
	return true, watcher, nil
}

type filter struct {
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

func (f filter) matches(obj *unstructured.Unstructured) bool {
	return obj != nil && (f.namespace == "" || f.namespace == obj.GetNamespace()) &&
		f.labels.Matches(labels.Set(obj.GetLabels())) &&
		f.fields.Matches(fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()})
}

func (f filter) eventFor(c change, version int) (watch.Event, bool) {
	switch was, is := f.matches(c.before), f.matches(c.after); {
	case was && is:
		return watch.Event{Type: watch.Modified, Object: c.after.DeepCopy()}, true
	case is:
		return watch.Event{Type: watch.Added, Object: c.after.DeepCopy()}, true
	case was:
		last := c.before.DeepCopy()
		last.SetResourceVersion(strconv.Itoa(version))
		return watch.Event{Type: watch.Deleted, Object: last}, true
	}
	return watch.Event{}, false
}
