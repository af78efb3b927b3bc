package share

import (
	"fmt"
	"math"
	"math/rand"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/randfill"
)

type (
	name  string
	names map[string]string
	tree  struct {
		Leaf     *int8
		Branches []tree
	}
	hidden struct {
		text  string
		count *int
	}
)

// odd has what API types lack.
type odd struct {
	metav1.ObjectMeta
	Named    map[name][]name
	Names    names
	ByNumber map[int]string
	Array    [2]string
	Floats   []float64
	Bytes    [][]byte
	Empty    []struct{}
	Twice    **string
	Tree     *tree
	Any      []any
	Hidden   []hidden
	Zone     *time.Location
}

// generate gives the same object for the same seed. It draws from few values, so
// that parts are often equal and often differ in one place only.
func generate(seed int64) metav1.Object {
	r := rand.New(rand.NewSource(seed))
	word := func() string { return strings.Clone([]string{"", "a", "ab", "ba"}[r.Intn(4)]) }
	var value func(depth int) any
	value = func(depth int) any {
		switch choice := r.Intn(10); {
		case choice < 3 && depth < 4:
			m := map[string]any{}
			for range r.Intn(3) {
				m[word()] = value(depth + 1)
			}
			return m
		case choice < 5 && depth < 4:
			list := make([]any, r.Intn(3), 4)
			for i := range list {
				list[i] = value(depth + 1)
			}
			return list
		}
		return []any{nil, word(), int64(0), int64(1), 0.0, 1.0, false, true, int32(1), []any(nil), map[string]any(nil)}[r.Intn(11)]
	}
	filler := randfill.New().RandSource(r).NilChance(0.6).NumElements(0, 2).MaxDepth(12).Funcs(
		func(s *string, _ randfill.Continue) { *s = word() },
		func(s *name, _ randfill.Continue) { *s = name(word()) },
		func(i *int32, _ randfill.Continue) { *i = r.Int31n(2) },
		func(i *int64, _ randfill.Continue) { *i = r.Int63n(2) },
		func(f *float64, _ randfill.Continue) { *f = float64(r.Intn(2)) },
		func(v *any, _ randfill.Continue) { *v = value(0) },
		func(h *hidden, _ randfill.Continue) { *h = hidden{word(), []*int{nil, new(1), new(2)}[r.Intn(3)]} },
		func(t *metav1.Time, _ randfill.Continue) { *t = metav1.Unix(r.Int63n(2), 0) },
		func(q *resource.Quantity, _ randfill.Continue) {
			*q = resource.MustParse([]string{"1", "1000m", "1Ki", "1024", "1e30", "1.0000000001"}[r.Intn(6)])
		},
	)
	obj := []metav1.Object{&corev1.Pod{}, &corev1.Secret{}, &odd{}, nil}[seed%4]
	if obj == nil {
		obj = &unstructured.Unstructured{Object: map[string]any{"spec": value(0), "status": value(0)}}
	} else {
		filler.Fill(obj)
	}
	obj.SetName(fmt.Sprint("o", seed))
	return obj
}

// eachSlice visits the slices that can be reached through exported fields.
func eachSlice(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		eachSlice(v.Elem(), visit)
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() {
				eachSlice(field, visit)
			}
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			eachSlice(value, visit)
		}
	case reflect.Slice:
		visit(v)
		for _, item := range v.Seq2() {
			eachSlice(item, visit)
		}
	default:
	}
}

func TestSharingChangesNoValue(t *testing.T) {
	const workers, each = 4, 250
	var table Table
	var wg sync.WaitGroup
	objects := make([]metav1.Object, workers*each)
	for w := range workers {
		wg.Go(func() {
			for i := w * each; i < (w+1)*each; i++ {
				objects[i] = generate(int64(i))
				var previous metav1.Object // none, one of another type, or one of the same
				if back := []int{each, 1, 4}[i%3]; i-back >= w*each {
					previous = objects[i-back]
				}
				table.Share(objects[i], previous)
				// Reading what is shared, while others share, shows any write as a race.
				if want := generate(int64(i)); !reflect.DeepEqual(want, objects[i]) {
					t.Errorf("seed %d differs once shared", i)
				}
				if i%100 == 0 {
					runtime.GC()
				}
			}
		})
	}
	wg.Wait()

	owners, shared := map[unsafe.Pointer]int{}, 0
	for i, obj := range objects {
		if want := generate(int64(i)); !reflect.DeepEqual(want, obj) {
			t.Fatalf("seed %d differs after later ones:\n%s", i, cmp.Diff(want, obj, cmp.Exporter(func(reflect.Type) bool { return true })))
		}
		eachSlice(reflect.ValueOf(obj), func(v reflect.Value) {
			if v.Type().Elem().Size() > 0 && v.Cap() != v.Len() {
				t.Fatalf("seed %d has a %s with room for an append", i, v.Type())
			}
			if owner, ok := owners[v.UnsafePointer()]; ok && owner != i && v.Len() > 0 {
				shared++
			}
			owners[v.UnsafePointer()] = i
		})
	}
	if shared < len(objects)/4 {
		t.Errorf("only %d slices are shared among %d objects", shared, len(objects))
	}
}

