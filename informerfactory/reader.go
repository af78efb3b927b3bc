package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/features"
	"k8s.io/client-go/util/watchlist"

	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A reader lists and watches for one informer, does all of its retrying, and
// says how far the result can be trusted. It is one goroutine.
//
// It claims Synced only on evidence: a whole list and an accepted watch or,
// after trouble, a watch that has caught up with the server's present version.
type reader struct {
	*informer
	*commons
	// isFake is true of clients that cannot stream lists and send no bookmarks.
	isFake bool
	// streams is cleared once a streaming list has lacked its final bookmark.
	streams     bool
	listTimeout time.Duration

	// version is where a watch resumes. Without one, there has to be a list.
	version string
	// unsent is a list that waits for a watch to be accepted.
	unsent *watchproxy.List
	// isFilled is true while the store holds a list of the resource.
	isFilled bool
	// filling is when the attempts to fill the store began.
	filling time.Time
	// answered is the latest news that came before the last evidence.
	answered *news
	// hasVouched is set if the present attempt has got as far as Synced.
	hasVouched bool
	// dispel ends the doubt that runs while no watch is open.
	dispel func()
	logged string // the gist of the trouble that was last logged
}

func newReader(i *informer, shared *commons) *reader {
	isFake := watchlist.DoesClientNotSupportWatchListSemantics(i.source.Client)
	return &reader{
		informer: i, commons: shared, isFake: isFake, listTimeout: i.silence, filling: time.Now(), dispel: func() {},
		streams: !isFake && i.poll == 0 && !i.hooks.NoBookmarks && features.FeatureGates().Enabled(features.WatchListClient),
	}
}

func (r *reader) run(ctx context.Context) {
	defer func() { r.dispel() }()
	var pauses backoff.Backoff
	for err := error(nil); ; {
		began := time.Now()
		r.hasVouched = false
		if err = r.follow(ctx, err); ctx.Err() != nil {
			return
		}
		last := r.ledger.read().latest
		if last.Phase == Synced && time.Since(last.Since) > backoff.Longest {
			pauses = backoff.Backoff{}
		}
		pause := backoff.Shortest - time.Since(began)
		// Proxies cut watches, and some are quiet. Neither is news if the next one works.
		if !r.hasVouched || r.mustList() || (!errors.Is(err, errCut) && !errors.Is(err, errQuiet)) {
			pause = pauses.After(err)
			r.fail(ctx, err, pause)
			if r.hooks.Failed != nil {
				r.hooks.Failed(ctx, err)
			}
		}
		wake := r.retry
		if apierrors.IsTooManyRequests(err) {
			wake = nil
		}
		if !backoff.Sleep(ctx, pause, wake) {
			return
		}
	}
}

// follow keeps the store current for as long as it can, after the trouble last.
func (r *reader) follow(ctx context.Context, last error) (err error) {
	if r.poll > 0 {
		return r.pollLists(ctx)
	}
	var w *openWatch
	switch {
	case r.mustList():
		w, err = r.list(ctx)
	case errors.Is(last, errQuiet):
		err = r.explainSilence(ctx)
	default:
		err = r.catchUp(ctx)
	}
	for ; err == nil; w = nil {
		if w == nil {
			if w, err = r.watch(ctx, r.schedule()); err != nil {
				break
			}
		}
		// A watch that was slow to open, or refused at first, has yet to bring what it missed.
		if r.dispel(); r.ledger.read().latest != r.answered {
			w.close()
			err = r.catchUp(ctx)
			continue
		}
		r.vouch()
		_, err = r.forward(w, "")
		if r.doubt(); err == nil && !w.hasSpoken {
			err = r.explainSilence(ctx)
		}
	}
	return err
}

// mustList is always true of a fake, whose watches do not replay what was missed.
func (r *reader) mustList() bool { return r.version == "" || r.isFake }

func (r *reader) pollLists(ctx context.Context) error {
	for {
		if _, err := r.list(ctx); err != nil {
			return err
		}
		r.vouch()
		if !backoff.Sleep(ctx, r.poll, nil) {
			return ctx.Err()
		}
		r.doubt()
	}
}

// flush gives the store the list that has been waiting.
func (r *reader) flush() {
	if r.unsent == nil {
		return
	}
	if !r.isFilled {
		r.ledger.post(newsOf(&r.spec, Syncing, nil))
		defer r.pump.drain() // or the next failure would call half a list Stale
	}
	r.failures.observeList(r.unsent.Items)
	r.pump.replace(r.unsent.Items, r.unsent.ResourceVersion)
	r.unsent, r.isFilled = nil, true
}

