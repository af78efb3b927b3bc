package watchproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kduck "knative.dev/pkg/apis/duck"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/jsonscan"
	"github.com/duckwatch/duckwatch/internal/plan"
)

type (
	Shallow struct {
		Shadowed string `json:"shadowed"`
		Clash    string
		Tagged   string `json:"Wins"`
	}
	Other struct {
		Clash string
		Wins  string
		Deep  int `json:"deep"`
	}
	hidden struct {
		Promoted string `json:"promoted"`
	}
	tree struct {
		Children []tree `json:"children"`
		Next     *tree  `json:"next"`
	}
	name string
	// seen records its input, null included.
	seen struct{ Raw string }
)

func (s *seen) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return errors.New("refused")
	}
	s.Raw += string(data)
	return nil
}

// awkward has a field for each rule of encoding/json.
type awkward struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Shallow
	*Other
	hidden
	Shadowed int `json:"shadowed"`
	Ignored  int `json:"-"`
	Dash     int `json:"-,"` //nolint:staticcheck // a member called "-"
	Untagged bool
	Lower    string `json:"url"`
	Upper    string `json:"URL"`
	Spec     struct {
		Small    int8                 `json:"small"`
		Unsigned uint64               `json:"unsigned"`
		Float    float32              `json:"float"`
		Quoted   int                  `json:"quoted,string"`
		QuotedP  *bool                `json:"quotedP,string"`
		Number   json.Number          `json:"number"`
		Bytes    []byte               `json:"bytes"`
		Array    [2]int               `json:"array"`
		Any      any                  `json:"any"`
		Twice    **string             `json:"twice"`
		Named    map[name][]name      `json:"named"`
		IntKeys  map[int]string       `json:"intKeys"`
		Pointers map[string]*tree     `json:"pointers"`
		Text     netip.Addr           `json:"text"`
		Seen     seen                 `json:"seen"`
		SeenP    *seen                `json:"seenP"`
		SeenAll  []seen               `json:"seenAll"`
		Raw      runtime.RawExtension `json:"raw"`
		Port     intstr.IntOrString   `json:"port"`
		Size     *resource.Quantity   `json:"size"`
		Tree     tree                 `json:"tree"`
	} `json:"spec"`
}

var agreementDucks = []duck.Object{
	&awkward{}, &duckv1.AddressableType{}, &duckv1.KResource{}, &duckv1.WithPod{},
	&duckv1.Source{}, &duckv1.Binding{}, &corev1.Secret{},
}

// agree fails unless every path gives Knative's value for body, or all refuse
// it. It reports whether body fits.
func agree(t *testing.T, example duck.Object, body []byte) bool {
	t.Helper()
	shape := duck.ShapeOf(example)
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(body, &u.Object); err != nil {
		t.Fatal(err)
	}
	want := shape.New()
	fits := kduck.FromUnstructured(withExactIdentity(u), want) == nil

	c := newConverter(&Source{Shape: shape, KeepManagedFields: true})
	direct, err := c.fromStream(jsonscan.New(bytes.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	single := shape.New()
	if duck.FromUnstructured(u, single) != nil {
		single = duck.StandIn(shape, single)
	}
	mapped := c.fromMap(u.Object)
	for source, got := range map[string]duck.Object{"direct": direct, "dynamic": mapped, "FromUnstructured": single} {
		if duck.IsStandIn(got) == fits {
			t.Fatalf("%s, %s: Knative accepts it: %v; we say %v\n%s", shape, source, fits, duck.Failure(got), body)
		}
		if fits && !reflect.DeepEqual(want, got) {
			t.Fatalf("%s, %s (-Knative +ours):\n%s\n%s", shape, source, cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })), body)
		}
	}
	if diff := cmp.Diff(duck.Failure(mapped), duck.Failure(direct)); diff != "" {
		t.Fatalf("%s: the sources report different failures:\n%s\n%s", shape, diff, body)
	}
	for source, got := range map[string]duck.Object{"direct": direct, "dynamic": mapped} {
		if identityOf(got) != identityOf(u) {
			t.Fatalf("%s, %s: its identity is %q, want %q\n%s", shape, source, identityOf(got), identityOf(u), body)
		}
	}
	return fits
}

func identityOf(obj duck.Object) [4]string {
	return [...]string{obj.GetNamespace(), obj.GetName(), string(obj.GetUID()), obj.GetResourceVersion()}
}

// withExactIdentity removes what Knative takes for the type or metadata, and a server does not.
func withExactIdentity(u *unstructured.Unstructured) *unstructured.Unstructured {
	u = u.DeepCopy()
	metadata, _ := u.Object["metadata"].(map[string]any)
	for example, members := range map[any]map[string]any{&metav1.PartialObjectMetadata{}: u.Object, &metav1.ObjectMeta{}: metadata} {
		for _, f := range plan.Of(reflect.TypeOf(example).Elem()).Fields {
			maps.DeleteFunc(members, func(key string, _ any) bool { return key != f.Name && strings.EqualFold(key, f.Name) })
		}
	}
	return u
}

