package store

import (
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// A yieldingIndexer lets handlers have all that is queued before it replaces its content.
type yieldingIndexer struct{ cache.Indexer }

func (x yieldingIndexer) Replace(items []any, version string) error {
	synctest.Wait()
	return x.Indexer.Replace(items, version)
}

func TestTheIndexerHasAListBeforeHandlersHearOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, heard := New(Sync{Phase: Syncing}, false), 0
		s.indexer = yieldingIndexer{s.indexer}
		s.Subscribe(NewQueue(func(e Event) {
			if e.Object == nil {
				return
			}
			heard++
			if got, _, _ := s.Indexer().Get(e.Object); (got == e.Object) == (e.Type == watch.Deleted) {
				t.Errorf("at %s of %s, the indexer has %v", e.Type, e.Object.GetName(), got)
			}
		}))
		for _, names := range [][]string{{"stays", "goes"}, {"stays", "comes"}} {
			var items []duck.Object
			for _, name := range names {
				items = append(items, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}})
			}
			s.Replace(items, "1")
			synctest.Wait()
		}
		if heard != 5 {
			t.Errorf("heard %d events, want 5", heard)
		}
	})
}
