package refs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/kinds"
)

const (
	// writeKindAge is how old the discovery behind a write may be.
	writeKindAge = 30 * time.Second
	// maxEdits bounds the attempts of an Edit, to under 20 seconds of waiting.
	maxEdits = 20
)

// Patch makes the change from before to after on the server, and returns the
// object as written. Make after with duck.Copy. What the duck does not know is
// kept, as duck.CreatePatch describes.
//
// If the object is no longer at before's resourceVersion, the error is a
// Conflict. A stand-in or a stub gives duck.ErrIncomplete. A change to a status
// that the server would ignore is refused: use [PatchStatus].
//
// It reads the object and then patches it, so it needs both verbs. If before
// and after are equal, it sends nothing and returns after.
func Patch[T duck.Object](ctx context.Context, r *Resolver, before, after T) (T, error) {
	return writer[T]{resolver: r}.patch(ctx, before, after)
}

// PatchStatus is [Patch] for a change to status and nothing else. It writes to
// the status subresource if the kind has one.
func PatchStatus[T duck.Object](ctx context.Context, r *Resolver, before, after T) (T, error) {
	return writer[T]{resolver: r, status: true}.patch(ctx, before, after)
}

// Edit reads obj afresh from the server, lets change alter it, and patches it as
// [Patch] does. On a Conflict it starts again, up to 20 times, so change must be
// safe to repeat. obj only says which object: it may be stale, and is not altered.
//
// An error from change ends the Edit and is returned, wrapped. If the object
// has been replaced by another of its name, the error is a Conflict.
func Edit[T duck.Object](ctx context.Context, r *Resolver, obj T, change func(T) error) (T, error) {
	return writer[T]{resolver: r}.edit(ctx, obj, change)
}

// EditStatus is [Edit] for a change to status and nothing else.
func EditStatus[T duck.Object](ctx context.Context, r *Resolver, obj T, change func(T) error) (T, error) {
	return writer[T]{resolver: r, status: true}.edit(ctx, obj, change)
}

// A writer makes one write to one object.
type writer[T duck.Object] struct {
	resolver *Resolver
	status   bool

	// Set by locate.
	shape  duck.Shape
	ref    duck.KindRef
	kind   kinds.Kind
	name   cache.ObjectName
	client dynamic.ResourceInterface
}

func (w writer[T]) patch(ctx context.Context, before, after T) (written T, err error) {
	// Copies refuse what is not a whole duck, and compare as their JSON does.
	from, err := duck.Copy(before)
	if err != nil {
		return written, fmt.Errorf("patch: %w", err)
	}
	to, err := duck.Copy(after)
	if err != nil {
		return written, fmt.Errorf("patch: %w", err)
	}
	if reflect.DeepEqual(from, to) {
		return after, nil
	}
	defer w.describe(&err)
	if err := w.locate(ctx, before); err != nil {
		return written, err
	}
	stored, err := w.client.Get(ctx, w.name.Name, metav1.GetOptions{})
	if err != nil {
		return written, err
	}
	return w.send(ctx, stored, before, after)
}

func (w writer[T]) edit(ctx context.Context, obj T, change func(T) error) (written T, err error) {
	if _, err := duck.Copy(obj); err != nil {
		return written, fmt.Errorf("patch: %w", err)
	}
	defer w.describe(&err)
	if err := w.locate(ctx, obj); err != nil {
		return written, err
	}
	pauses := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 500 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		stored, before, after, err := w.readAndChange(ctx, obj.GetUID(), change)
		if err != nil {
			return written, err
		}
		written, err = w.send(ctx, stored, before, after)
		if !apierrors.IsConflict(err) || attempt == maxEdits {
			return written, err
		}
		if !backoff.Sleep(ctx, pauses.Step(), nil) {
			return written, fmt.Errorf("%w, after %w", context.Cause(ctx), err)
		}
	}
}

func (w *writer[T]) describe(err *error) {
	if *err != nil {
		*err = fmt.Errorf("patch %s %q: %w", w.ref.Kind, w.name, *err)
	}
}

func (w *writer[T]) locate(ctx context.Context, obj T) error {
	gvk := obj.GetObjectKind().GroupVersionKind()
	w.shape, w.name = duck.ShapeOf(obj), cache.MetaObjectToName(obj)
	w.ref = duck.KindRef{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}
	if gvk.Kind == "" || gvk.Version == "" {
		w.ref.Kind = w.shape.String()
		return errors.New("its apiVersion and kind are not set")
	}
	kind, err := w.resolver.find(ctx, w.ref, writeKindAge)
	if err != nil {
		return err
	}
	w.kind, w.client = kind, w.resolver.factory.Client().Resource(kind.Resource).Namespace(w.name.Namespace)
	return nil
}

func (w *writer[T]) readAndChange(ctx context.Context, uid types.UID, change func(T) error) (stored *unstructured.Unstructured, before, after T, err error) {
	if stored, err = w.client.Get(ctx, w.name.Name, metav1.GetOptions{}); err != nil {
		return nil, before, after, err
	}
	if uid != "" && uid != stored.GetUID() {
		return nil, before, after, apierrors.NewConflict(w.kind.Resource.GroupResource(), w.name.Name, errors.New("it was deleted, and another has taken its name"))
	}
	if before, err = w.convert(stored); err != nil {
		return nil, before, after, err
	}
	after, _ = w.convert(stored) // as it just did
	return stored, before, after, change(after)
}

func (w *writer[T]) send(ctx context.Context, stored *unstructured.Unstructured, before, after T) (written T, err error) {
	patch, err := duck.CreatePatch(stored, before, after)
	if err != nil {
		return written, err
	}
	if patch != nil {
		subresources, err := w.route(ctx, patch)
		if err != nil {
			return written, err
		}
		if stored, err = w.client.Patch(ctx, w.name.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, subresources...); err != nil {
			return written, err
		}
	}
	return w.convert(stored)
}

// route returns the subresource for a patch. It refuses one of which the server
// would drop a part without a word.
func (w *writer[T]) route(ctx context.Context, patch []byte) ([]string, error) {
	var ops []struct{ Path string }
	if err := json.Unmarshal(patch, &ops); err != nil {
		return nil, err
	}
	var changesStatus bool
	for _, op := range ops {
		if op.Path == "/status" {
			changesStatus = true
		} else if w.status && op.Path != "/metadata/resourceVersion" {
			return nil, fmt.Errorf("a status write cannot change %s", op.Path)
		}
	}
	if changesStatus && !w.kind.StatusSubresource { // the CRD may just have gained it
		kind, err := w.resolver.find(ctx, w.ref, time.Second)
		if err != nil {
			return nil, err
		}
		w.kind = kind
	}
	switch {
	case !changesStatus || !w.kind.StatusSubresource:
		return nil, nil
	case !w.status:
		return nil, errors.New("its status is a subresource; change it with PatchStatus or EditStatus")
	}
	return []string{"status"}, nil
}

func (w *writer[T]) convert(stored *unstructured.Unstructured) (obj T, err error) {
	converted := duck.Convert(w.shape, stored)
	if status := duck.Failure(converted); status != nil {
		return obj, &apierrors.StatusError{ErrStatus: *status}
	}
	converted.SetManagedFields(nil) // as in a cache
	return converted.(T), nil
}