var agreementCases = map[string]struct {
	body string
	fits bool
}{
	"nulls":                 {`{"spec":{"any":null,"bytes":null,"quoted":null,"seen":null,"seenAll":[null],"seenP":null,"text":null,"tree":null,"twice":null}}`, true},
	"empty is not nil":      {`{"metadata":{"finalizers":[],"labels":{}},"spec":{"bytes":"","named":{"a":[]}}}`, true},
	"a null label":          {`{"metadata":{"labels":{"a":null}}}`, true},
	"case is ignored":       {`{"SPEC":{"Small":1},"Url":"a","untagged":true,"\u212aind":"K"}`, true},
	"two spellings merge":   {`{"Spec":{"seen":1,"small":1},"spec":{"seen":2,"unsigned":2}}`, true},
	"embedded fields":       {`{"-":1,"Clash":1,"Ignored":"x","Wins":"w","deep":2,"promoted":"p","shadowed":3}`, true},
	"escapes":               {`{"metadata":{"annotations":{"\u003c":"\"\ud83e\udd86\n"}}}`, true},
	"the string option":     {`{"spec":{"quoted":"12","quotedP":"true"}}`, true},
	"a huge unsigned":       {`{"spec":{"unsigned":10000000000000000000}}`, true},
	"bytes as numbers":      {`{"spec":{"bytes":[1,2]}}`, true},
	"an unquoted number":    {`{"spec":{"quoted":12}}`, false},
	"overflow":              {`{"spec":{"small":128}}`, false},
	"a negative unsigned":   {`{"spec":{"unsigned":-1}}`, false},
	"a method that refuses": {`{"spec":{"seenAll":[1,false]}}`, false},
	"a bad second spelling": {`{"Spec":{"small":1},"spec":{"small":"x"}}`, false},
	"a second metadata":     {`{"Metadata":{"name":"other"},"metadata":{"name":"a"},"metadatA":"a note"}`, true},
	"a second name":         {`{"metadata":{"NAME":1,"name":"a","uID":"other"},"Spec":{},"spec":{}}`, true},
	"a misfit's second one": {`{"KIND":1,"Metadata":{"name":"other"},"kind":"K","metadata":{"name":"a"},"spec":1}`, false},
	"bad metadata":          {`{"metadata":{"labels":{"a":1},"name":"kept"}}`, false},
}

func TestSourcesAgreeWithKnative(t *testing.T) {
	for name, tc := range agreementCases {
		t.Run(name, func(t *testing.T) {
			if fits := agree(t, &awkward{}, []byte(tc.body)); fits != tc.fits {
				t.Errorf("fits = %v, want %v", fits, tc.fits)
			}
		})
	}
}

func TestSourcesAgreeWithKnativeOnRandomObjects(t *testing.T) {
	const rounds = 1500
	for _, example := range agreementDucks {
		g := generator{rand.New(rand.NewSource(1))}
		fitting := 0
		for range rounds {
			body, err := json.Marshal(g.object(plan.Of(reflect.TypeOf(example).Elem()), 0))
			if err != nil {
				t.Fatal(err)
			}
			if agree(t, example, body) {
				fitting++
			}
		}
		if fitting < rounds/10 || fitting > rounds*9/10 {
			t.Errorf("%T: %d of %d objects fit, which tests only one side", example, fitting, rounds)
		}
	}
}

// FuzzAgreement passes its input through a map first, as an API server does.
func FuzzAgreement(f *testing.F) {
	for _, tc := range agreementCases {
		f.Add([]byte(tc.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for range 2 { // the second pass settles numbers such as -0.0
			var content map[string]any
			if utiljson.Unmarshal(body, &content) != nil || content == nil {
				return
			}
			body, _ = json.Marshal(content)
		}
		agree(t, &awkward{}, body)
	})
}

// A generator makes JSON that mostly has the form of a type.
type generator struct{ *rand.Rand }

var scalars = []any{
	nil, true, false, 0, -1, 7, 300, math.MaxInt64, 1.5, 1e30, "", "12", "true", "aGk=", "é<\n", "http://a.b/c", "http://a b",
	"2026-01-02T03:04:05Z", "2026-01-02T03:04:05+0000", "100Mi", "10.0.0.1", []any{}, []any{1}, map[string]any{}, map[string]any{"1": "a"},
}

func (g generator) value(n *plan.Node, depth int) any {
	switch {
	case g.Intn(25) == 0 || depth > 8:
		return scalars[g.Intn(len(scalars))]
	case n.Kind == plan.Pointer:
		return g.value(n.Elem, depth)
	case n.Kind == plan.Struct:
		return g.object(n, depth)
	case n.Kind == plan.Slice:
		return []any{g.value(n.Elem, depth+1), g.value(n.Elem, depth+1)}[:g.Intn(3)]
	case n.Kind == plan.Map:
		return map[string]any{"a": g.value(n.Elem, depth+1), "k/é": g.value(n.Elem, depth+1)}
	}
	for _, i := range g.Perm(len(scalars)) {
		raw, _ := json.Marshal(scalars[i])
		if json.Unmarshal(raw, reflect.New(n.Type).Interface()) == nil && scalars[i] != nil {
			return scalars[i]
		}
	}
	return nil
}

func (g generator) object(n *plan.Node, depth int) map[string]any {
	m := map[string]any{"unknown": scalars[g.Intn(len(scalars))]}
	for _, f := range n.Fields {
		if g.Intn(len(n.Fields)) < 4 {
			m[f.Name] = g.value(f.Node, depth+1)
		}
	}
	if g.Intn(10) == 0 {
		key := slices.Sorted(maps.Keys(m))[g.Intn(len(m))]
		m[strings.ToUpper(key)] = m[key]
		if g.Intn(2) == 0 {
			delete(m, key)
		}
	}
	return m
}