func TestEqualDecidesAndNotTheHash(t *testing.T) {
	for seed := range int64(400) {
		a, b := generate(seed), generate(seed+4)
		b.SetName(a.GetName())
		// Every pair of fields is compared, as if their hashes had collided.
		x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
		compareFields(t, x, y)
	}
	// A value that no hash here tells apart.
	var table Table
	for i := range int32(4) {
		obj := &odd{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Any: []any{i}, Floats: []float64{math.Copysign(0, float64(i%2)-0.5)}}
		if table.Share(obj, nil); obj.Any[0] != i || math.Signbit(obj.Floats[0]) != (i%2 == 0) {
			t.Errorf("object %d became %v and %v", i, obj.Any, obj.Floats)
		}
	}
}

func compareFields(t *testing.T, x, y reflect.Value) {
	for f, a := range x.Fields() {
		if !f.IsExported() {
			continue
		}
		b := y.FieldByIndex(f.Index)
		if equal(layoutOf(f.Type), addressOf(a), addressOf(b), 0) && !reflect.DeepEqual(a.Interface(), b.Interface()) {
			t.Errorf("%s: %v is called equal to %v", f.Name, a, b)
		}
		if f.Type.Kind() == reflect.Struct {
			compareFields(t, a, b)
		}
	}
}

func podCalled(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": strings.Repeat("x", 100)}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: name, Args: append(make([]string, 0, 8), "serve"),
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}},
		}}},
	}
}

func address(part any) unsafe.Pointer { return reflect.ValueOf(part).UnsafePointer() }

func TestPartsStaySharedThroughUpdatesAndCollections(t *testing.T) {
	var table Table
	pods := make([]*corev1.Pod, 3)
	for round := range 4 {
		for i := range pods {
			pods[i] = podCalled(fmt.Sprint("p", i))
			table.Share(pods[i], nil)
			runtime.GC()
		}
		// A collection between the first two sightings leaves the first its own copy.
		for _, pod := range pods[max(0, 1-round):] {
			a, b := pod.Spec.Containers[0], pods[2].Spec.Containers[0]
			if address(pod.Labels) != address(pods[2].Labels) || address(a.Args) != address(b.Args) || address(a.Resources.Limits) != address(b.Resources.Limits) {
				t.Errorf("in round %d, %s has parts of its own", round, pod.Name)
			}
		}
	}
}

func TestTheNextVersionKeepsThePartsOfTheLast(t *testing.T) {
	last, next := podCalled("p"), podCalled("p")
	next.Spec.Containers = append(next.Spec.Containers, corev1.Container{Name: "added"})
	new(Table).Share(last, nil)
	new(Table).Share(next, last)
	if address(next.Labels) != address(last.Labels) || address(next.Spec.Containers[0].Args) != address(last.Spec.Containers[0].Args) {
		t.Error("the next version has parts of its own")
	}
}

func TestTheTableKeepsNothingAlive(t *testing.T) {
	var table Table
	defer runtime.KeepAlive(&table)
	var parts []weak.Pointer[byte]
	for round := range 40 {
		for i := range 1000 {
			obj := &metav1.ObjectMeta{Name: fmt.Sprint(i), Finalizers: []string{fmt.Sprintf("%40d", round*1000+i/2)}}
			table.Share(obj, nil)
			parts = append(parts, weak.Make(unsafe.StringData(obj.Finalizers[0])))
		}
		runtime.GC()
	}
	for i, part := range parts {
		if part.Value() != nil {
			t.Fatalf("part %d outlived its objects", i)
		}
	}
	if size := len(table.repeated); size == 0 || size > 4000 {
		t.Errorf("the table has %d entries after 20,000 parts came and went", size)
	}
}

func TestWhatOthersHoldIsNotWrittenTo(t *testing.T) {
	var table Table
	held := podCalled("held")
	label, args := held.Labels["app"], held.Spec.Containers[0].Args
	for _, name := range []string{"a", "b"} {
		pod := podCalled(name)
		pod.Labels["name"] = name
		table.Share(pod, nil)
		defer runtime.KeepAlive(pod)
	}
	table.Share(&corev1.Pod{ObjectMeta: held.ObjectMeta, Spec: held.Spec}, nil)
	if now := held.Spec.Containers[0].Args; address(now) != address(args) || cap(now) != 8 || address(held.Labels["app"]) != address(label) {
		t.Error("the parts that an object came with were changed")
	}
}

func TestConstantsAreShared(t *testing.T) {
	var table Table
	const text = "not on the heap"
	var last *odd
	for i := range 3 {
		obj := &odd{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), GenerateName: text}, Bytes: [][]byte{unsafe.Slice(unsafe.StringData(text), len(text)), {byte(i)}}}
		if table.Share(obj, nil); i == 2 && (obj.GenerateName != text || address(obj.Bytes[0]) != address(last.Bytes[0])) {
			t.Errorf("got %q, and bytes of its own", obj.GenerateName)
		}
		last = obj
	}
}

func TestIdentityAndCyclesAreLeftAlone(t *testing.T) {
	var table Table
	cycle := map[string]any{}
	cycle["left"], cycle["right"] = cycle, cycle
	obj := &odd{Zone: time.Local, Any: []any{cycle}}
	if table.Share(obj, &odd{Any: []any{cycle}}); obj.Zone != time.Local || address(obj.Any[0]) != address(cycle) {
		t.Error("a time zone or a cycle was copied")
	}
}
