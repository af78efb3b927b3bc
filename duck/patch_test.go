package duck_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/duckwatch/duckwatch/duck"
)

type patchDuck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec patchSpec `json:"spec"`
}

type patchSpec struct {
	Items    []patchItem          `json:"items"`
	ByName   map[string]patchItem `json:"byName,omitempty"`
	Pointer  *patchItem           `json:"pointer,omitempty"`
	Optional patchItem            `json:"optional,omitzero"`
	CACerts  string               `json:"CACerts,omitempty"`
}

type patchItem struct {
	UID    string `json:"uid,omitempty"`
	Name   string `json:"name,omitempty"`
	Host   string `json:"host,omitempty"`
	Weight int    `json:"weight,omitempty"`
	Limits struct {
		CPU int `json:"cpu,omitempty"`
	} `json:"limits"`
}

// patchObject returns an object with these further members, written in YAML.
func patchObject(t *testing.T, members string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	head := "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, uid: u, resourceVersion: '7'}\n"
	if err := yaml.Unmarshal([]byte(head+members), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func readPatchDuck(stored *unstructured.Unstructured) *patchDuck {
	return duck.Convert(duck.ShapeOf(&patchDuck{}), stored).(*patchDuck)
}

func createPatch(t *testing.T, stored *unstructured.Unstructured, change func(*patchDuck)) ([]byte, error) {
	t.Helper()
	before := readPatchDuck(stored)
	after, err := duck.Copy(before)
	if err != nil {
		t.Fatal(err)
	}
	change(after)
	untouched := stored.DeepCopy()
	patch, err := duck.CreatePatch(stored, before, after)
	if diff := cmp.Diff(untouched, stored); diff != "" {
		t.Errorf("CreatePatch altered the stored object:\n%s", diff)
	}
	return patch, err
}

func applyPatch(t *testing.T, stored *unstructured.Unstructured, patch []byte) *unstructured.Unstructured {
	t.Helper()
	if patch == nil {
		return stored
	}
	ops, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		t.Fatal(err)
	}
	raw, _ := stored.MarshalJSON()
	if raw, err = ops.Apply(raw); err != nil {
		t.Fatalf("apply %s: %v", patch, err)
	}
	out := &unstructured.Unstructured{}
	if err := out.UnmarshalJSON(raw); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestCreatePatchKeepsWhatTheDuckLacks(t *testing.T) {
	const (
		named   = "spec: {items: [{name: a, x: 1}, {name: b, x: 2}, {name: c, x: 3}]}"
		unnamed = "spec: {items: [{host: a, weight: 1, x: 1}, {host: b, weight: 2, x: 2}]}"
		twins   = "spec: {items: [{host: a, x: 1}, {host: a, x: 2}]}"
	)
	for name, tc := range map[string]struct {
		stored string
		change func(*patchSpec)
		want   string // empty if the edit is ambiguous
	}{
		"siblings of a changed field": {
			"spec: {CACerts: old, x: 9007199254740993}\nother: {y: null}", func(s *patchSpec) { s.CACerts = "new" },
			"spec: {CACerts: new, x: 9007199254740993}\nother: {y: null}"},
		"a field stored in another case": {
			"spec: {caCerts: old}", func(s *patchSpec) { s.CACerts = "new" }, "spec: {caCerts: new}"},
		"a parent that the object lacks": {
			"", func(s *patchSpec) { s.CACerts = "new" }, "spec: {CACerts: new}"},
		"a parent that is null": {
			"spec: null", func(s *patchSpec) { s.CACerts = "new" }, "spec: {CACerts: new}"},
		"a parent that one entry lacks and another hides": {
			"spec: {items: [{name: a}, {name: b, limits: {x: 1}}]}",
			func(s *patchSpec) { s.Items[0].Limits.CPU, s.Items[1].Limits.CPU = 1, 2 },
			"spec: {items: [{name: a, limits: {cpu: 1}}, {name: b, limits: {cpu: 2, x: 1}}]}"},
		"an omitted struct that is filled": {
			"spec: {optional: {x: 1}}", func(s *patchSpec) { s.Optional.Host = "a" }, "spec: {optional: {host: a, x: 1}}"},
		"a struct emptied until it is omitted": {
			"spec: {optional: {host: a, x: 1}}", func(s *patchSpec) { s.Optional.Host = "" }, "spec: {optional: {x: 1}}"},
		"an emptied struct that held nothing else": {
			"spec: {optional: {host: a}}", func(s *patchSpec) { s.Optional.Host = "" }, "spec: {}"},
		"a nil pointer removes all below it": {
			"spec: {pointer: {host: a, x: 1}}", func(s *patchSpec) { s.Pointer = nil }, "spec: {}"},
		"map entries": {
			"spec: {byName: {a/b: {x: 1}, c: {x: 2}}}",
			func(s *patchSpec) { s.ByName = map[string]patchItem{"a/b": {Weight: 1}} },
			"spec: {byName: {a/b: {weight: 1, x: 1}}}"},
		"an emptied map": {
			"spec: {byName: {a: {x: 1}}}", func(s *patchSpec) { s.ByName = nil }, "spec: {}"},
		"a list set to nil": {named, func(s *patchSpec) { s.Items = nil }, "spec: {}"},
		"nulls inside entries": {
			"spec: {items: [{name: a, x: null}, {name: b}]}", func(s *patchSpec) { s.Items = s.Items[:1] },
			"spec: {items: [{name: a, x: null}]}"},
		"removing the first entry": {
			named, func(s *patchSpec) { s.Items = s.Items[1:] }, "spec: {items: [{name: b, x: 2}, {name: c, x: 3}]}"},
		"removing, inserting, moving and changing at once": {
			named, func(s *patchSpec) { s.Items = []patchItem{{Name: "c", Weight: 1}, {Name: "d", Host: "d"}, {Name: "a"}} },
			"spec: {items: [{name: c, weight: 1, x: 3}, {name: d, host: d, limits: {}}, {name: a, x: 1}]}"},
		"a replacement inherits nothing": {
			"spec: {items: [{name: a, host: a, x: 1}]}", func(s *patchSpec) { s.Items[0] = patchItem{Name: "b", Host: "b"} },
			"spec: {items: [{name: b, host: b, limits: {}}]}"},
		"a new uid is a new entry": {
			"spec: {items: [{uid: a, x: 1}]}", func(s *patchSpec) { s.Items[0].UID = "b" }, "spec: {items: [{uid: b, limits: {}}]}"},
		"renaming an entry that has a uid": {
			"spec: {items: [{uid: a, name: a, x: 1}]}", func(s *patchSpec) { s.Items[0].Name = "b" },
			"spec: {items: [{uid: a, name: b, x: 1}]}"},
		"renaming an entry that hides nothing": {
			"spec: {items: [{name: a, weight: 0}]}", func(s *patchSpec) { s.Items[0].Name = "b" }, "spec: {items: [{name: b, limits: {}}]}"},
		"renaming or replacing":       {named, func(s *patchSpec) { s.Items[1].Name = "z" }, ""},
		"two heirs with the one name": {named, func(s *patchSpec) { s.Items = []patchItem{{Name: "a", Weight: 1}, {Name: "a", Weight: 2}} }, ""},
		"moving unnamed entries": {
			unnamed, func(s *patchSpec) { slices.Reverse(s.Items) }, "spec: {items: [{host: b, weight: 2, x: 2}, {host: a, weight: 1, x: 1}]}"},
		"changing unnamed entries in place": {
			unnamed, func(s *patchSpec) { s.Items[0].Weight, s.Items[1].Weight = 2, 1 },
			"spec: {items: [{host: a, weight: 2, x: 1}, {host: b, weight: 1, x: 2}]}"},
		"changing one unnamed entry and appending another": {
			unnamed, func(s *patchSpec) { s.Items = []patchItem{{Host: "a", Weight: 5}, s.Items[1], {Host: "c"}} },
			"spec: {items: [{host: a, weight: 5, x: 1}, {host: b, weight: 2, x: 2}, {host: c, limits: {}}]}"},
		"changing one unnamed entry and removing another": {
			unnamed, func(s *patchSpec) { s.Items = []patchItem{{Host: "b", Weight: 5}} }, ""},
		"changing and moving unnamed entries": {
			unnamed, func(s *patchSpec) { s.Items = []patchItem{{Host: "b", Weight: 5}, {Host: "a", Weight: 6}} }, ""},
		"changing an unnamed entry that hides nothing": {
			"spec: {items: [{host: a}]}", func(s *patchSpec) { s.Items[0].Host = "b" }, "spec: {items: [{host: b}]}"},
		"changing such an entry and putting another before it": {
			"spec: {items: [{host: a}]}", func(s *patchSpec) { s.Items = []patchItem{{Host: "z"}, {Host: "a", Weight: 1}} },
			"spec: {items: [{host: z, limits: {}}, {host: a, weight: 1}]}"},
		"changing one of two twins": {
			twins, func(s *patchSpec) { s.Items[0].Host = "b" }, "spec: {items: [{host: b, x: 1}, {host: a, x: 2}]}"},
		"appending a third twin": {
			twins, func(s *patchSpec) { s.Items = append(s.Items, s.Items[0]) },
			"spec: {items: [{host: a, x: 1}, {host: a, x: 2}, {host: a, limits: {}}]}"},
		"removing one of two twins": {twins, func(s *patchSpec) { s.Items = s.Items[1:] }, ""},
		"removing both twins":       {twins, func(s *patchSpec) { s.Items = s.Items[:0] }, "spec: {items: []}"},
		"removing one of two true twins": {
			"spec: {items: [{host: a, x: 1}, {host: a, x: 1}]}", func(s *patchSpec) { s.Items = s.Items[1:] }, "spec: {items: [{host: a, x: 1}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			stored := patchObject(t, tc.stored)
			patch, err := createPatch(t, stored, func(d *patchDuck) { tc.change(&d.Spec) })
			if tc.want == "" {
				if !errors.Is(err, duck.ErrAmbiguousEdit) || !strings.HasPrefix(err.Error(), "spec.items: ") {
					t.Fatalf("got %s, %v; want ErrAmbiguousEdit at spec.items", patch, err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(patchObject(t, tc.want), applyPatch(t, stored, patch)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// Each entry's hidden x repeats the number in its name or host, so an x on the
// wrong entry shows.
func TestCreatePatchFollowsEntriesThroughRandomEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var accepted int
	for round := range 2000 {
		field := []string{"name", "host"}[round%2]
		var items []string
		for n := range 1 + random.IntN(5) {
			items = append(items, fmt.Sprintf("{%s: old%d, weight: %d, x: old%[2]d}", field, n, 100+n))
		}
		stored := patchObject(t, "spec: {items: ["+strings.Join(items, ",")+"]}")
		var want []patchItem
		patch, err := createPatch(t, stored, func(d *patchDuck) {
			want = editAtRandom(random, d.Spec.Items, field == "name")
			d.Spec.Items = want
		})
		if field == "host" && errors.Is(err, duck.ErrAmbiguousEdit) {
			continue
		} else if err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		accepted++
		got := applyPatch(t, stored, patch)
		if diff := cmp.Diff(want, readPatchDuck(got).Spec.Items); diff != "" {
			t.Fatalf("round %d (-want +got):\n%s", round, diff)
		}
		entries, _, _ := unstructured.NestedSlice(got.Object, "spec", "items")
		for _, entry := range entries {
			entry := entry.(map[string]any)
			if isNew := entry[field] == "new"; (isNew && entry["x"] != nil) || (!isNew && entry["x"] != entry[field]) {
				t.Fatalf("round %d: %v became %v", round, items, entries)
			}
		}
	}
	if accepted < 1500 {
		t.Errorf("only %d of 2000 edits were accepted", accepted)
	}
}

func editAtRandom(random *rand.Rand, items []patchItem, named bool) []patchItem {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	length := len(items)
	items = slices.DeleteFunc(items, func(patchItem) bool { return oneIn(5) })
	for n := range items {
		if oneIn(4) {
			items[n].Weight = n + 1
		}
	}
	if oneIn(2) {
		random.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
	}
	switch at := random.IntN(len(items) + 1); {
	case oneIn(2):
	case named:
		items = slices.Insert(items, at, patchItem{Name: "new"})
	case len(items) == length: // an unnamed entry in a removed one's place counts as an edit of it
		items = slices.Insert(items, at, patchItem{Host: "new"})
	}
	return items
}

func TestCreatePatchAppliesToALaterVersionAndCarriesItsOwn(t *testing.T) {
	stored := patchObject(t, "spec: {items: [{name: a}, {name: b}]}")
	stored.SetLabels(map[string]string{"a": "b"})
	patch, err := createPatch(t, stored, func(d *patchDuck) { d.Labels, d.Spec.Items[1].Weight = nil, 1 })
	if err != nil {
		t.Fatal(err)
	}
	later := patchObject(t, "")
	later.SetResourceVersion("8")
	if got := applyPatch(t, later, patch).GetResourceVersion(); got != "7" {
		t.Errorf("the patch leaves resourceVersion %q, so the server would see no conflict", got)
	}
}

func TestCreatePatchOfNoChangeIsNil(t *testing.T) {
	if patch, err := createPatch(t, patchObject(t, "spec: {x: 1}"), func(*patchDuck) {}); patch != nil || err != nil {
		t.Errorf("got %s, %v", patch, err)
	}
}

func TestCreatePatchRefuses(t *testing.T) {
	stored := patchObject(t, "spec: {items: [{name: a}, {name: b}]}")
	good, shape := readPatchDuck(stored), duck.ShapeOf(&patchDuck{})
	with := func(change func(*patchDuck)) *patchDuck {
		d := readPatchDuck(stored)
		change(d)
		return d
	}
	is := func(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }
	says := func(text string) func(error) bool {
		return func(err error) bool { return err != nil && strings.Contains(err.Error(), text) }
	}
	stale := with(func(d *patchDuck) { d.ResourceVersion = "6" })
	for name, tc := range map[string]struct {
		before, after *patchDuck
		want          func(error) bool
	}{
		"a stale copy":     {stale, stale, apierrors.IsConflict},
		"a stand-in":       {readPatchDuck(patchObject(t, "spec: 1")), good, is(duck.ErrIncomplete)},
		"a stub":           {good, duck.Stub(shape, good).(*patchDuck), is(duck.ErrIncomplete)},
		"nil":              {good, nil, says("found nil")},
		"a change of name": {good, with(func(d *patchDuck) { d.Name = "other" }), says("cannot change")},
		"a trimmed list":   {with(func(d *patchDuck) { d.Spec.Items = d.Spec.Items[1:] }), good, is(duck.ErrAmbiguousEdit)},
	} {
		t.Run(name, func(t *testing.T) {
			if patch, err := duck.CreatePatch(stored, tc.before, tc.after); !tc.want(err) {
				t.Errorf("got %s, %v", patch, err)
			}
		})
	}
}

func ExampleCreatePatch() {
	type Route struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Backends []struct {
				Name string `json:"name"`
			} `json:"backends"`
		} `json:"spec"`
	}
	stored := &unstructured.Unstructured{}
	_ = stored.UnmarshalJSON([]byte(`{"kind": "Route", "metadata": {"name": "web", "resourceVersion": "7"},
		"spec": {"backends": [{"name": "old", "port": 80}, {"name": "new", "port": 8080}]}}`))

	before := duck.Convert(duck.ShapeOf(&Route{}), stored).(*Route)
	after, _ := duck.Copy(before)
	after.Spec.Backends = after.Spec.Backends[1:]

	patch, _ := duck.CreatePatch(stored, before, after)
	fmt.Println(string(patch))
	// Output:
	// [{"op":"add","path":"/spec","value":{"backends":[{"name":"new","port":8080}]}},{"op":"add","path":"/metadata/resourceVersion","value":"7"}]
}
