package informerfactory

import (
	"sync/atomic"

	"go.uber.org/zap"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// A failureLog logs each version of a malformed object once, however often it
// is listed. It belongs to the reader; only its count is read concurrently.
type failureLog struct {
	logger *zap.Logger
	count  atomic.Uint64
	logged map[cache.ObjectName]loggedFailure
	round  int
}

type loggedFailure struct {
	version string
	round   int
}

func (l *failureLog) observe(obj duck.Object) {
	status := duck.Failure(obj)
	if status == nil {
		l.forget(obj)
		return
	}
	// The message tells versions apart where a fake gives no resourceVersion.
	name, version := cache.MetaObjectToName(obj), obj.GetResourceVersion()+status.Message
	if l.logged[name].version != version {
		l.count.Add(1)
		l.logger.Warn("An object is malformed", zap.Stringer("object", name),
			zap.String("resourceVersion", obj.GetResourceVersion()), zap.String("error", status.Message))
	}
	if l.logged == nil {
		l.logged = map[cache.ObjectName]loggedFailure{}
	}
	l.logged[name] = loggedFailure{version: version, round: l.round}
}

func (l *failureLog) forget(obj duck.Object) {
	if len(l.logged) > 0 {
		delete(l.logged, cache.MetaObjectToName(obj))
	}
}

// observeList also forgets the objects that vanished while no watch was open.
func (l *failureLog) observeList(items []duck.Object) {
	l.round++
	for _, item := range items {
		l.observe(item)
	}
	for name, failure := range l.logged {
		if failure.round != l.round {
			delete(l.logged, name)
		}
	}
}
