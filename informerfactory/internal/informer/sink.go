package informer

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/reader"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// A sink puts what the reader learns into the store, gives it a Phase, and logs it.
type sink struct {
	*Informer
	log *zap.Logger

	mu sync.Mutex
	// waiting is a first list, until the reader is current: a cache
	// that could never follow the server is not filled.
	waiting *list
	// isFilled is true while the store holds a list.
	isFilled bool
	// filling is when the attempts to fill it began.
	filling time.Time
	// logged is the trouble that was last logged.
	logged cause.Cause
}

type list struct {
	items   []duck.Object
	version string
	// changes has what has become of objects since, by key: nil for one that was deleted.
	changes map[string]duck.Object
}

func (l *list) apply(eventType watch.EventType, obj duck.Object, version string) {
	l.version = version
	switch eventType {
	case watch.Bookmark:
	case watch.Deleted:
		l.changes[store.KeyOf(obj)] = nil
	default:
		l.changes[store.KeyOf(obj)] = obj
	}
}

// content returns the items with the changes made.
func (l *list) content() []duck.Object {
	if len(l.changes) == 0 {
		return l.items
	}
	l.items = slices.DeleteFunc(l.items, func(obj duck.Object) bool {
		_, isChanged := l.changes[store.KeyOf(obj)]
		return isChanged
	})
	for _, obj := range l.changes {
		if obj != nil {
			l.items = append(l.items, obj)
		}
	}
	clear(l.changes)
	return l.items
}

func (s *sink) Keep(obj duck.Object) duck.Object {
	if s.part.excludes(obj) {
		return nil
	}
	if s.Transform != nil {
		obj = s.Transform(obj)
	}
	if s.Parts != nil { // last, since nothing may change it from here on
		previous, _ := s.Store.Get(store.KeyOf(obj))
		s.Parts.Share(obj, previous)
	}
	return obj
}

func (s *sink) Replace(items []duck.Object, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isFilled {
		s.logMalformed(s.Store.Replace(items, version))
	} else {
		s.waiting = &list{items, version, map[string]duck.Object{}}
	}
}

func (s *sink) logMalformed(standIns []duck.Object) {
	for _, standIn := range standIns {
		LogMalformed(s.log, standIn)
	}
}

func (s *sink) Apply(eventType watch.EventType, obj duck.Object, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		s.waiting.apply(eventType, obj, version)
		return
	}
	if s.Store.Apply(eventType, obj, version) {
		LogMalformed(s.log, obj)
	}
}

// LogMalformed names the object and the fields at fault, and no value.
func LogMalformed(log *zap.Logger, standIn duck.Object) {
	log.Warn("An object is malformed", zap.String("object", store.KeyOf(standIn)),
		zap.String("resourceVersion", standIn.GetResourceVersion()), zap.String("error", duck.Failure(standIn).Message))
}

func (s *sink) IsEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		return len(s.waiting.content()) == 0
	}
	return s.Store.IsEmpty()
}

func (s *sink) Current() {
	s.mu.Lock()
	defer s.mu.Unlock()
	synced := store.Sync{Phase: store.Synced, Since: time.Now()}
	if s.waiting == nil {
		s.Store.SetSync(synced)
	} else {
		s.Store.SetSync(s.Filling()) // so that no one takes the additions for those of a failed or missing cache
		s.logMalformed(s.Store.Fill(s.waiting.content(), s.waiting.version, synced))
		s.waiting, s.isFilled = nil, true
	}
	if s.logged != cause.None {
		s.logged = cause.None
		s.log.Info("Watching again")
	}
}

func (s *sink) Trouble(t reader.Trouble) {
	s.setTrouble(t)
	if t.Pause > 0 && s.OnFailure != nil {
		s.OnFailure(s.ctx, t.Err)
	}
}

func (s *sink) setTrouble(t reader.Trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, kind := s.Store.Sync().Phase, cause.Of(t.Err)
	if last == store.Missing {
		s.filling = time.Now()
	}
	isRoutine := kind == cause.Expired || kind == cause.WarmingUp
	_, isAskedToWait := apierrors.SuggestsClientDelay(t.Err)
	mayPass := isRoutine || isAskedToWait || kind == cause.Throttled || kind == cause.Lagging
	state := syncOf(store.Failed, t.Err)
	switch {
	case s.isFilled:
		state = syncOf(store.Stale, t.Err)
		state.LastContact = t.LastContact
	case mayPass && last != store.Failed && time.Since(s.filling)+t.Pause < s.Silence:
		state = syncOf(store.Syncing, t.Err)
	}
	s.Store.SetSync(state)
	switch {
	case isRoutine || (t.Pause == 0 && kind != cause.Throttled):
		s.log.Debug("Trying again", zap.Error(t.Err))
	// A first failure is returned to whoever waits, or told to the subscribers.
	case kind != s.logged && (s.Store.HasSynced() || state.Phase == store.Syncing):
		s.logged = kind
		s.log.Warn("The cache may be out of date; retrying", zap.Error(t.Err))
	}
}

func (s *sink) Gone(err error) {
	s.mu.Lock()
	if s.isFilled {
		s.logged = cause.NotFound
		s.log.Warn("The resource is not served; waiting for it", zap.Error(err))
	}
	s.waiting, s.isFilled = nil, false
	s.Store.Empty(syncOf(store.Missing, err))
	s.mu.Unlock()
	if s.OnFailure != nil {
		s.OnFailure(s.ctx, err)
	}
}
