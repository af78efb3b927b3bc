package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/revision"
	"github.com/duckwatch/duckwatch/kinds"
)

// catchUpTime is how long after a write a read waits for the cache to show it.
// From then on it asks the server.
const catchUpTime = time.Second

// A view reads one kind as one duck: from a lease, and from the server where
// the lease is behind the Resolver's writes or holds only stubs.
type view struct {
	resolver *Resolver
	kind     kinds.Kind
	shape    duck.Shape
	scope    informerfactory.Scope
	lease    *informerfactory.Lease[duck.Object]
	// shown has, by namespace, the serial up to which the lease shows all writes.
	shown *sync.Map
}

func (v *view) acquire(ctx context.Context, opts ...informerfactory.AcquireOption) (err error) {
	if readsOnlyMetadata(v.shape, v.kind) {
		v.scope.Full = nil // a stub would save nothing
	}
	v.shown = &sync.Map{}
	v.lease, err = informerfactory.AcquireShape(ctx, v.resolver.factory, v.shape, v.kind.Resource, v.scope, append(opts, informerfactory.ForKind(v.kind))...)
	return err
}

// read returns no stand-in and no stub. isLive says that the answer may have
// come from the server.
func (v *view) read(ctx context.Context, to target) (found []duck.Object, isLive bool, err error) {
	if serial, ok := v.catchUp(ctx, to); ok {
		found, err = v.readCached(ctx, to)
		// A lagging cache may have gained an object since it was seen to lack it, on
		// that object's way into the selector and out again.
		isBehind := v.resolver.written.isAheadOf(serial, v.kind.GroupKind(), found)
		if !isBehind && (v.scope.Full == nil || !slices.ContainsFunc(found, isStub)) {
			err = provenAbsence(err)
			return found, v.scope.Full != nil && to.name != "" && !apierrors.IsNotFound(err), v.noteScope(err)
		}
	}
	found, err = v.readLive(ctx, to)
	return found, true, err
}

func isStub(obj duck.Object) bool { return duck.IsStub(obj) }

// catchUp waits for the lease to show the writes to a target, up to the serial
// that it returns. A cache does not go back, so lists wait for each write once.
func (v *view) catchUp(ctx context.Context, to target) (serial uint64, ok bool) {
	last, _ := v.shown.Load(to.namespace)
	serial, _ = last.(uint64)
	writes, serial := v.resolver.written.since(serial, v.kind.GroupKind(), to)
	if len(writes) > 0 {
		ctx, cancel := context.WithDeadline(ctx, writes[0].at.Add(catchUpTime))
		defer cancel()
		if slices.ContainsFunc(writes, func(w write) bool { return errors.Is(v.lease.WaitFor(ctx, w), ErrNotSynced) || v.mayLack(w) }) {
			return serial, false
		}
	}
	if to.name == "" && last != serial {
		v.shown.Store(to.namespace, serial)
	}
	return serial, true
}

// mayLack is true of a write that the lease took to be outside its selector only
// because its labels are not known.
func (v *view) mayLack(w write) bool {
	if !w.isScale || v.scope.Labels == nil {
		return false
	}
	informer, err := v.lease.Informer(w.Namespace)
	if err != nil {
		return false
	}
	store := informer.GetStore()
	reached := store.LastStoreSyncResourceVersion()
	_, found, _ := store.GetByKey(cache.MetaObjectToName(w).String())
	return !found && revision.IsOlder(reached, w.ResourceVersion)
}

func (v *view) readCached(ctx context.Context, to target) ([]duck.Object, error) {
	if to.name == "" {
		return v.lease.List(to.namespace, to.selector)
	}
	if v.scope.Full != nil { // a stub is read from the server
		var cancel context.CancelFunc
		ctx, cancel = v.resolver.bounded(ctx)
		defer cancel()
	}
	obj, err := v.lease.Get(ctx, to.namespace, to.name)
	if err != nil {
		return nil, err
	}
	return []duck.Object{obj}, nil
}

