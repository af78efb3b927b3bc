package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
)

// A release is what a wait is for, and the kinds that this has led to.
type release struct {
	sought  []*sought
	ignored []*argument
	// discovers is set if no kind was named. gaps are then why there may be more.
	discovers bool
	gaps      []error

	resources map[schema.GroupResource]*resource
	// spansNamespaces is set if a name does not say where an object is.
	spansNamespaces bool
	breadth         breadth
}

// An argument is RESOURCE or RESOURCE/NAME.
type argument struct {
	text, resource, name string
	// kinds are those that it was last found to mean.
	kinds []kinds.Kind
	// isUsed is set once it has excused something.
	isUsed bool
}

func parseArguments(texts []string) ([]*argument, error) {
	var args []*argument
	for _, text := range texts {
		resource, name, hasName := strings.Cut(text, "/")
		if resource == "" || (hasName && name == "") || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q is not RESOURCE or RESOURCE/NAME", text)
		}
		args = append(args, &argument{text: text, resource: resource, name: name})
	}
	return args, nil
}

// A sought is a kind as it was asked for: by an argument, by objects, or by discovery.
type sought struct {
	argument
	kind  schema.GroupVersionKind
	wants []*want
	// err says why it has no kinds.
	err error
}

// A want is one object or, without a name, all that are selected of a kind.
type want struct {
	name string
	// applied is the object that was given, if any.
	applied metav1.Object
}

// A place is a namespace and a name. Either is empty where it does not limit.
type place = cache.ObjectName

// covering returns the value of the narrowest place that takes in an object's.
func covering[V any](m map[place]*V, at place) *V {
	return cmp.Or(m[at], m[place{Name: at.Name}], m[place{Namespace: at.Namespace}], m[place{}])
}

// seek records what the wait is for.
func (g *gate) seek(objects []duck.Object) error {
	switch {
	case len(objects) > 0 && g.selects():
		return errors.New("give objects or select them, not both")
	case len(objects) == 0 && !g.selects():
		return errors.New("there is no object to wait for")
	}
	g.ignored, _ = parseArguments(g.Ignore) // Validate has seen these
	named, _ := parseArguments(g.Resources)
	for _, arg := range named {
		g.sought = append(g.sought, &sought{argument: *arg, wants: []*want{{name: arg.name}}})
	}
	g.discovers = len(objects)+len(named) == 0

	byKind := map[schema.GroupVersionKind]*sought{}
	for i, obj := range objects {
		if v := reflect.ValueOf(obj); !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil()) {
			return fmt.Errorf("object %d is nil", i)
		}
		kind, err := g.kindOf(obj)
		switch {
		case err != nil:
			return fmt.Errorf("object %d: %w", i, err)
		case obj.GetName() == "":
			return fmt.Errorf("object %d, a %s, has no name; give it as the server returned it", i, kind.Kind)
		case byKind[kind] == nil:
			byKind[kind] = &sought{kind: kind}
			g.sought = append(g.sought, byKind[kind])
		}
		byKind[kind].wants = append(byKind[kind].wants, &want{name: obj.GetName(), applied: obj})
	}
	return nil
}

func (g *gate) kindOf(obj duck.Object) (schema.GroupVersionKind, error) {
	if kind := obj.GetObjectKind().GroupVersionKind(); kind.Kind != "" && kind.Version != "" {
		return kind, nil
	}
	if typed, ok := obj.(runtime.Object); ok {
		for _, typer := range []runtime.ObjectTyper{cmp.Or[runtime.ObjectTyper](g.Scheme, scheme.Scheme), scheme.Scheme} {
			if found, _, err := typer.ObjectKinds(typed); err == nil {
				return found[0], nil
			}
		}
	}
	return schema.GroupVersionKind{}, fmt.Errorf("%T %q has no apiVersion and kind; set them, or Options.Scheme", obj, obj.GetName())
}

// namespaceOf returns where to look for a want of a kind that has namespaces.
func (g *gate) namespaceOf(w *want) string {
	switch {
	case g.AllNamespaces:
		return metav1.NamespaceAll
	case w.applied != nil:
		return cmp.Or(w.applied.GetNamespace(), g.DefaultNamespace)
	}
	return g.DefaultNamespace
}

