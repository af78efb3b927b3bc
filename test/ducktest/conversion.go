// Package ducktest helps to test ducks and the code that uses them, with no
// server and no network: table-driven conversions, a check of a CRD, and an
// informer factory or a whole [Cluster] over YAML fixtures.
//
// It has no webhooks, controllers, access checks or CEL rules. For a real API
// server, use package pond.
package ducktest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// A Case is one object and what the duck T must make of it. It needs at least
// one of Want, WantPaths, Verdict and State.
type Case[T duck.Object] struct {
	Name string
	// YAML is the object. It may leave out apiVersion, kind and metadata, and may
	// be indented with the tabs of the Go source around it.
	YAML string

	// Want is the duck. Its type and its name are compared only if it has them,
	// and the rest of the metadata only if it has any.
	Want T
	// WantPaths says that the object is malformed, and gives the field of each
	// cause in its 422 Status, in any order: status.conditions[0].status.
	WantPaths []string

	// Verdict and State are compared if they are set.
	Verdict duck.Verdict
	State   duck.State
}

// Run runs each case as a subtest, in which the object is listed and watched
// through both sources: a dynamic client, and the direct watchproxy.Client.
// opts are for the comparison with Want.
func Run[T duck.Object](t *testing.T, cases []Case[T], opts ...cmp.Option) {
	t.Helper()
	var example T
	d, err := duck.Define(duck.Spec{Name: duck.ShapeOf(example).String(), Type: example})
	if err != nil {
		t.Fatal(err)
	}
	RunDefinition(t, d, cases, opts...)
}

// RunDefinition is [Run] for a duck with required paths, readiness or a schema.
// T is the definition's type, which for a schema is *unstructured.Unstructured.
func RunDefinition[T duck.Object](t *testing.T, d *duck.Definition, cases []Case[T], opts ...cmp.Option) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Helper()
			for _, failure := range c.failures(t.Context(), d, opts) {
				t.Error(failure)
			}
		})
	}
}

// failures gives each distinct failure once, with the routes that showed it.
func (c Case[T]) failures(ctx context.Context, d *duck.Definition, opts []cmp.Option) []string {
	if _, ok := d.New().(T); !ok {
		return []string{fmt.Sprintf("the duck %s is a %T, and the case is for a %T", d, d.New(), c.Want)}
	}
	if c.hasWant() && len(c.WantPaths) > 0 {
		return []string{"the case sets both Want and WantPaths"}
	}
	if !c.hasWant() && len(c.WantPaths) == 0 && c.Verdict == "" && c.State == "" {
		return []string{"the case wants nothing: set Want, WantPaths, Verdict or State"}
	}
	obj, err := parseCase(c.YAML)
	if err != nil {
		return []string{"YAML: " + err.Error()}
	}

	var failures []string
	routesOf := map[string][]string{}
	for _, route := range routes {
		var failure string
		if got, err := route.read(ctx, d, obj); err != nil {
			failure = err.Error()
		} else if failure = c.compare(d, got, opts); failure == "" {
			continue
		}
		if routesOf[failure] == nil {
			failures = append(failures, failure)
		}
		routesOf[failure] = append(routesOf[failure], route.name)
	}
	for i, failure := range failures {
		failures[i] = strings.Join(routesOf[failure], ", ") + ": " + failure
	}
	return failures
}

func (c Case[T]) hasWant() bool { return !reflect.ValueOf(&c.Want).Elem().IsZero() }

func (c Case[T]) compare(d *duck.Definition, got duck.Object, opts []cmp.Option) string {
	status := duck.Failure(got)
	switch {
	case len(c.WantPaths) > 0 && status == nil:
		return fmt.Sprintf("the object fits, but a 422 is wanted at %s", strings.Join(c.WantPaths, ", "))
	case len(c.WantPaths) > 0:
		var paths []string
		for _, cause := range status.Details.Causes {
			paths = append(paths, cause.Field)
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.WantPaths)), slices.Sorted(slices.Values(paths))); diff != "" {
			return fmt.Sprintf("%s\npaths (-want +got):\n%s", status.Message, diff)
		}
	case status != nil && c.hasWant():
		return status.Message
	}

	j := d.Judge(got)
	if c.Verdict != "" && j.Verdict != c.Verdict {
		return fmt.Sprintf("the verdict is %s, want %s: %+v", j.Verdict, c.Verdict, j.Readiness)
	}
	if c.State != "" && j.State != c.State {
		return fmt.Sprintf("the state is %s, want %s: %+v", j.State, c.State, j.Readiness)
	}
	if c.hasWant() {
		forgetUnwanted(c.Want, got)
		// A URL, for one, has unexported fields.
		everything := cmp.Exporter(func(reflect.Type) bool { return true })
		if diff := cmp.Diff(c.Want, got.(T), append(slices.Clip(opts), everything)...); diff != "" {
			return "duck (-want +got):\n" + diff
		}
	}
	return ""
}

// forgetUnwanted gives got the type and the metadata of want, where want leaves them out.
func forgetUnwanted(want, got duck.Object) {
	noKind, noName := want.GetObjectKind().GroupVersionKind().Kind == "", want.GetName() == ""
	if u, ok := got.(*unstructured.Unstructured); ok {
		if noKind {
			delete(u.Object, "apiVersion")
			delete(u.Object, "kind")
		}
		if noName && want.(*unstructured.Unstructured).Object["metadata"] == nil {
			delete(u.Object, "metadata")
		} else if noName {
			u.SetName("")
		}
		return
	}
	if noKind {
		got.GetObjectKind().SetGroupVersionKind(want.GetObjectKind().GroupVersionKind())
	}
	if meta, ok := got.(metav1.ObjectMetaAccessor); ok && noName {
		if fields, ok := meta.GetObjectMeta().(*metav1.ObjectMeta); ok && reflect.ValueOf(duck.Metadata(want).ObjectMeta).IsZero() {
			*fields = metav1.ObjectMeta{}
		}
		got.SetName("")
	}
}

func parseCase(text string) (map[string]any, error) {
	documents, err := manifest.Documents(strings.NewReader(dedent(text)))
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		documents = []any{map[string]any{}}
	}
	obj, ok := documents[0].(map[string]any)
	if !ok || len(documents) > 1 {
		return nil, fmt.Errorf("a case holds one object, not %d documents that begin with a %T", len(documents), documents[0])
	}
	for name, value := range map[string]any{"apiVersion": "ducktest.example/v1", "kind": "Example", "metadata": map[string]any{}} {
		if obj[name] == nil {
			obj[name] = value
		}
	}
	if meta, ok := obj["metadata"].(map[string]any); ok && meta["name"] == nil {
		meta["name"] = "example"
	}
	return obj, nil
}

// dedent removes the tabs that every line of a raw string literal begins with.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	tabs := len(text)
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			lines[i] = strings.TrimLeft(line, "\t")
		} else {
			tabs = min(tabs, len(line)-len(strings.TrimLeft(line, "\t")))
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, strings.Repeat("\t", tabs))
	}
	return strings.Join(lines, "\n")
}
