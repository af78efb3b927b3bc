package why

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// InDump returns a Walker that knows only objects, among which may be Events. Of
// two with one name the later counts, and the clock stands at the newest Event. An
// object is known to be missing only if others of its kind and namespace are there.
//
// It also returns the objects from which all the others are reached: those with
// no owner among objects, and one of each cycle.
func InDump(objects []*unstructured.Unstructured, options Options) (_ *Walker, roots []Ref) {
	d := &dump{index: newIndex(), shelves: map[schema.GroupKind]*shelf{}}
	var all, warnings []*object
	at := map[Ref]int{}
	for _, obj := range objects {
		if isEvent(obj.GroupVersionKind().GroupKind()) {
			o := digest(options.duck(), duck.Convert(warningShape, obj))
			if last := o.warning.last(); last.After(d.clock) {
				d.clock = last.Time
			}
			warnings = append(warnings, o)
			continue
		}
		o := digest(options.duck(), obj)
		if i, isRepeated := at[o.Ref]; isRepeated {
			all[i] = o
		} else {
			at[o.Ref], all = len(all), append(all, o)
		}
	}

	byKind := map[schema.GroupKind][]*object{events: warnings}
	for _, o := range all {
		byKind[o.groupKind()] = append(byKind[o.groupKind()], o)
	}
	var present []kinds.Kind
	for kind, objects := range byKind {
		d.shelves[kind] = newShelf(objects)
		resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
		present = append(present, kinds.Kind{Resource: resource, Kind: kind.Kind, Namespaced: len(d.shelves[kind].in) > 1, Watchable: true, HasStatus: true})
	}
	d.kinds = newCatalog(present, nil, func(schema.GroupKind) error { return errNotInDump })
	d.index.add(all)
	return &Walker{source: d}, d.index.rootsAmong(all)
}

var errNotInDump = excuse{errors.New("the input has none of that kind there")}

type dump struct {
	index   index
	kinds   *catalog
	shelves map[schema.GroupKind]*shelf
	clock   time.Time
}

func (d *dump) catalog(context.Context) (*catalog, error) { return d.kinds, nil }

func (d *dump) now() time.Time { return cmp.Or(d.clock, time.Now()) }

func (d *dump) owners() *index { return &d.index }

func (d *dump) shelf(_ context.Context, kind kinds.Kind, namespace string) (*shelf, error) {
	s := d.shelves[kind.GroupKind()]
	if len(s.in[namespace]) == 0 {
		return nil, errNotInDump
	}
	return s, nil
}

func (d *dump) get(ctx context.Context, kind kinds.Kind, namespace, name string) (*object, error) {
	s := d.shelves[kind.GroupKind()]
	if o := cmp.Or(s.named[Ref{Namespace: namespace, Name: name}], s.named[Ref{Name: name}]); o != nil {
		return o, nil
	}
	if kind.Namespaced && namespace == "" {
		return nil, errNoNamespace
	}
	_, err := d.shelf(ctx, kind, namespace)
	return nil, err
}

func (x index) rootsAmong(objects []*object) (roots []Ref) {
	var refs []Ref
	owned, ownerOf := map[Ref][]*object{}, map[Ref]Ref{}
	for _, o := range objects {
		refs, owned[o.Ref] = append(refs, o.Ref), x.ownedBy(o)
		for _, obj := range owned[o.Ref] {
			ownerOf[obj.Ref] = o.Ref
		}
	}
	reached := map[Ref]bool{}
	start := func(root Ref) {
		roots, reached[root] = append(roots, root), true
		for next := []Ref{root}; len(next) > 0; next = next[1:] {
			for _, obj := range owned[next[0]] {
				if !reached[obj.Ref] {
					next, reached[obj.Ref] = append(next, obj.Ref), true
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
