package ctrlcache

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/informerfactory/ctrlcache"
)

func TestPartsAreSharedAfterTheTransform(t *testing.T) {
	t.Parallel()
	const text = `{metadata: {name: %s, labels: {a: b}}, spec: {color: %s, size: 1, tags: [p, q, r]}}`
	kind := install(t, fmt.Sprintf(text, "a", "red"), fmt.Sprintf(text, "b", "red"), fmt.Sprintf(text, "c", "red"))
	// Given a shared part, this would change it a second time.
	c := start(t, ctrlcache.New, server.Config(), kind, cache.Options{DefaultTransform: func(obj any) (any, error) {
		w := obj.(*Widget)
		w.Labels["a"] += "!"
		w.Spec.Tags[0] += "!"
		*w.Spec.Size++
		return w, nil
	}})
	awaitList(t, c, "a=red b=red c=red")
	for _, name := range []string{"a", "b", "c", "d"} {
		kind.PutYAML(t, fmt.Sprintf(text, name, "blue"))
	}
	awaitList(t, c, "a=blue b=blue c=blue d=blue")

	var list WidgetList
	must(t, c.List(t.Context(), &list, client.UnsafeDisableDeepCopy))
	slices.SortFunc(list.Items, func(a, b Widget) int { return strings.Compare(a.Name, b.Name) })
	var longer [][]string
	for _, w := range list.Items {
		longer = append(longer, append(w.Spec.Tags, w.Name))
	}
	// The first to have a part may keep its own.
	if c, d := list.Items[2].Spec, list.Items[3].Spec; &c.Tags[0] != &d.Tags[0] || c.Size != d.Size {
		t.Error("a listed object and a watched one share no parts")
	}
	for i, w := range list.Items {
		if diff := cmp.Diff([]any{"b!", int32(2), []string{"p!", "q", "r", w.Name}}, []any{w.Labels["a"], *w.Spec.Size, longer[i]}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", w.Name, diff)
		}
	}
}
