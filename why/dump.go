package why

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// InDump returns a Walker that knows only objects, among which may be Events. Of
// two with one name the later counts, and the last hour ends with the newest Event.
//
// It also returns the objects from which all the others are reached: those with
// no owner among objects, and one of each cycle.
func InDump(objects []*unstructured.Unstructured, options Options) (_ *Walker, roots []Ref) {
	d := &dump{index: newIndex(), objects: map[Ref]duck.Object{}}
	var refs []Ref
	var events []duck.Object
	var newest time.Time
	for _, obj := range objects {
		if isEvent(obj.GroupVersionKind().GroupKind()) {
			event := duck.Convert(warningShape, obj)
			if last := event.(*warning).last(); last.After(newest) {
				newest = last.Time
			}
			events = append(events, event)
			continue
		}
		judged := duck.Convert(options.duck(), obj)
		if d.objects[refOf(judged)] == nil {
			refs = append(refs, refOf(judged))
		}
		d.objects[refOf(judged)] = judged
	}
	for _, ref := range refs {
		d.add(d.objects[ref])
	}
	d.addWarnings(events, newest)
	return &Walker{options.duck(), d}, d.rootsAmong(refs)
}

type dump struct {
	*index
	objects map[Ref]duck.Object
}

func (*dump) absence() string { return "it is not in the input" }

func (d *dump) around(context.Context, string) *index { return d.index }

func (d *dump) get(_ context.Context, ref Ref) (duck.Object, error) {
	for _, ref.Namespace = range []string{ref.Namespace, metav1.NamespaceNone} {
		if obj := d.objects[ref]; obj != nil {
			return obj, nil
		}
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Group: ref.Group, Resource: ref.Kind}, ref.Name)
}

func (d *dump) rootsAmong(refs []Ref) (roots []Ref) {
	owned, ownerOf := map[Ref][]duck.Object{}, map[Ref]Ref{}
	for _, ref := range refs {
		owned[ref] = d.ownedBy(d.objects[ref])
		for _, obj := range owned[ref] {
			ownerOf[refOf(obj)] = ref
		}
	}
	reached := map[Ref]bool{}
	start := func(root Ref) {
		roots, reached[root] = append(roots, root), true
		for next := []Ref{root}; len(next) > 0; next = next[1:] {
			for _, obj := range owned[next[0]] {
				if !reached[refOf(obj)] {
					next, reached[refOf(obj)] = append(next, refOf(obj)), true
				}
			}
		}
	}
	for _, ref := range refs {
		if _, isOwned := ownerOf[ref]; !isOwned {
			start(ref)
		}
	}
	// What is left is in a cycle or below one, so its owners lead to that.
	for _, ref := range refs {
		if !reached[ref] {
			for climbed := map[Ref]bool{}; !climbed[ref]; ref = ownerOf[ref] {
				climbed[ref] = true
			}
			start(ref)
		}
	}
	return roots
}
