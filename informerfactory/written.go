package informerfactory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// WaitFor returns once the cache shows a write: it has that version of the
// object or a later one, or rightly lacks it. written is the server's answer to
// the write, as any type and in any API version.
//
// For a write that leaves the object outside the Scope, it is enough that the
// cache lacks the object, since no event need come. With a field selector on
// more than the name and the namespace, finding that out may take one request.
//
// It returns nil if the cache is there already, even if ctx has ended. Otherwise
// the end of ctx gives [ErrNotSynced], with any trouble that the cache is in.
func (l *Lease[T]) WaitFor(ctx context.Context, written metav1.Object) error {
	i, err := l.informerFor(written.GetNamespace())
	if errors.Is(err, ErrOutOfScope) {
		return nil
	} else if err != nil {
		return err
	}
	name, version := cache.MetaObjectToName(written), written.GetResourceVersion()
	if _, err := resourceversion.CompareResourceVersion(version, version); err != nil {
		return fmt.Errorf("wait for %q in %s: %w", name, &i.spec, err)
	}
	isOutside := !i.labels.Matches(labels.Set(written.GetLabels())) || i.covers(name.Namespace, name.Name) != nil
	if i.shows(written, isOutside) {
		return nil
	}
	if !isOutside && i.selectsOnContent() && ctx.Err() == nil {
		isOutside = i.isUnlisted(ctx, name)
	}
	for {
		changed := i.stored.next()
		switch {
		case i.shows(written, isOutside):
			return nil
		case l.live(i) != nil:
			return i.errStopped()
		case ctx.Err() != nil:
			err := fmt.Errorf("%s: %w: waiting for version %s of %q: %w", &i.spec, ErrNotSynced, version, name, context.Cause(ctx))
			if cause := i.news().cause; cause != nil {
				// As text, so that its Status does not pass for the object's.
				err = fmt.Errorf("%w; last failure: %s", err, cause.Error())
			}
			return err
		}
		select {
		case <-changed:
		case <-i.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func (i *informer) shows(written metav1.Object, isOutside bool) bool {
	store := i.shared.GetStore()
	reached := store.LastStoreSyncResourceVersion() // first, so that the object is at least as new
	obj, found, _ := store.GetByKey(cache.MetaObjectToName(written).String())
	if !found {
		order, err := resourceversion.CompareResourceVersion(reached, written.GetResourceVersion())
		return isOutside || (err == nil && order >= 0)
	}
	cached := obj.(metav1.Object)
	if cached.GetResourceVersion() == written.GetResourceVersion() && written.GetDeletionTimestamp() != nil {
		// Removing the last finalizer deletes the object, and is answered with the old version.
		return len(cached.GetFinalizers()) <= len(written.GetFinalizers())
	}
	return !isOlder(cached.GetResourceVersion(), written.GetResourceVersion())
}

// selectsOnContent reports whether only the server can apply the field selector.
func (i *informer) selectsOnContent() bool {
	return slices.ContainsFunc(i.fields.Requirements(), func(r fields.Requirement) bool {
		return r.Operator == "!=" || (r.Field != metav1.ObjectNameField && r.Field != "metadata.namespace")
	})
}

// isUnlisted reports whether the server says that the selectors leave an object out.
func (i *informer) isUnlisted(ctx context.Context, name cache.ObjectName) bool {
	source, opts := i.source, i.selecting(metav1.ListOptions{})
	source.Namespace = name.Namespace
	opts.FieldSelector += "," + fields.OneTermEqualSelector(metav1.ObjectNameField, name.Name).String()
	list, err := source.List(ctx, opts)
	return err == nil && len(list.Items) == 0
}

// A signal wakes whoever waits for the next change, and costs next to nothing
// while no one does. The zero value is ready.
type signal struct{ waiting atomic.Pointer[chan struct{}] }

// next returns a channel that any later call of raise closes.
func (s *signal) next() <-chan struct{} {
	for {
		if c := s.waiting.Load(); c != nil {
			return *c
		}
		s.waiting.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (s *signal) raise() {
	if c := s.waiting.Swap(nil); c != nil {
		close(*c)
	}
}

// ownHandler hears each change once the store has it.
type ownHandler struct{ *informer }

func (h ownHandler) OnAdd(any, bool) { h.stored.raise() }

func (h ownHandler) OnUpdate(_, _ any) { h.stored.raise() }

func (h ownHandler) OnDelete(obj any) {
	h.meetMark(obj)
	h.stored.raise()
}
