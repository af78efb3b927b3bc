package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

const (
	// parallelSyncs bounds the kinds being read for the first time. One that
	// takes longer than slowSync gives up its place, so that it delays no other.
	parallelSyncs = 16
	slowSync      = 2 * time.Second
	// syncPatience is how long a kind may be Syncing before it counts as
	// Failed. The attempt goes on.
	syncPatience = time.Minute

	firstRetry, lastRetry = time.Second, 15 * time.Second
	healthInterval        = 500 * time.Millisecond
)

// A member follows one Target.
type member struct {
	target Target
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	state KindState // guarded by Follower.mu
	// Guarded by Follower.callbacks.
	announced State
	reason    metav1.StatusReason // of the error that was announced
	delivered map[cache.ObjectName]duck.Object
}

func newMember(ctx context.Context, target Target) *member {
	m := &member{
		target: target, done: make(chan struct{}),
		state: KindState{Target: target, State: Syncing}, delivered: map[cache.ObjectName]duck.Object{},
	}
	m.ctx, m.cancel = context.WithCancel(ctx)
	return m
}

func (f *Follower) run(m *member) {
	defer close(m.done)
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := f.hold(m)
		if m.ctx.Err() != nil {
			break
		}
		f.report(m, err, Failed)
		if !sleep(m.ctx, pause) {
			break
		}
	}
	// Releasing a lease does not wait for a handler that has begun.
	f.callbacks.Lock()
	defer f.callbacks.Unlock()
}

// hold acquires the member's lease, and reports on it until the member is stopped.
func (f *Follower) hold(m *member) error {
	lease, err := f.acquire(m)
	if err != nil {
		return err
	}
	defer lease.Release()
	subscription, err := lease.Subscribe(func(e informerfactory.Event[duck.Object]) { f.deliver(m, e) })
	if err != nil {
		return err
	}
	if err := subscription.WaitForSync(m.ctx); err != nil {
		return err
	}
	for {
		f.report(m, lease.Err(), Stale)
		if !sleep(m.ctx, healthInterval) {
			return m.ctx.Err()
		}
	}
}

func (f *Follower) acquire(m *member) (*informerfactory.Lease[duck.Object], error) {
	select {
	case f.slots <- struct{}{}:
	case <-m.ctx.Done():
		return nil, m.ctx.Err()
	}
	vacate := sync.OnceFunc(func() { <-f.slots })
	defer vacate()
	defer time.AfterFunc(slowSync, vacate).Stop()

	ctx, cancel := context.WithTimeout(m.ctx, syncPatience)
	defer cancel()
	return informerfactory.AcquireShape(ctx, f.Factory, f.Duck, m.target.Resource, f.scopeOf(m.target))
}

func (f *Follower) scopeOf(target Target) informerfactory.Scope {
	scope := f.Scope
	if !target.Namespaced {
		scope.Namespaces = nil
	}
	if target.Name != "" {
		named := fields.OneTermEqualSelector(metav1.ObjectNameField, target.Name)
		if scope.Fields != nil && !scope.Fields.Empty() {
			named = fields.AndSelectors(named, scope.Fields)
		}
		scope.Fields = named
	}
	return scope
}

func (f *Follower) deliver(m *member, e informerfactory.Event[duck.Object]) {
	f.callbacks.Lock()
	defer f.callbacks.Unlock()
	if m.ctx.Err() != nil || f.OnEvent == nil {
		return
	}
	if name := cache.MetaObjectToName(e.Object); e.Type == watch.Deleted {
		delete(m.delivered, name)
	} else {
		m.delivered[name] = e.Object
	}
	f.OnEvent(Event{Target: m.target, Type: e.Type, Object: e.Object, Old: e.Old, Initial: e.Initial})
}

// report sets the state that err implies, which for most errors is trouble.
func (f *Follower) report(m *member, err error, trouble State) {
	switch {
	case err == nil:
		f.setState(m, Synced, nil)
	case errors.Is(err, informerfactory.ErrNotServed):
		f.setState(m, Missing, err)
	default:
		f.setState(m, trouble, err)
	}
}

func (f *Follower) setState(m *member, state State, err error) {
	f.callbacks.Lock()
	defer f.callbacks.Unlock()
	f.mu.Lock()
	m.state.State, m.state.Err = state, err
	current := m.state
	if state == Removed {
		delete(f.members, m.target.key())
	}
	f.mu.Unlock()
	// The reason stands for the error, whose text can differ at every retry.
	reason := apierrors.ReasonForError(err)
	if m.announced == state && m.reason == reason {
		return
	}
	m.announced, m.reason = state, reason
	if f.OnKind != nil {
		f.OnKind(current)
	}
	f.noteProgress()
}

// remove stops a member, and deletes the objects that it had delivered.
func (f *Follower) remove(m *member) {
	m.cancel()
	<-m.done
	f.callbacks.Lock()
	names := slices.SortedFunc(maps.Keys(m.delivered), func(a, b cache.ObjectName) int { return strings.Compare(a.String(), b.String()) })
	for _, name := range names {
		f.OnEvent(Event{Target: m.target, Type: watch.Deleted, Object: m.delivered[name]})
	}
	f.callbacks.Unlock()
	f.setState(m, Removed, nil)
}