func (r *reader) vouch() {
	r.dispel()
	r.flush()
	r.claim(Synced, nil)
	r.answered, r.hasVouched = r.ledger.read().latest, true
	if r.logged != "" {
		r.logged = ""
		r.log.Info("Watching again")
	}
}

func (r *reader) claim(phase Phase, cause error) {
	n := newsOf(&r.spec, phase, cause)
	if last := r.ledger.post(n); last.Phase != phase {
		r.pump.sendMark(&mark{claim: n})
	}
}

// doubt withdraws Synced unless there is new evidence soon.
func (r *reader) doubt() {
	grace := min(r.silence/5, 5*time.Second)
	r.dispel = after(grace, func() {
		if r.ledger.read().latest.Phase == Synced {
			r.ledger.post(newsOf(&r.spec, Stale, r.explain("watch", fmt.Errorf("no answer in %s since the last one ended", grace))))
		}
	})
}

// fail reports why the store cannot be kept current for another pause.
func (r *reader) fail(ctx context.Context, err error, pause time.Duration) {
	r.dispel()
	if isExpired(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) {
		r.version, r.unsent = "", nil
	}
	if apierrors.IsNotFound(err) {
		// As text: until it is confirmed, this must not pass for an absence.
		unconfirmed := fmt.Errorf("%s (a 404 that the API server has not confirmed)", err.Error())
		if r.isFilled {
			r.ledger.post(newsOf(&r.spec, Stale, unconfirmed))
		}
		if why := r.confirmMissing(ctx); why != nil {
			r.empty(fmt.Errorf("%w: %w", why, err))
			return
		}
		err = unconfirmed
	}
	r.report(err, pause)
}

func (r *reader) report(err error, pause time.Duration) {
	last := r.ledger.read().latest
	_, isAskedToWait := apierrors.SuggestsClientDelay(err)
	mayPass := isAskedToWait || isExpired(err) || apierrors.IsTooManyRequests(err) || errors.Is(err, errWarmingUp)
	if last.Phase == Missing {
		r.filling = time.Now()
	}
	phase := Failed
	switch {
	case r.isFilled:
		phase = Stale
	case mayPass && last.Phase != Failed && time.Since(r.filling)+pause < r.silence:
		phase = Syncing
	}
	n := newsOf(&r.spec, phase, err)
	r.ledger.post(n)
	switch {
	case isExpired(err) || errors.Is(err, errWarmingUp):
		r.log.Debug("Trying again", zap.Error(err))
	// A first failure is returned to whoever waits, or told to the subscribers.
	case n.gist != r.logged && (r.pump.primed || phase == Syncing):
		r.logged = n.gist
		r.log.Warn("The cache may be out of date; retrying", zap.Error(err))
	}
}

// confirmMissing returns an ErrNotServed if the API server itself says so.
func (r *reader) confirmMissing(ctx context.Context) error {
	if r.isFake {
		return ErrNotServed
	}
	kind, err := kinds.Lookup(ctx, r.source.Client, r.source.Resource)
	switch {
	case err == nil && !kind.Namespaced && r.source.Namespace != "":
		return fmt.Errorf("%w in a namespace, as it has none", ErrNotServed)
	// A server that keeps its discovery from this user has at least been reached.
	case errors.Is(err, ErrNotServed), apierrors.IsForbidden(err) && !apierrors.IsUnexpectedServerError(err):
		return ErrNotServed
	}
	return nil
}

func (r *reader) empty(cause error) {
	if r.isFilled || !r.pump.primed {
		r.failures.observeList(nil)
		r.pump.replace(nil, "")
	}
	if r.isFilled && r.logged != string(Missing) {
		r.logged = string(Missing)
		r.log.Warn("The resource is not served; waiting for it", zap.Error(cause))
	}
	r.version, r.unsent, r.isFilled = "", nil, false
	r.claim(Missing, cause)
}

// after calls f after d. The function that it returns prevents that, or else
// waits for f to return.
func after(d time.Duration, f func()) (stop func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(d, func() {
		defer close(done)
		f()
	})
	return func() {
		if timer.Stop() {
			close(done)
		}
		<-done
	}
}
