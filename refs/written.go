package refs

import (
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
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
	// isScale says that the answer was a Scale, which has no labels.
	isScale bool
}

// A writeLog has the latest write to each object, which reads must not fall behind.
type writeLog struct {
	factory *informerfactory.Factory

	mu     sync.Mutex
	writes map[schema.GroupKind]map[string]map[string]write // then by namespace and name
	swept  time.Time
}

func newWriteLog(factory *informerfactory.Factory) *writeLog {
	return &writeLog{factory: factory, writes: map[schema.GroupKind]map[string]map[string]write{}, swept: time.Now()}
}

// record passes over a version that cannot be compared, as a fake's.
func (l *writeLog) record(kind kinds.Kind, obj duck.Object) {
	version, gk := obj.GetResourceVersion(), kind.GroupKind()
	if _, err := resourceversion.CompareResourceVersion(version, version); err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep()
	if l.writes[gk] == nil {
		l.writes[gk] = map[string]map[string]write{}
	}
	if l.writes[gk][obj.GetNamespace()] == nil {
		l.writes[gk][obj.GetNamespace()] = map[string]write{}
	}
	byName := l.writes[gk][obj.GetNamespace()]
	w := write{kind: kind, at: time.Now(), isScale: obj.GetObjectKind().GroupVersionKind() == scaleKind, ObjectMeta: &metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: version,
		Labels: obj.GetLabels(), Finalizers: obj.GetFinalizers(), DeletionTimestamp: obj.GetDeletionTimestamp(),
	}}
	if last, ok := byName[w.Name]; !ok || !isOlder(w, last) {
		byName[w.Name] = w
	}
}

// to returns the writes that a read of target has to show. Labels are not
// looked at, because a write may have taken them away.
func (l *writeLog) to(kind schema.GroupKind, t target) []write {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.writes[kind]) == 0 {
		return nil
	}
	l.sweep()
	byNamespace := l.writes[kind]
	if t.name != "" {
		if w, ok := byNamespace[t.namespace][t.name]; ok {
			return []write{w}
		}
		return nil
	}
	if t.namespace != metav1.NamespaceAll {
		return slices.Collect(maps.Values(byNamespace[t.namespace]))
	}
	var all []write
	for _, byName := range byNamespace {
		all = slices.AppendSeq(all, maps.Values(byName))
	}
	return all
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
	for _, byNamespace := range l.writes {
		maps.DeleteFunc(byNamespace, func(_ string, byName map[string]write) bool {
			maps.DeleteFunc(byName, func(_ string, w write) bool {
				return time.Since(w.at) > writeMemory && !stale[w.kind.Resource.GroupResource()]
			})
			return len(byName) == 0
		})
	}
}

func isOlder(a, b metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order < 0
}
