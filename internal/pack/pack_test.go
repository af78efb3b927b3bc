package pack

import (
	"bytes"
	"fmt"
	"math"
	"math/rand"
	"net/url"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unique"
	"weak"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

func roundTrip(t *testing.T, c *Codec, obj metav1.Object) metav1.Object {
	t.Helper()
	packed, ok := c.Pack(obj)
	if !ok {
		t.Fatalf("%T cannot be packed: %+v", obj, obj)
	}
	return c.Unpack(packed)
}

func TestEveryBuiltInKindComesBackEqual(t *testing.T) {
	fill := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).NilChance(0.3).NumElements(0, 2)
	tried := 0
	for kind, typ := range scheme.Scheme.AllKnownTypes() {
		example, ok := reflect.New(typ).Interface().(metav1.Object)
		if !ok {
			continue
		}
		typed, untyped := NewCodec(example), NewCodec(&unstructured.Unstructured{})
		for range 10 {
			obj := reflect.New(typ).Interface().(metav1.Object)
			fill.Fill(obj)
			obj.(apiruntime.Object).GetObjectKind().SetGroupVersionKind(kind)
			content, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(obj)
			if err != nil {
				t.Fatal(err)
			}
			packed, ok := typed.Pack(obj)
			if !ok { // it embeds another object in an interface
				continue
			}
			tried++
			if got := typed.Unpack(packed); !reflect.DeepEqual(got, obj) {
				t.Fatalf("%s (-before +after):\n%s", kind, cmp.Diff(obj, got))
			}
			if u := (&unstructured.Unstructured{Object: content}); !equality.Semantic.DeepEqual(roundTrip(t, untyped, u), metav1.Object(u)) {
				t.Fatalf("%s differs as unstructured", kind)
			}
		}
	}
	if tried < 1500 {
		t.Errorf("only %d objects could be packed", tried)
	}
}

type level string

type odd struct {
	metav1.ObjectMeta
	Lists   [][]int16
	Pair    [2]struct{ N *int8 }
	ByLevel map[level][]odd
	Octets  map[string][]byte
	Floats  []float32
	Times   []time.Time
	Any     []any
	Handle  unique.Handle[string]
	URL     *url.URL
	Empty   []struct{}
	Next    *odd
	hidden  string

	Amount resource.Quantity
	Limits corev1.ResourceList
	ByInt  map[int]string
	Func   func()
	secret *string
}

func oddOne() *odd {
	long := strings.Repeat("x", longText)
	return &odd{
		ObjectMeta: metav1.ObjectMeta{Name: "\xff\x00", Labels: map[string]string{}, Annotations: map[string]string{long: long, "": ""}},
		Lists:      [][]int16{nil, {}, {-1}, {math.MinInt16, 0, 7}},
		Pair:       [2]struct{ N *int8 }{1: {new(int8)}},
		ByLevel:    map[level][]odd{"a": {{hidden: "within"}}, "b": nil},
		Octets:     map[string][]byte{"nil": nil, "empty": {}, "long": []byte(long)},
		Floats:     []float32{-0.5, float32(math.Inf(1))},
		Times:      []time.Time{{}, time.Unix(-5, 1), time.Unix(1e9, 999).UTC(), time.Unix(1e9, 0).In(time.FixedZone("far", 3600))},
		Any:        []any{nil, true, false, int64(math.MinInt64), 0.25, "", long, []any(nil), []any{}, map[string]any(nil), map[string]any{"a": []any{"b"}}},
		Handle:     unique.Make("once"), URL: &url.URL{User: url.UserPassword("a", "b")}, Empty: make([]struct{}, 3),
		Next: &odd{}, hidden: "kept", Amount: resource.MustParse("1500m"),
		Limits: corev1.ResourceList{"fraction": resource.MustParse("1.5Gi"), "digits": resource.MustParse("-1234567890123456789012345.5")},
	}
}

