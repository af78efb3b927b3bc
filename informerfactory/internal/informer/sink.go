package informer

import (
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
	// waiting is a first list, until a watch has been accepted: a cache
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
	if s.waiting = (&list{items, version}); s.isFilled {
		s.flush()
	}
}

func (s *sink) flush() {
	if s.waiting == nil {
		return
	}
	if !s.isFilled {
		s.Store.SetSync(s.Filling())
	}
	for _, standIn := range s.Store.Replace(s.waiting.items, s.waiting.version) {
		LogMalformed(s.log, standIn)
	}
	s.waiting, s.isFilled = nil, true
}

func (s *sink) Apply(eventType watch.EventType, obj duck.Object, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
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
		return len(s.waiting.items) == 0
	}
	return s.Store.IsEmpty()
}

func (s *sink) Current() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	s.Store.SetSync(store.Sync{Phase: store.Synced, Since: time.Now()})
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
