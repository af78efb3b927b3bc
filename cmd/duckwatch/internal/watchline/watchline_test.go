package watchline

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
)

func TestLines(t *testing.T) {
	obj := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	standIn := duck.StandIn(duck.ShapeOf(obj), obj, duck.Problem{Path: "spec", Expected: "this", Found: "that"})
	const plain = `{"kind":"Pod","apiVersion":"v1","metadata":{"name":"a"}}`
	for name, test := range map[string]struct {
		event Event
		want  string
	}{
		"a duck":                 {For(watch.Added, obj), `{"type":"ADDED","object":` + plain + `}`},
		"a stub":                 {For(watch.Modified, duck.Stub(duck.ShapeOf(obj), obj)), `{"type":"MODIFIED","object":` + plain + `}`},
		"deletion of a stand-in": {For(watch.Deleted, standIn), `{"type":"DELETED","object":` + plain + `}`},
		"a stand-in": {For(watch.Modified, standIn), `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",` +
			`"message":"Pod \"a\" does not fit v1.PartialObjectMetadata: spec: expected this, found that","reason":"Invalid",` +
			`"details":{"name":"a","kind":"Pod","causes":[{"reason":"FieldValueInvalid","message":"expected this, found that","field":"spec"}]},"code":422}}`},
	} {
		if got, err := test.event.Line(); err != nil || string(got) != test.want+"\n" {
			t.Errorf("%s: got %s, %v\nwant %s", name, got, err, test.want)
		}
	}
}
