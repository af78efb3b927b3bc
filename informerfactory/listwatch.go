package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/watchlist"

	"github.com/duckwatch/duckwatch/watchproxy"
)

// errUseList makes the reflector give up a streaming list for a plain one. It
// wraps nothing: on some errors the reflector would retry the stream for ever
// instead, with a sleep that ignores cancellation.
var errUseList = errors.New("falling back to a plain list")

// A listWatch is the informer's ListerWatcher. It retries failures itself,
// because the reflector backs off for up to a minute, lists again after any
// failed watch, and tells no one of most errors.
//
// The reflector makes one call at a time and stops each watcher before the
// next, so the plain fields need no lock.
type listWatch struct {
	*informer
	// isFake is true of clients that cannot stream lists and send no bookmarks.
	isFake bool
	// noStreaming is set once a streaming list has lacked its final bookmark.
	noStreaming bool
	listTimeout time.Duration

	// gone holds from a 404 until the store has been filled again.
	gone atomic.Bool
	// wake cuts short the wait for a resource that is gone.
	wake chan struct{}
	// listing is held during a list, which a stopping reflector does not wait for.
	listing sync.Mutex
}

var _ cache.ListerWatcherWithContext = (*listWatch)(nil)

func newListWatch(i *informer) *listWatch {
	return &listWatch{
		informer:    i,
		isFake:      watchlist.DoesClientNotSupportWatchListSemantics(i.source.Client),
		listTimeout: i.silence,
		wake:        make(chan struct{}, 1),
	}
}

// IsWatchListSemanticsUnSupported is how the reflector learns of a fake.
func (lw *listWatch) IsWatchListSemanticsUnSupported() bool { return lw.isFake }

func (lw *listWatch) List(opts metav1.ListOptions) (runtime.Object, error) {
	return lw.ListWithContext(lw.ctx, opts)
}

func (lw *listWatch) Watch(opts metav1.ListOptions) (watch.Interface, error) {
	return lw.WatchWithContext(lw.ctx, opts)
}

// drain waits for a list that was under way when the informer stopped.
func (lw *listWatch) drain() {
	lw.listing.Lock()
	defer lw.listing.Unlock()
}

func (lw *listWatch) ListWithContext(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	lw.listing.Lock()
	defer lw.listing.Unlock()
	if !lw.gone.Load() {
		var page *watchproxy.List
		err := lw.retry(ctx, "list", func() (err error) {
			page, err = lw.listPage(ctx, opts)
			return err
		})
		if err == nil {
			return boxed(page), nil
		}
		// An empty page after a full one would be a short list.
		if !lw.gone.Load() || opts.Continue != "" {
			return nil, err
		}
	}
	return &internalversion.List{}, nil
}

func (lw *listWatch) WatchWithContext(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if isStreamingList(opts) {
		return lw.streamList(ctx, opts)
	}
	if lw.gone.Load() {
		return lw.awaitReturn(ctx)
	}
	var w watch.Interface
	err := lw.retry(ctx, "watch", func() (err error) {
		w, err = lw.open(ctx, opts)
		return err
	})
	return w, err
}

// streamList leaves it to the plain list that follows to report any failure but
// 429, for which a list would only add to the server's load.
func (lw *listWatch) streamList(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	for backoff := newBackoff(); !lw.noStreaming && !lw.gone.Load(); {
		w, err := lw.open(ctx, opts)
		if err == nil {
			return w, nil
		}
		if !apierrors.IsTooManyRequests(err) {
			break
		}
		lw.health.report(lw.explain("watch", err))
		if !sleep(ctx, delayAfter(err, &backoff), nil) {
			break
		}
	}
	return nil, errUseList
}

// retry repeats call for as long as repeating it can help.
func (lw *listWatch) retry(ctx context.Context, verb string, call func() error) error {
	for backoff := newBackoff(); ctx.Err() == nil; {
		err := call()
		if err == nil || ctx.Err() != nil {
			return err
		}
		err = lw.explain(verb, err)
		missing := apierrors.IsNotFound(err)
		if !isClosed(lw.established) && !lw.isBearableAtStart(err) {
			lw.stop(err)
			return err
		}
		lw.gone.Store(missing)
		lw.health.report(err)
		// These need a different request, which the reflector makes.
		if missing || isExpired(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) {
			return err
		}
		sleep(ctx, delayAfter(err, &backoff), nil)
	}
	return ctx.Err()
}

func (lw *listWatch) isBearableAtStart(err error) bool {
	return isExpired(err) || apierrors.IsTooManyRequests(err) || (apierrors.IsNotFound(err) && lw.mayBeMissing.Load())
}

// listPage lists within a time limit, which doubles whenever it is reached so
// that a list that is merely slow gets through in the end.
func (lw *listWatch) listPage(ctx context.Context, opts metav1.ListOptions) (page *watchproxy.List, err error) {
	ctx, dog := startWatchdog(ctx, lw.listTimeout)
	defer dog.stop()
	if lw.isFake {
		// The fake panics on a list kind that a test forgot to register, here
		// in a goroutine where the test could not tell why.
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("%v", r)
			}
		}()
	}
	page, err = lw.source.List(ctx, lw.selecting(opts))
	if err != nil {
		if dog.fired() {
			err = fmt.Errorf("no whole answer in %s", lw.listTimeout)
			lw.listTimeout *= 2
		}
		return nil, err
	}
	if opts.Continue == "" {
		lw.failures.beginList()
	}
	for _, item := range page.Items {
		lw.failures.observe(item)
	}
	if page.Continue == "" {
		lw.failures.endList()
	}
	return page, nil
}

func (s *spec) selecting(opts metav1.ListOptions) metav1.ListOptions {
	opts.LabelSelector, opts.FieldSelector = s.labels.String(), s.fields.String()
	return opts
}

func boxed(page *watchproxy.List) *internalversion.List {
	list := &internalversion.List{ListMeta: page.ListMeta, Items: make([]runtime.Object, len(page.Items))}
	for i, item := range page.Items {
		list.Items[i] = &box{item}
	}
	return list
}

func isStreamingList(opts metav1.ListOptions) bool {
	return opts.SendInitialEvents != nil && *opts.SendInitialEvents
}

// newBackoff gives 1, 2, 4, 8 and then 10 seconds, each up to a fifth longer.
// That is at most nine requests in any minute, the first failure included.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 10 * time.Second}
}

func delayAfter(err error, backoff *wait.Backoff) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return max(backoff.Step(), time.Duration(seconds)*time.Second)
}

// sleep waits for d or for wake, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