func TestWhatNoWireFormatKeepsIsKept(t *testing.T) {
	if got := roundTrip(t, NewCodec(&odd{}), oddOne()); !reflect.DeepEqual(got, oddOne()) {
		t.Errorf("got %+v", got)
	}
}

func TestNothingThatIsDoneToACopyReachesAnother(t *testing.T) {
	c, original := NewCodec(&odd{}), oddOne()
	packed, _ := c.Pack(original)
	for _, o := range []*odd{original, c.Unpack(packed).(*odd)} {
		o.Labels["a"], o.Lists[3][0], *o.Pair[1].N, o.Octets["long"][0], o.ByLevel["a"][0].Name = "b", 1, 1, 'y', "n"
		o.Any[10].(map[string]any)["a"].([]any)[0], o.URL.Host = "c", "h"
		o.Lists[1] = append(o.Lists[1], 1)
		fraction := o.Limits["fraction"]
		fraction.Neg() // in place, behind its pointer
	}
	if got := c.Unpack(packed); !reflect.DeepEqual(got, oddOne()) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatOnlyItsOwnDeepCopyCanCopyIsRefused(t *testing.T) {
	loop, ring := &odd{}, map[string]any{}
	loop.Next, ring["self"] = loop, ring
	c := NewCodec(&odd{})
	for name, obj := range map[string]metav1.Object{
		"another type":                    &corev1.Pod{},
		"nil":                             (*odd)(nil),
		"an unexported pointer":           &odd{secret: new("s")},
		"a function":                      &odd{Func: func() {}},
		"keys that are no strings":        &odd{ByInt: map[int]string{}},
		"what JSON lacks in an interface": &odd{Any: []any{7}},
		"a cycle":                         loop,
		"a cycle through an interface":    &odd{Any: []any{ring}},
	} {
		if _, ok := c.Pack(obj); ok {
			t.Errorf("%s was packed", name)
		}
	}
	roundTrip(t, c, oddOne()) // a refusal leaves nothing behind
}

// member returns an object of a family, and bytes that only its siblings' resemble.
func member(family, n int) (metav1.Object, []byte) {
	raw := make([]byte, 2000)
	rand.New(rand.NewSource(int64(family))).Read(raw)
	owner := metav1.OwnerReference{UID: types.UID(fmt.Sprint(family)), Controller: new(true)}
	return &metav1.ObjectMeta{Name: fmt.Sprint(family, "-", n), OwnerReferences: []metav1.OwnerReference{owner}}, fmt.Append(raw, n)
}

func TestDictionariesSuitManyTemplatesAndEndWithTheirObjects(t *testing.T) {
	var c Compressor
	var blocks []Block
	dictionaries, size := map[weak.Pointer[dictionary]]bool{}, 0
	for family := range 100 {
		for n := range 50 {
			obj, raw := member(family, n)
			block := c.Compress(raw, obj)
			if !bytes.Equal(block.Expand(nil), raw) {
				t.Fatalf("%s came back changed", obj.GetName())
			}
			if size += len(block.Data); !dictionaries[weak.Make(block.dict)] {
				size += len(block.dict.content)
			}
			blocks, dictionaries[weak.Make(block.dict)] = append(blocks, block), true
		}
	}
	if size > len(blocks)*2000/5 || len(dictionaries) > 100+maxGenerations {
		t.Errorf("%d objects of 2,000 bytes take %d, with %d dictionaries", len(blocks), size, len(dictionaries))
	}
	runtime.KeepAlive(blocks)
	runtime.GC()
	for d := range dictionaries {
		if d.Value() != nil {
			t.Fatal("a dictionary has outlived its objects")
		}
	}
	runtime.KeepAlive(&c)
}

func TestUpdatesEarnASmallFamilyNoDictionary(t *testing.T) {
	var c Compressor
	for n := range 100 {
		obj, raw := member(1, n%3)
		if c.Compress(raw, obj); len(c.families) > 0 {
			t.Fatalf("three objects got one after %d versions", n)
		}
	}
}
