package protoplan

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
)

type message interface {
	Generated
	Marshal() ([]byte, error)
}

func marshal(t testing.TB, m message) []byte {
	t.Helper()
	wire, err := m.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

// checkSeries compares only at the end, so as to notice a write into a shared part.
func checkSeries(t *testing.T, typ reflect.Type, series [][]byte) {
	t.Helper()
	var memo Memo
	got, errs := make([]Generated, len(series)), make([]error, len(series))
	for i, wire := range series {
		got[i] = reflect.New(typ).Interface().(Generated)
		errs[i] = memo.Unmarshal(wire, got[i])
	}
	for i, wire := range series {
		want := reflect.New(typ).Interface().(Generated)
		if err := want.Unmarshal(wire); (err == nil) != (errs[i] == nil) || !reflect.DeepEqual(want, got[i]) {
			t.Fatalf("%s, message %d: got %v and %v, want %v and %v", typ, i, got[i], errs[i], want, err)
		}
	}
}

func TestMemoAgreesWithTheGeneratedCodeOfEveryKind(t *testing.T) {
	tested := 0
	for _, typ := range scheme.Scheme.AllKnownTypes() {
		if _, ok := reflect.New(typ).Interface().(interface {
			message
			metav1.Object
		}); !ok {
			continue
		}
		filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(1, 2).Funcs(metafuzzer.Funcs(scheme.Codecs)...)
		var wires [2][]byte
		for i := range wires {
			obj := reflect.New(typ).Interface().(message)
			filler.Fill(obj)
			wires[i] = marshal(t, obj)
		}
		// Two messages in a row are one, whose fields are merged.
		a, b := wires[0], wires[1]
		series := [][]byte{a, a, a, b, b, slices.Concat(a, b), a, b, a[:len(a)/2], nil}
		random := rand.New(rand.NewPCG(1, 2))
		for range 10 {
			changed := slices.Clone(a)
			changed[random.IntN(len(a))] = byte(random.Uint32())
			series = append(series, changed, changed)
		}
		checkSeries(t, typ, series)
		tested++
	}
	if tested < 100 {
		t.Errorf("only %d kinds were tested", tested)
	}
}

func replica(t testing.TB, name string) []byte {
	t.Helper()
	return marshal(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Env:          []corev1.EnvVar{{Name: "REGION", Value: "eu-west-1"}, {Name: "LOG_LEVEL", Value: "info"}},
		VolumeMounts: []corev1.VolumeMount{{Name: name}},
	}}}})
}

func TestMemoDecodesARepeatedPartOnceAndLetsItGo(t *testing.T) {
	var memo Memo
	table := &memoTable{} // held here, so that no collection comes between the Pods
	memo.table = weak.Make(table)
	var envs []weak.Pointer[corev1.EnvVar]
	for i := range 4 {
		var pod corev1.Pod
		if err := memo.Unmarshal(replica(t, fmt.Sprint("web-", i)), &pod); err != nil {
			t.Fatal(err)
		}
		envs = append(envs, weak.Make(&pod.Spec.Containers[0].Env[0]))
	}
	runtime.KeepAlive(table)
	if envs[2] != envs[3] {
		t.Error("the last two replicas have an env each")
	}
	if runtime.GC(); envs[3].Value() != nil {
		t.Error("the Memo keeps the env alive")
	}
	runtime.KeepAlive(&memo)
}

func FuzzMemo(f *testing.F) {
	f.Add(replica(f, "a"), replica(f, "b"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		checkSeries(t, reflect.TypeFor[corev1.Pod](), [][]byte{a, a, b, a, b, b})
	})
}