// adopt brings the kinds, and so the watches, up to a survey.
func (g *gate) adopt(ctx context.Context, survey *kinds.Survey) {
	// Whether a kind has a status may take its schema to know, and so every CRD.
	if g.discovers || (g.Duck.Deriver != nil && slices.ContainsFunc(g.sought, func(s *sought) bool { return s.isInDoubt(survey) })) {
		var err error
		if survey, err = survey.For(ctx, g.Duck); err != nil {
			return // ctx has ended
		}
	}
	hasChanged := g.survey == nil
	g.survey = survey
	update := func(arg *argument, found []kinds.Kind) {
		isSame := func(a, b kinds.Kind) bool { return a.Key(g.readAs) == b.Key(g.readAs) }
		hasChanged = hasChanged || !slices.EqualFunc(arg.kinds, found, isSame)
		arg.kinds = found
	}
	for _, arg := range g.ignored {
		if found, err := survey.Resolve(arg.text); err == nil {
			update(arg, found)
		}
	}
	if g.discovers {
		found := survey.KindsOf(ctx, g.Duck)
		g.gaps = found.Gaps
		if g.seeksLeftovers() {
			found.Kinds = slices.Concat(found.Kinds, slices.DeleteFunc(survey.Listable(), func(k kinds.Kind) bool { return k.HasStatus || !k.Watchable }))
		}
		for _, kind := range found.Kinds {
			if kind.Namespaced || g.Namespace == "" || g.AllNamespaces {
				update(&g.soughtAs(kind.String()).argument, []kinds.Kind{kind})
			}
		}
	} else {
		for _, s := range g.sought {
			update(&s.argument, s.resolve(survey))
		}
	}
	if hasChanged {
		g.plan(ctx)
	}
}

// seeksLeftovers reports whether a deletion waits for the kinds that have no status too.
// Without a label, their objects could not be told from those that every namespace has.
func (g *gate) seeksLeftovers() bool {
	return g.discovers && g.isDeletion && isHealth(g.Duck) && g.Labels != nil && !g.Labels.Empty()
}

// soughtAs returns the sought for the whole of a resource that was discovered.
func (g *gate) soughtAs(resource string) *sought {
	i := slices.IndexFunc(g.sought, func(s *sought) bool { return s.resource == resource })
	if i < 0 {
		i, g.sought = len(g.sought), append(g.sought, &sought{argument: argument{resource: resource}, wants: []*want{{}}})
	}
	return g.sought[i]
}

func (s *sought) isInDoubt(survey *kinds.Survey) bool {
	return slices.ContainsFunc(s.resolve(survey), func(k kinds.Kind) bool { return k.HasStatus && !k.StatusSubresource })
}

// resolve returns its kinds as of a survey, or sets err. A kind that was found
// stays while its CRD is away, and moves to another version if its own is withdrawn.
func (s *sought) resolve(survey *kinds.Survey) (found []kinds.Kind) {
	switch {
	case len(s.kinds) > 0:
		for _, kind := range s.kinds {
			found = append(found, survey.Current(kind))
		}
	case s.text != "":
		found, s.err = survey.Resolve(s.text)
	default:
		var kind kinds.Kind
		if kind, s.err = survey.KindOf(s.kind); s.err == nil {
			found = []kinds.Kind{kind}
		}
	}
	return found
}

// plan sorts the wants by resource, and watches each resource anew that has changed.
func (g *gate) plan(ctx context.Context) {
	next := map[schema.GroupResource]*resource{}
	namespaces := map[string]bool{} // those of the objects that count
	for _, s := range g.sought {
		if len(s.kinds) == 0 {
			for _, w := range s.wants {
				namespaces[g.namespaceOf(w)] = namespaces[g.namespaceOf(w)] || g.excuseUnfound(s, w) == ""
			}
		}
		for _, kind := range s.kinds {
			r := next[kind.Resource.GroupResource()]
			if r == nil {
				r = newResource(kind)
				next[kind.Resource.GroupResource()] = r
			}
			for _, w := range s.wants {
				at, excuse := place{Name: w.name}, g.excuse(kind.GroupKind(), w.name, w.applied)
				if kind.Namespaced {
					at.Namespace = g.namespaceOf(w)
					namespaces[at.Namespace] = namespaces[at.Namespace] || excuse == ""
				}
				if excuse != "" && w.name != "" {
					r.excused[at] = excuse
				} else {
					r.wants[at] = w
				}
			}
		}
	}
	g.spansNamespaces = g.AllNamespaces || len(namespaces) > 1 || (len(namespaces) == 1 && !hasKey(namespaces, g.DefaultNamespace))
	maps.DeleteFunc(namespaces, func(_ string, counts bool) bool { return !counts })
	if g.Namespace != "" && !g.selects() && len(namespaces) > 0 && !namespaces[g.Namespace] {
		g.refusal = fmt.Errorf("no object is in namespace %s: they say that they are in %s, which would be another release. "+
			"Render them for that namespace, as helm get manifest does; or, if they belong there, give no namespace",
			g.Namespace, bulletin.Few(slices.Sorted(maps.Keys(namespaces)), 3))
		return
	}

	g.breadth = breadthFor(slices.Collect(maps.Values(next)))
	for name, r := range next {
		last := g.resources[name]
		if last != nil && last.kind.Key(g.readAs) == r.kind.Key(g.readAs) && maps.Equal(last.wants, r.wants) {
			last.excused = r.excused
			continue
		}
		if last != nil {
			r.succeed(last)
		}
		g.resources[name] = r
		g.watch(ctx, r)
	}
}

func hasKey[K comparable, V any](m map[K]V, key K) bool {
	_, ok := m[key]
	return ok
}
