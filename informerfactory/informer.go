package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
)

// failureIndex holds the stand-ins, all under this same word.
const failureIndex = "duckwatch/malformed"

// An informer is a client-go informer on one resource in one namespace, or in
// all, together with its lifetime and health.
type informer struct {
	spec
	log       *zap.Logger
	shared    cache.SharedIndexInformer
	listWatch *listWatch
	health    health
	failures  failureLog

	ctx    context.Context // ends, with the reason, when the informer stops
	cancel context.CancelCauseFunc

	// established is closed once a watch has been accepted. From then on no
	// failure stops the informer.
	established     chan struct{}
	markEstablished func()
	// mayBeMissing is set once anyone is content to wait for the CRD.
	mayBeMissing atomic.Bool

	// mu orders stopping against changes to handlers and indexes. A stopping
	// informer holds its handler lock until running handlers return, so a
	// handler that removed itself then would deadlock.
	mu      sync.Mutex
	indexes map[string]string // where the function of each custom index is written

	// Guarded by the pool's lock.
	claims int
	linger *time.Timer
}

func newInformer(parent context.Context, s spec) *informer {
	log := s.logger.With(zap.Stringer("duck", s.source.Shape), zap.Stringer("resource", &s))
	i := &informer{spec: s, log: log, established: make(chan struct{}), indexes: map[string]string{}}
	i.markEstablished = sync.OnceFunc(func() { close(i.established) })
	i.health.logger, i.failures.logger = log, log
	// The reflector's own logs would repeat ours, once for every retry.
	i.ctx, i.cancel = context.WithCancelCause(logr.NewContext(parent, logr.Discard()))
	i.listWatch = newListWatch(i)
	i.shared = cache.NewSharedIndexInformerWithOptions(i.listWatch, &box{}, cache.SharedIndexInformerOptions{
		ResyncPeriod:      s.resync,
		ObjectDescription: s.String(),
		Indexers:          cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc, failureIndex: indexFailure},
	})
	// These fail only on an informer that has started.
	_ = i.shared.SetTransform(unbox)
	_ = i.shared.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) {})
	return i
}

func indexFailure(obj any) ([]string, error) {
	if duck.IsStandIn(obj) {
		return []string{failureIndex}, nil
	}
	return nil, nil
}

func (i *informer) stop(reason error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel(reason)
}

// stopped returns why the informer has stopped, or nil.
func (i *informer) stopped() error {
	cause := context.Cause(i.ctx)
	if errors.Is(cause, context.Canceled) {
		return fmt.Errorf("%s: %w", &i.spec, ErrStopped)
	}
	return cause
}

// wait returns once the store has synced and a watch has been accepted, even if
// ctx has already ended by then.
func (i *informer) wait(ctx context.Context) error {
	if err := i.waitFor(ctx, i.shared.HasSyncedChecker().Done(), "the first list"); err != nil {
		return err
	}
	return i.waitFor(ctx, i.established, "a watch")
}

func (i *informer) waitFor(ctx context.Context, done <-chan struct{}, what string) error {
	select {
	case <-done:
	case <-i.ctx.Done():
	case <-ctx.Done():
	}
	if err := i.stopped(); err != nil || isClosed(done) {
		return err
	}
	err := fmt.Errorf("waiting for %s of %s: %w", what, &i.spec, context.Cause(ctx))
	if last := i.health.current(); last != nil {
		err = fmt.Errorf("%w; last failure: %w", err, last.cause)
	}
	return err
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A box carries a duck through the reflector, which wants a runtime.Object.
// The store holds the duck itself.
type box struct{ duck.Object }

// DeepCopyObject shares the duck: no one writes to it while it is boxed.
func (b *box) DeepCopyObject() runtime.Object { return &box{b.Object} }

// unbox is idempotent, as a transform must be.
func unbox(obj any) (any, error) {
	if b, ok := obj.(*box); ok {
		return b.Object, nil
	}
	return obj, nil
}
