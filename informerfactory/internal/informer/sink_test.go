package informer

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func named(name string) duck.Object {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestACacheThatHasSyncedCanBeListed(t *testing.T) {
	for name, tc := range map[string]struct {
		// missed is what a watch brings before the reader is current.
		missed map[string]watch.EventType
		want   []string
	}{
		"after its list":    {want: []string{"a", "b"}},
		"after catching up": {map[string]watch.EventType{"a": watch.Deleted, "b": watch.Modified, "c": watch.Added}, []string{"b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			shape := duck.ShapeOf(named(""))
			i, err := (&Pool{}).New(Spec{Source: watchproxy.Source{Shape: shape}, Logger: zap.NewNop()})
			if err != nil {
				t.Fatal(err)
			}
			look := func() {
				if _, err := i.List("", nil); i.Store.HasSynced() != (err == nil) {
					t.Errorf("HasSynced is %v, and List gives %v", i.Store.HasSynced(), err)
				}
			}
			// The malformed object is logged as soon as the store has it.
			s := &sink{Informer: i, log: zaptest.NewLogger(t).WithOptions(zap.Hooks(func(zapcore.Entry) error { look(); return nil }))}
			s.Replace([]duck.Object{named("a"), named("b"), duck.StandIn(shape, named("bad"), duck.Problem{})}, "1")
			for name, eventType := range tc.missed {
				s.Apply(eventType, named(name), "2")
				look()
			}
			s.Current()
			if diff := cmp.Diff(sets.New(tc.want...).Insert("bad"), sets.New(i.Store.Indexer().ListKeys()...)); diff != "" {
				t.Errorf("cached (-want +got):\n%s", diff)
			}
		})
	}
}
