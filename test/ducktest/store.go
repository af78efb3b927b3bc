package ducktest

import (
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// A store has the objects of one resource, and a log of their changes from which
// watches are answered. client-go's fake gives no resourceVersions, and its watch
// ignores selectors, misses deletions since the list, and panics at 100 unread events.
type store struct {
	current  map[cache.ObjectName]*object
	log      []change // a resourceVersion is a length of it
	onChange func(change)
}

// A change has no before for a creation, and no after for a deletion.
type change struct{ before, after *object }

// newStore starts the log with an empty change, since 0 is no resourceVersion.
func newStore(onChange func(change)) *store {
	return &store{current: map[cache.ObjectName]*object{}, log: []change{{}}, onChange: onChange}
}

// record gives obj its resourceVersion and keeps a copy, or deletes for nil. The
// caller holds the client's lock.
func (s *store) record(name cache.ObjectName, obj *object) {
	c := change{before: s.current[name]}
	if delete(s.current, name); obj != nil {
		obj.SetResourceVersion(strconv.Itoa(len(s.log) + 1))
		c.after = obj.DeepCopy()
		s.current[name] = c.after
	}
	s.log = append(s.log, c)
	s.onChange(c)
}

// inVersion returns a copy of obj, which may be stored in another version of its CRD.
func inVersion(obj *object, gvk schema.GroupVersionKind) *object {
	obj = obj.DeepCopy()
	obj.SetAPIVersion(gvk.GroupVersion().String())
	return obj
}

func (s *store) list(f filter) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(f.kind.GroupVersion().WithKind(f.kind.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(len(s.log)))
	for _, obj := range s.current {
		if f.matches(obj) {
			list.Items = append(list.Items, *inVersion(obj, f.kind))
		}
	}
	return list
}

type filter struct {
	kind      schema.GroupVersionKind
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

func newFilter(kind schema.GroupVersionKind, namespace string, opts metav1.ListOptions) (f filter, err error) {
	f.kind, f.namespace = kind, namespace
	if f.labels, err = labels.Parse(opts.LabelSelector); err == nil {
		f.fields, err = fields.ParseSelector(opts.FieldSelector)
	}
	if err != nil {
		return f, apierrors.NewBadRequest(err.Error())
	}
	for _, r := range f.fields.Requirements() {
		if !selectableFields(&object{}).Has(r.Field) {
			return f, apierrors.NewBadRequest("field label not supported: " + r.Field + "; ducktest selects only by name and namespace")
		}
	}
	return f, nil
}

func (f filter) matches(obj *object) bool {
	return obj != nil && (f.namespace == "" || f.namespace == obj.GetNamespace()) &&
		f.labels.Matches(labels.Set(obj.GetLabels())) &&
		f.fields.Matches(selectableFields(obj))
}

func selectableFields(obj *object) fields.Set {
	return fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
}

func (f filter) eventFor(c change, version int) (watch.Event, bool) {
	switch was, is := f.matches(c.before), f.matches(c.after); {
	case was && is:
		return watch.Event{Type: watch.Modified, Object: inVersion(c.after, f.kind)}, true
	case is:
		return watch.Event{Type: watch.Added, Object: inVersion(c.after, f.kind)}, true
	case was:
		last := inVersion(c.before, f.kind)
		last.SetResourceVersion(strconv.Itoa(version))
		return watch.Event{Type: watch.Deleted, Object: last}, true
	}
	return watch.Event{}, false
}
