package refs

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/kinds"
)

func TestTheLogKeepsTheLatestWriteForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, kind := fakeTracker(t, nil).resolver.written, kinds.Kind{Kind: "Widget"}
		for _, version := range []string{"9", "10", "8", ""} {
			log.record(kind, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", ResourceVersion: version}})
		}
		time.Sleep(writeMemory - time.Second)
		if writes, _ := log.since(0, kind.GroupKind(), target{}); len(writes) != 1 || writes[0].ResourceVersion != "10" {
			t.Errorf("got %v, want version 10", writes)
		}
		time.Sleep(writeMemory / 4)
		if writes, _ := log.since(0, kind.GroupKind(), target{}); writes != nil || len(log.kinds) > 0 {
			t.Errorf("still kept: %v", log.kinds)
		}
	})
}