// readLive lists, even for one object, so that it needs no more access than the
// lease and the server applies the same selectors.
func (v *view) readLive(ctx context.Context, to target) (found []duck.Object, malformed error) {
	ctx, cancel := v.resolver.bounded(ctx)
	defer cancel()
	namespaces := []string{to.namespace}
	if v.kind.Namespaced && to.namespace == metav1.NamespaceAll && len(v.scope.Namespaces) > 0 {
		namespaces = slices.Compact(slices.Sorted(slices.Values(v.scope.Namespaces)))
	}
	for _, namespace := range namespaces {
		source := v.kind.Source(v.resolver.factory.Client(), v.shape, namespace)
		source.FailFast = true
		list, err := source.List(ctx, v.selecting(to))
		if apierrors.IsNotFound(err) || (err == nil && slices.ContainsFunc(list.Items, v.isOfOtherScope)) {
			err = errKindChanged // a 404 here says nothing of the object
		}
		if err != nil {
			return nil, fmt.Errorf("list %s on the server: %w", v.kind, err)
		}
		for _, obj := range list.Items {
			if !v.scope.Shard.Contains(obj) {
				continue
			}
			if err := misfit(obj); err != nil {
				malformed = cmp.Or(malformed, err)
			} else {
				found = append(found, obj)
			}
		}
	}
	switch {
	case found != nil || malformed != nil:
	case v.mayBeInOtherShard(to):
		return nil, fmt.Errorf("%s: %q is %w: it is not in shard %s", v.kind, path.Join(to.namespace, to.name), informerfactory.ErrOutOfScope, v.scope.Shard)
	case to.name != "":
		return nil, v.noteScope(apierrors.NewNotFound(v.kind.Resource.GroupResource(), to.name))
	}
	return found, malformed
}

// mayBeInOtherShard answers as a lease does, for which a name does not tell the UID.
func (v *view) mayBeInOtherShard(to target) bool {
	shard := v.scope.Shard
	if shard.ByNamespace {
		return (to.namespace != "" || to.name != "") && !shard.Contains(&metav1.ObjectMeta{Namespace: to.namespace})
	}
	return shard.Count > 1 && to.name != ""
}

func (v *view) isOfOtherScope(obj duck.Object) bool {
	return v.kind.Namespaced != (obj.GetNamespace() != "")
}

func (v *view) selecting(to target) (opts metav1.ListOptions) {
	if selector := bothOf(v.scope.Labels, to.selector); selector != nil {
		opts.LabelSelector = selector.String()
	}
	var terms []fields.Selector
	if v.scope.Fields != nil && !v.scope.Fields.Empty() {
		terms = append(terms, v.scope.Fields)
	}
	if to.name != "" {
		terms = append(terms, fields.OneTermEqualSelector(metav1.ObjectNameField, to.name))
	}
	opts.FieldSelector = fields.AndSelectors(terms...).String()
	return opts
}

// bothOf takes nil for a selector that picks everything.
func bothOf(a, b labels.Selector) labels.Selector {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	requirements, selectable := b.Requirements()
	if !selectable {
		return b
	}
	return a.Add(requirements...)
}

// noteScope has a NotFound say that the object may exist outside the selectors.
func (v *view) noteScope(err error) error {
	if (v.scope.Labels == nil && v.scope.Fields == nil) || !apierrors.IsNotFound(err) {
		return err
	}
	opts := v.selecting(target{})
	for _, selector := range []string{opts.LabelSelector, opts.FieldSelector} {
		if selector != "" {
			err = fmt.Errorf("%w (only those with %s are watched)", err, selector)
		}
	}
	return err
}

// A lister is a secondary as an informerfactory.Lister.
type lister[T duck.Object] struct{ *secondary }

func (l lister[T]) Get(ctx context.Context, namespace, name string) (obj T, err error) {
	if name == "" {
		return obj, apierrors.NewNotFound(l.view.Load().kind.Resource.GroupResource(), name)
	}
	found, err := l.read(ctx, target{namespace: namespace, name: name})
	if err != nil {
		return obj, err
	}
	return found[0].(T), nil
}

func (l lister[T]) List(namespace string, selector labels.Selector) ([]T, error) {
	found, err := l.read(l.view.Load().resolver.life.ctx, target{namespace: namespace, selector: selector})
	if selector != nil { // labels.Nothing cannot be put to the server
		found = slices.DeleteFunc(found, func(obj duck.Object) bool { return !selector.Matches(labels.Set(obj.GetLabels())) })
	}
	return typed[T](found), err
}

func typed[T duck.Object](objects []duck.Object) (items []T) {
	for _, obj := range objects {
		items = append(items, obj.(T))
	}
	return items
}
