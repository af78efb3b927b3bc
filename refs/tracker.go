package refs

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/backoff"
)

// A Tracker remembers what each of a controller's objects refers to, and
// enqueues it when the answer may have changed: when a target is created,
// changed or deleted, turns malformed or recovers, or gains or loses the
// selected labels, and when its kind becomes readable or is removed.
//
// One change enqueues a referrer once for each duck that it read the target as,
// however often it did. Tracking does not expire. A Tracker is safe for
// concurrent use.
type Tracker struct {
	resolver *Resolver
	enqueue  func(types.NamespacedName)

	mu    sync.Mutex
	feeds map[feedKey]*feed
	// holds gives the time on clock at which a referrer last read each target.
	holds map[types.NamespacedName]map[hold]uint64
	clock uint64
	// retrying has the referrers that are to be enqueued after a pause.
	retrying referrers
}

// A target is an object by name, or else the objects that a selector picks.
type target struct {
	namespace, name string
	selector        labels.Selector
}

// A hold is a target in comparable form, in the feed that it is read from.
type hold struct {
	feed                      *feed
	namespace, name, selector string
}

// NewTracker returns a Tracker for one controller. enqueue is called from other
// goroutines, several at a time, and should only add the key to a work queue.
func (r *Resolver) NewTracker(enqueue func(types.NamespacedName)) *Tracker {
	return &Tracker{
		resolver: r, enqueue: enqueue,
		feeds: map[feedKey]*feed{}, holds: map[types.NamespacedName]map[hold]uint64{}, retrying: referrers{},
	}
}

// A Referrer is one reconcile of one object, on whose behalf [Get], [List] and
// [Address] read. It is safe for concurrent use.
type Referrer struct {
	tracker *Tracker
	key     types.NamespacedName
	began   uint64
}

// Begin starts a reconcile of the object with this key. Call it first, before
// learning whether the object still exists, and defer [Referrer.End].
func (t *Tracker) Begin(key types.NamespacedName) *Referrer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clock++
	return &Referrer{tracker: t, key: key, began: t.clock}
}

// End releases whatever the object referred to earlier and has not read since
// Begin. An informer stops when nothing has referred to its kind for 15 seconds.
func (r *Referrer) End() {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	holds := t.holds[r.key]
	for h, read := range holds {
		if read >= r.began {
			continue
		}
		delete(holds, h)
		if h.feed.interests.remove(h, r.key); h.feed.interests.isEmpty() {
			t.retire(h.feed)
		}
	}
	if len(holds) == 0 {
		delete(t.holds, r.key)
	}
}

// retire stops a feed unless it is used again soon. The caller holds the lock.
func (t *Tracker) retire(f *feed) {
	f.idle.Start(&t.mu, idleGrace, func() {
		delete(t.feeds, f.key)
		f.stop()
	})
}

// Forget releases all that an object refers to. It is for frameworks that do
// not reconcile an object once it is deleted.
func (t *Tracker) Forget(key types.NamespacedName) { t.Begin(key).End() }

// track records r's interest in a target, and starts its feed if need be.
func (r *Referrer) track(key feedKey, to target) (*feed, error) {
	h := hold{namespace: to.namespace, name: to.name}
	if to.selector != nil {
		h.selector = to.selector.String()
	}
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.feed = t.feeds[key]; h.feed == nil {
		var err error
		if h.feed, err = t.startFeed(key); err != nil {
			return nil, err
		}
		t.feeds[key] = h.feed
	}
	h.feed.idle.Stop()
	if t.holds[r.key] == nil {
		t.holds[r.key] = map[hold]uint64{}
	}
	t.holds[r.key][h] = t.clock
	h.feed.interests.add(h, to.selector, r.key)
	return h.feed, nil
}

// retryLater is for a request that failed, since no event need follow that.
func (t *Tracker) retryLater(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.retrying.Has(key) {
		return
	}
	t.retrying.Insert(key)
	life := t.resolver.life
	_ = life.start(func() { // once it has ended, nothing is enqueued
		if backoff.Sleep(life.ctx, wait.Jitter(backoff.Longest/2, 1), nil) {
			t.wake(func(into referrers) {
				if t.retrying.Delete(key); t.holds[key] != nil {
					into.Insert(key)
				}
			})
		}
	})
}

// wake enqueues the referrers that pick collects, outside the lock.
func (t *Tracker) wake(pick func(into referrers)) {
	woken := referrers{}
	t.mu.Lock()
	pick(woken)
	t.mu.Unlock()
	for key := range woken {
		t.enqueue(key)
	}
}

type referrers = sets.Set[types.NamespacedName]

// interests indexes the referrers of one feed. An event costs one lookup by
// name, and one match for each distinct selector in its namespace.
type interests struct {
	byName     map[types.NamespacedName]referrers
	bySelector map[string]map[string]selection // by namespace, then the selector's text
}

type selection struct {
	selector labels.Selector
	referrers
}

func newInterests() interests {
	return interests{byName: map[types.NamespacedName]referrers{}, bySelector: map[string]map[string]selection{}}
}

func (x interests) isEmpty() bool { return len(x.byName) == 0 && len(x.bySelector) == 0 }

func (x interests) add(h hold, selector labels.Selector, referrer types.NamespacedName) {
	if h.name != "" {
		name := types.NamespacedName{Namespace: h.namespace, Name: h.name}
		if x.byName[name] == nil {
			x.byName[name] = referrers{}
		}
		x.byName[name].Insert(referrer)
		return
	}
	if x.bySelector[h.namespace] == nil {
		x.bySelector[h.namespace] = map[string]selection{}
	}
	selections := x.bySelector[h.namespace]
	if _, ok := selections[h.selector]; !ok {
		selections[h.selector] = selection{selector, referrers{}}
	}
	selections[h.selector].Insert(referrer)
}

func (x interests) remove(h hold, referrer types.NamespacedName) {
	if h.name != "" {
		name := types.NamespacedName{Namespace: h.namespace, Name: h.name}
		if x.byName[name].Delete(referrer).Len() == 0 {
			delete(x.byName, name)
		}
		return
	}
	selections := x.bySelector[h.namespace]
	if selections[h.selector].Delete(referrer).Len() == 0 {
		delete(selections, h.selector)
	}
	if len(selections) == 0 {
		delete(x.bySelector, h.namespace)
	}
}

func (x interests) affectedBy(event informerfactory.Event[duck.Object], into referrers) {
	obj := event.Object
	maps.Copy(into, x.byName[types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}])
	for _, s := range x.bySelector[obj.GetNamespace()] {
		if s.selector.Matches(labels.Set(obj.GetLabels())) || (event.Old != nil && s.selector.Matches(labels.Set(event.Old.GetLabels()))) {
			maps.Copy(into, s.referrers)
		}
	}
}

func (x interests) all(into referrers) {
	for _, set := range x.byName {
		maps.Copy(into, set)
	}
	for _, selections := range x.bySelector {
		for _, s := range selections {
			maps.Copy(into, s.referrers)
		}
	}
}
