package refs

import (
	"container/list"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/revision"
	"github.com/duckwatch/duckwatch/kinds"
)

// writeMemory is how long a write is remembered. By then a cache has it, or has
// been silent for too long to be Synced.
const writeMemory = 5 * time.Minute

// A write is a version of an object that the server has given to a writer.
type write struct {
	*metav1.ObjectMeta // only what tells whether a cache shows it
	kind               kinds.Kind
	at                 time.Time
	// serial counts up from 1, in the order of recording.
	serial uint64
	// isScale says that the answer was a Scale, which has no labels.
	isScale bool
}

// A writeLog has the latest write to each object, which reads must not fall behind.
// Keeping the written objects instead would not serve a read in another API version, or
// a write to /scale, and would hold whole Secrets.
type writeLog struct {
	factory *informerfactory.Factory

	mu     sync.Mutex
	kinds  map[schema.GroupKind]*kindWrites
	serial uint64
	swept  time.Time
}

type kindWrites struct {
	inOrder list.List // of write, the oldest first
	byName  map[cache.ObjectName]*list.Element
}

func newWriteLog(factory *informerfactory.Factory) *writeLog {
	return &writeLog{factory: factory, kinds: map[schema.GroupKind]*kindWrites{}, swept: time.Now()}
}

// record passes over a version that cannot be compared, as a fake's.
func (l *writeLog) record(kind kinds.Kind, obj duck.Object) {
	version, name := obj.GetResourceVersion(), cache.MetaObjectToName(obj)
	if _, err := resourceversion.CompareResourceVersion(version, version); err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep()
	writes := l.kinds[kind.GroupKind()]
	if writes == nil {
		writes = &kindWrites{byName: map[cache.ObjectName]*list.Element{}}
		l.kinds[kind.GroupKind()] = writes
	}
	if last := writes.byName[name]; last != nil {
		if revision.IsOlder(version, last.Value.(write).ResourceVersion) {
			return
		}
		writes.inOrder.Remove(last)
	}
	l.serial++
	writes.byName[name] = writes.inOrder.PushBack(write{
		kind: kind, at: time.Now(), serial: l.serial, isScale: obj.GetObjectKind().GroupVersionKind() == scaleKind,
		ObjectMeta: &metav1.ObjectMeta{
			Namespace: name.Namespace, Name: name.Name, UID: obj.GetUID(), ResourceVersion: version,
			Labels: obj.GetLabels(), Finalizers: obj.GetFinalizers(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
	})
}

// since returns the writes after a serial that a read of target has to show, the
// newest first, and the serial that the log has reached. Labels are not looked
// at, because a write may have taken them away.
func (l *writeLog) since(serial uint64, kind schema.GroupKind, t target) (found []write, reached uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kinds[kind] != nil {
		l.sweep()
	}
	switch writes := l.kinds[kind]; {
	case writes == nil:
	case t.name != "":
		if e := writes.byName[cache.NewObjectName(t.namespace, t.name)]; e != nil && e.Value.(write).serial > serial {
			found = append(found, e.Value.(write))
		}
	default:
		for e := writes.inOrder.Back(); e != nil && e.Value.(write).serial > serial; e = e.Prev() {
			if w := e.Value.(write); t.namespace == metav1.NamespaceAll || t.namespace == w.Namespace {
				found = append(found, w)
			}
		}
	}
	return found, l.serial
}

// isAheadOf reports whether a write up to serial is newer than one of objects.
func (l *writeLog) isAheadOf(serial uint64, kind schema.GroupKind, objects []duck.Object) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if writes := l.kinds[kind]; writes != nil {
		for _, obj := range objects {
			if e := writes.byName[cache.MetaObjectToName(obj)]; e != nil && e.Value.(write).serial <= serial && revision.IsOlder(obj.GetResourceVersion(), e.Value.(write).ResourceVersion) {
				return true
			}
		}
	}
	return false
}

// sweep forgets old writes, except to a resource that has a stale cache.
func (l *writeLog) sweep() {
	if time.Since(l.swept) < writeMemory/5 {
		return
	}
	l.swept = time.Now()
	stale := map[schema.GroupResource]bool{}
	for _, state := range l.factory.States() {
		if state.Sync.Phase == informerfactory.Stale {
			stale[state.Resource.GroupResource()] = true
		}
	}
	for kind, writes := range l.kinds {
		for writes.inOrder.Len() > 0 {
			oldest := writes.inOrder.Front()
			w := oldest.Value.(write)
			if time.Since(w.at) <= writeMemory || stale[w.kind.Resource.GroupResource()] {
				break
			}
			writes.inOrder.Remove(oldest)
			delete(writes.byName, cache.MetaObjectToName(w))
		}
		if writes.inOrder.Len() == 0 {
			delete(l.kinds, kind)
		}
	}
}
