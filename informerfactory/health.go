package informerfactory

import (
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// health is an informer's current error. It logs changes, not retries.
type health struct {
	logger  *zap.Logger
	trouble atomic.Pointer[trouble]
}

type trouble struct {
	cause     error
	notServed bool
	logged    bool
}

func (t *trouble) err() error {
	if t.notServed {
		return t.cause
	}
	return fmt.Errorf("%w: %w", ErrStale, t.cause)
}

func (h *health) current() *trouble { return h.trouble.Load() }

func (h *health) report(cause error) {
	last := h.current()
	now := &trouble{cause: cause, notServed: errors.Is(cause, ErrNotServed), logged: last != nil && last.logged}
	switch {
	case isExpired(cause):
		h.logger.Debug("The watch expired; listing again", zap.Error(cause))
	case now.logged && apierrors.ReasonForError(last.cause) == apierrors.ReasonForError(cause):
	case now.notServed:
		now.logged = true
		h.logger.Warn("The resource is not served; waiting for it", zap.Error(cause))
	default:
		now.logged = true
		h.logger.Warn("The cache may be out of date; retrying", zap.Error(cause))
	}
	h.trouble.Store(now)
}

func (h *health) clear() {
	if last := h.trouble.Swap(nil); last != nil && last.logged {
		h.logger.Info("Watching again")
	}
}

// A failureLog logs each version of a malformed object once, however often it
// is listed. Like the reflector that drives it, it handles one list or watch at
// a time; only its count is read concurrently.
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

// beginList and endList surround a whole list, to forget the objects that
// vanished while no watch was open.
func (l *failureLog) beginList() { l.round++ }

func (l *failureLog) endList() {
	for name, failure := range l.logged {
		if failure.round != l.round {
			delete(l.logged, name)
		}
	}
}
