package kinds

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A Finder surveys one server, at most once a second however many ask. It
// remembers what it has learned about each schema, so surveys after the first
// are cheap. It is safe for concurrent use, and has nothing to close.
//
// It learns a duck when it is first asked about it, by reading the schemas once
// more, and forgets it when the program no longer holds that Definition. Until
// it has learned one, it reads nothing but discovery.
type Finder struct {
	discover func(context.Context) reading
	// These are nil for a Finder that has only a discovery client.
	server *server
	client *watchproxy.Client

	rest time.Duration // the least time from the start of one survey to the next
	last atomic.Pointer[Survey]

	turn chan struct{} // held while surveying

	mu    sync.Mutex
	asked []duckKey
}

// A duckKey stands for a duck without keeping it alive.
type duckKey = weak.Pointer[duck.Definition]

// NewFinder returns a Finder for the server of config. Naming ducks here only
// saves work: the first survey learns them all from one reading of the schemas.
func NewFinder(config *rest.Config, ducks ...*duck.Definition) (*Finder, error) {
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return nil, err
	}
	server, err := newServer(config)
	if err != nil {
		return nil, err
	}
	f := newFinder(server.discover)
	f.server, f.client = server, client
	for _, d := range ducks {
		f.ask(d)
	}
	return f, nil
}

// NewFinderForDiscovery returns a Finder that has only client to ask, and so
// finds kinds by name alone. A call to client that outlasts its deadline is left
// to end by itself.
func NewFinderForDiscovery(client discovery.ServerResourcesInterface) *Finder {
	return newFinder(func(ctx context.Context) reading { return discoverWith(ctx, client) })
}

func newFinder(discover func(context.Context) reading) *Finder {
	f := &Finder{discover: discover, turn: make(chan struct{}, 1), rest: backoff.Shortest}
	f.last.Store(&Survey{})
	return f
}

// Survey returns one that was begun at most maxAge ago, which lets callers share
// it. It fails only if discovery as a whole does, or ctx ends.
func (f *Finder) Survey(ctx context.Context, maxAge time.Duration) (*Survey, error) {
	s, err := f.survey(ctx, time.Now().Add(-maxAge), WatchOptions{})
	if err != nil {
		return nil, err
	}
	if s.err != nil {
		return nil, s.err
	}
	return s, nil
}

// Find is [Survey.Find] for a caller that will not ask again. It takes a kind
// from a survey that is at most maxAge old, or from an older one while discovery
// fails, but reports an absence only from one that began after the call.
func (f *Finder) Find(ctx context.Context, ref duck.KindRef, maxAge time.Duration) (kind Kind, err error) {
	called := time.Now()
	for _, since := range []time.Time{called.Add(-maxAge), called} {
		var s *Survey
		if s, err = f.survey(ctx, since, WatchOptions{}); err != nil {
			return kind, fmt.Errorf("find %s: %w", ref, err)
		}
		if kind, err = s.Find(ref); err == nil {
			break
		}
	}
	return kind, err
}

// WatchOptions tunes [Finder.Watch]. The zero value is ready.
type WatchOptions struct {
	// Duck, if set, is learned before the first survey, as by [Survey.For].
	Duck *duck.Definition
	// Changed brings the next survey forward whenever it yields.
	Changed <-chan struct{}
	// CRDs spares each survey a list of them, by giving the metadata of all from
	// a cache. It returns false while that cache is not synced.
	CRDs func() ([]*metav1.PartialObjectMetadata, bool)
}

// Watch calls visit with one survey after another, until ctx ends. While
// discovery fails, the survey has what was known before, and gaps.
//
// visit returns how long its survey will do. If that is 0, the pauses grow from
// one second to about ten, because discovery trails the CRDs that it describes.
func (f *Finder) Watch(ctx context.Context, options WatchOptions, visit func(*Survey) time.Duration) {
	var pauses backoff.Backoff
	for since := time.Now().Add(-2 * backoff.Shortest); ; {
		s, err := f.survey(ctx, since, options)
		if err != nil {
			return
		}
		pause := visit(s)
		if pause <= 0 {
			pause = pauses.After(nil)
		}
		select {
		case <-options.Changed:
			since, pauses = time.Now(), backoff.Backoff{}
		case <-time.After(pause):
			since = time.Now().Add(-pause / 2)
		case <-ctx.Done():
			return
		}
	}
}

// survey returns one that was begun after since. It fails only if ctx ends.
func (f *Finder) survey(ctx context.Context, since time.Time, options WatchOptions) (*Survey, error) {
	willDo := func(s *Survey) bool { return !s.begun.Before(since) && s.answersFor(options.Duck) }
	if last := f.last.Load(); willDo(last) {
		return last, nil
	}
	f.ask(options.Duck) // before the wait, so that those who wait together share a reading
	defer runtime.KeepAlive(options.Duck)
	ended := func() error { return fmt.Errorf("waiting for discovery: %w", context.Cause(ctx)) }
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, ended()
	}
	last := f.last.Load()
	if willDo(last) {
		return last, nil
	}
	s := new(*last) // its discovery may do, if only the duck is new
	if last.begun.Before(since) {
		if !backoff.Sleep(ctx, time.Until(last.begun.Add(f.rest)), nil) {
			return nil, ended()
		}
		begun := time.Now()
		s = newSurvey(f.discover(ctx), last)
		s.finder, s.begun = f, begun
	}
	if ducks := f.ducks(); s.err == nil && len(ducks) > 0 {
		f.readSchemas(ctx, s, last, ducks, options.CRDs)
	}
	if ctx.Err() != nil {
		return nil, ended()
	}
	f.last.Store(s)
	return s, nil
}

// ask has the surveys from now on answer for d, which may be nil.
func (f *Finder) ask(d *duck.Definition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if key := weak.Make(d); d != nil && !slices.Contains(f.asked, key) {
		f.asked = append(f.asked, key)
	}
}

// ducks returns those that were asked about and still exist, and forgets the others.
func (f *Finder) ducks() (alive []*duck.Definition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = slices.DeleteFunc(f.asked, func(key duckKey) bool {
		d := key.Value()
		if d != nil {
			alive = append(alive, d)
		}
		return d == nil
	})
	return alive
}

// readSchemas compares the schemas of s with ducks, reading those that known has not.
func (f *Finder) readSchemas(ctx context.Context, s, known *Survey, ducks []*duck.Definition, cached func() ([]*metav1.PartialObjectMetadata, bool)) {
	s.ducks = nil
	for _, d := range ducks {
		s.ducks = append(s.ducks, weak.Make(d))
		if !slices.Contains(known.ducks, weak.Make(d)) {
			known = &Survey{} // its facts say nothing of the new duck
		}
	}
	if f.client == nil {
		s.crdErr = errOnlyDiscovery
	} else if s.crds, s.crdErr = f.readCRDs(ctx, ducks, known.crds, cached); s.crdErr != nil {
		s.crds = known.crds
	}
	s.published = f.readPublished(ctx, s, ducks, known.published)
	s.served = slices.Clone(s.served) // an earlier survey may share it
	for i, k := range s.served {
		if facts := s.schemaOf(k); facts.isRead() {
			s.served[i].HasStatus = k.StatusSubresource || facts.status.declared
		}
	}
}

var errOnlyDiscovery = errors.New("a discovery client alone gives no CRDs and no schemas")
