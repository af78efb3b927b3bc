package feed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// decode writes text twice through a small buffer, so that it is met both empty and in use.
func decode[T any](t *testing.T, text Text) (value T) {
	t.Helper()
	var out bytes.Buffer
	w := bufio.NewWriterSize(&out, 1<<10)
	text.Write(w)
	text.Write(w)
	if err := w.Flush(); err != nil || out.Len() != 2*text.Len() {
		t.Fatalf("wrote %d bytes and got %v, want twice %d", out.Len(), err, text.Len())
	}
	first, second := out.Bytes()[:text.Len()], out.Bytes()[text.Len():]
	if err := json.Unmarshal(first, &value); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("%v in %s", err, &out)
	}
	return value
}

func TestPackedObjectsGiveWhatWasPacked(t *testing.T) {
	k, random := newPacker(apis.AddressableDuck, &widgets.Kind), rand.New(rand.NewPCG(1, 2))
	compressed := 0
	const count = 200
	for i := range count {
		note := strings.Repeat(fmt.Sprint("é}", random.Uint64()), random.IntN(1<<random.IntN(12)))
		obj := &apis.Addressable{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("w", i), UID: "uid", Labels: map[string]string{"a": "", "b": fmt.Sprint(i)}, Annotations: map[string]string{"note": note},
		}}
		r := &Record{packed: k.pack(obj)}
		if len(r.Block.Data) < int(r.end) {
			compressed++
		}
		if diff := cmp.Diff([]*apis.Addressable{obj, obj}, []*apis.Addressable{decode[*apis.Addressable](t, r.Item()), decode[*apis.Addressable](t, r.Last())}); diff != "" {
			t.Fatalf("the item and the last (-want +got):\n%s", diff)
		}
		if row := decode[Row](t, r.Row()); row.Name != obj.Name || row.State != duck.StatePending || !labels.Equals(row.Labels, obj.Labels) {
			t.Fatalf("the row of %s is %+v", obj.Name, row)
		}
		if selector, _ := labels.Parse(fmt.Sprint("a,!c,b=", i)); !selector.Matches(r.Labels) || r.Labels.Get("b") != obj.Labels["b"] {
			t.Fatalf("%s does not select %v", selector, r.Labels)
		}
		// Or else listing again would look like a change.
		if !newPacker(apis.AddressableDuck, &widgets.Kind).pack(obj).repeats(r.packed) {
			t.Fatalf("%s is not known again under another dictionary", obj.Name)
		}
	}
	if compressed == 0 || compressed == count {
		t.Errorf("%d of %d were compressed, want some of each", compressed, count)
	}
}

func TestObjectThatCannotBeEncodedIsMalformed(t *testing.T) {
	obj := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a"}, "n": math.Inf(1)}}
	r := &Record{packed: newPacker(apis.AddressableDuck, &widgets.Kind).pack(obj)}
	status, last := decode[metav1.Status](t, r.Item()), decode[metav1.PartialObjectMetadata](t, r.Last())
	if r.State != duck.StateMalformed || status.Code != 422 || last.Name != "a" || len(decode[Row](t, r.Row()).Causes) != 1 {
		t.Errorf("got %s, as %+v and %+v", r.State, status, last)
	}
}
