package duck

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/internal/jsonas"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// A position is one place in a duck. Its methods repeat on stored JSON what
// changed between two views of it, and alter none of the three.
type position struct {
	path plan.Path
	// node is the Go type here, or nil where only the JSON is known.
	node *plan.Node
}

func (p position) is(kind plan.Kind) bool { return p.node != nil && p.node.Kind == kind }

func (p position) dereferenced() position {
	for p.is(plan.Pointer) {
		p.node = p.node.Elem
	}
	return p
}

func (p position) member(name string) position {
	child := position{path: append(slices.Clip(p.path), plan.Member(name))}
	if p.is(plan.Map) {
		child.node = p.node.Elem
	} else if p.is(plan.Struct) {
		if field := p.node.Field(name); field != nil {
			child.node = field.Node
		}
	}
	return child
}

func (p position) entry(index int) position {
	child := position{path: append(slices.Clip(p.path), plan.Step{Index: index})}
	if p.is(plan.Slice) {
		child.node = p.node.Elem
	}
	return child
}

func (p position) edit(stored, before, after any) (any, error) {
	if reflect.DeepEqual(before, after) {
		return stored, nil
	}
	switch after := after.(type) {
	case map[string]any:
		return p.dereferenced().editObject(jsonas.Object(stored), jsonas.Object(before), after)
	case []any:
		return p.dereferenced().editList(jsonas.List(stored), jsonas.List(before), after)
	}
	return after, nil
}

func (p position) editObject(stored, before, after map[string]any) (map[string]any, error) {
	out := make(map[string]any, len(stored))
	maps.Copy(out, stored)
	for _, name := range namesIn(before, after) {
		was, had := before[name]
		now, has := after[name]
		if p.is(plan.Struct) { // where null and absent both mean a nil field
			had, has = was != nil, now != nil
		}
		if had == has && reflect.DeepEqual(was, now) {
			continue
		}
		child, key := p.member(name), p.spelling(stored, name)
		if !has && p.is(plan.Struct) && child.is(plan.Bool) { // were it left out, a default of true would undo it
			now, has = false, true
		}
		if p.is(plan.Struct) && stored[key] != nil {
			was, now = child.orEmpty(was), child.orEmpty(now)
		}
		value, err := child.edit(stored[key], was, now)
		if err != nil {
			return nil, err
		}
		out[key] = value
		if !has && (len(jsonas.Object(value)) == 0 || reflect.DeepEqual(value, now)) {
			delete(out, key)
		}
	}
	return out, nil
}

// orEmpty spells out a struct or map that a tag left out for being empty. Unlike
// a nil pointer it is still there, with whatever else is stored in it.
func (p position) orEmpty(value any) any {
	switch {
	case value == nil && p.is(plan.Map):
		return map[string]any{}
	case value == nil && p.is(plan.Struct):
		zero, _ := toMap(reflect.New(p.node.Type).Interface()) // without it, all is taken as removed
		return zero
	}
	return value
}

// spelling returns the stored name that a field was read from. Decoding ignores
// case, and of several such names the last wins.
func (p position) spelling(stored map[string]any, name string) string {
	if p.is(plan.Struct) {
		field := p.node.Field(name)
		for _, key := range slices.Backward(namesIn(stored, nil)) {
			if strings.EqualFold(key, name) && p.node.Field(key) == field {
				return key
			}
		}
	}
	return name
}

func (p position) editList(stored, before, after []any) ([]any, error) {
	if len(stored) != len(before) {
		return nil, p.ambiguous(fmt.Sprintf("the duck holds %d of its %d entries", len(before), len(stored)))
	}
	origins, err := matchEntries(p, stored, before, after)
	if err != nil {
		return nil, err
	}
	out := make([]any, len(after))
	for n, origin := range origins {
		var kept, was any
		if origin != noOrigin {
			kept, was = stored[origin], before[origin]
		}
		if out[n], err = p.entry(n).edit(kept, was, after[n]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// hides reports whether stored holds anything that seen, the duck's view of it,
// has no place for.
func (p position) hides(stored, seen any) bool {
	p = p.dereferenced()
	for name, value := range jsonas.Object(stored) {
		child := p.member(name)
		view, known := jsonas.Object(seen)[name]
		if (!known && child.node == nil) || child.hides(value, view) {
			return true
		}
	}
	views := jsonas.List(seen)
	for n, value := range jsonas.List(stored) {
		if n >= len(views) || p.entry(n).hides(value, views[n]) {
			return true
		}
	}
	return false
}

func (p position) ambiguous(why string) error {
	return fmt.Errorf("%s: %w: %s", p.path, ErrAmbiguousEdit, why)
}
