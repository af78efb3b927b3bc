package refs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/backoff"
)

// maxEdits bounds the attempts of an Edit, to under 20 seconds of waiting.
const maxEdits = 20

// A WriteOption changes how a Resolver writes. See [Resolver.With].
type WriteOption func(*writeOptions)

type writeOptions struct {
	fieldManager  string
	dryRun, force bool
}

// FieldManager names the owner of the fields that are written. [Apply] needs
// one. For other writes the default is the server's: the start of the User-Agent.
func FieldManager(name string) WriteOption { return func(o *writeOptions) { o.fieldManager = name } }

// DryRun has the server check each write and answer it as usual, but store nothing.
func DryRun() WriteOption { return func(o *writeOptions) { o.dryRun = true } }

// Force has [Apply] take over the fields that other managers own. By default
// changing one is a Conflict.
func Force() WriteOption { return func(o *writeOptions) { o.force = true } }

// With returns a Resolver whose writes have these options, on top of r's. It is
// cheap enough for a single write. In all else the two are one: they share their
// caches, read each other's writes and are closed together.
func (r *Resolver) With(opts ...WriteOption) *Resolver {
	derived := *r
	for _, opt := range opts {
		opt(&derived.writing)
	}
	return &derived
}

// Patch makes the change from before to after on the server, and returns the
// object as written. Make after with duck.Copy. What the duck does not know is
// kept, as duck.CreatePatch describes. Later reads through r give that version
// or a newer one.
//
// If the object is no longer at before's resourceVersion, the error is a
// Conflict. A change that the server drops gives [ErrIgnored], and one that is
// not allowed [ErrRefused], as is a change to a status that is a subresource:
// use [PatchStatus]. A stand-in or a stub gives duck.ErrIncomplete. If the write
// may have been stored although it failed, the error is [ErrOutcomeUnknown].
//
// It reads the object and then patches it, so it needs both verbs. If before
// and after are equal, it sends nothing and returns after.
func Patch[T duck.Object](ctx context.Context, r *Resolver, before, after T) (T, error) {
	return as[T](r.writer(false).patch(ctx, before, after))
}

// PatchStatus is [Patch] for a change to status and nothing else. It writes to
// the status subresource if the kind has one.
func PatchStatus[T duck.Object](ctx context.Context, r *Resolver, before, after T) (T, error) {
	return as[T](r.writer(true).patch(ctx, before, after))
}

// Edit reads obj afresh from the server, lets change alter it, and patches it as
// [Patch] does. On a Conflict it starts again, up to 20 times, so change must be
// safe to repeat. It is stored at most once: [ErrOutcomeUnknown] ends the Edit.
// obj only says which object: it may be stale, and is not altered.
//
// An error from change ends the Edit and is returned, wrapped. If the object
// has been replaced by another of its name, the error is a Conflict.
func Edit[T duck.Object](ctx context.Context, r *Resolver, obj T, change func(T) error) (T, error) {
	return as[T](r.writer(false).edit(ctx, obj, func(o duck.Object) error { return change(o.(T)) }))
}

// EditStatus is [Edit] for a change to status and nothing else.
func EditStatus[T duck.Object](ctx context.Context, r *Resolver, obj T, change func(T) error) (T, error) {
	return as[T](r.writer(true).edit(ctx, obj, func(o duck.Object) error { return change(o.(T)) }))
}

// Apply is a server-side apply of the fields that obj sets, and creates the object
// if need be. It needs a [FieldManager]. What that manager applied before and obj
// lacks is removed, so build obj afresh, with its apiVersion, kind, namespace and
// name. The result and the errors are as for [Patch].
//
// A nil, an empty string and an empty struct set nothing. A 0, a false or a zero Duration
// or Quantity does, unless its field is tagged omitempty. A pointer sets any value.
func Apply[T duck.Object](ctx context.Context, r *Resolver, obj T) (T, error) {
	return as[T](r.writer(false).apply(ctx, obj))
}

// ApplyStatus is [Apply] for a status and nothing else, and creates no object. For
// a kind without the subresource, the field manager's name gains "-status", so
// that neither of the two removes what the other has applied.
func ApplyStatus[T duck.Object](ctx context.Context, r *Resolver, obj T) (T, error) {
	return as[T](r.writer(true).apply(ctx, obj))
}

func as[T duck.Object](obj duck.Object, err error) (T, error) {
	written, _ := obj.(T)
	return written, err
}

func (w *writer) patch(ctx context.Context, before, after duck.Object) (_ duck.Object, err error) {
	// Copies refuse what is not a whole duck, and compare as their JSON does.
	from, err := duck.Copy(before)
	if err != nil {
		return nil, fmt.Errorf("patch: %w", err)
	}
	to, err := duck.Copy(after)
	if err != nil {
		return nil, fmt.Errorf("patch: %w", err)
	}
	if reflect.DeepEqual(from, to) {
		return after, nil
	}
	defer w.describe("patch", &err)
	if err := w.locate(ctx, before); err != nil {
		return nil, err
	}
	stored, err := w.read(ctx)
	if err != nil {
		return nil, err
	}
	return w.change(ctx, stored, before, after)
}

func (w *writer) edit(ctx context.Context, obj duck.Object, change func(duck.Object) error) (_ duck.Object, err error) {
	if _, err := duck.Copy(obj); err != nil {
		return nil, fmt.Errorf("patch: %w", err)
	}
	defer w.describe("patch", &err)
	if err := w.locate(ctx, obj); err != nil {
		return nil, err
	}
	pauses := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 500 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		stored, err := w.read(ctx)
		if err != nil {
			return nil, err
		}
		if uid := obj.GetUID(); uid != "" && uid != stored.GetUID() {
			return nil, apierrors.NewConflict(w.kind.Resource.GroupResource(), w.name.Name, errors.New("it was deleted, and another has taken its name"))
		}
		before, err := convert(w.shape, w.kind, stored)
		if err != nil {
			return nil, err
		}
		after, _ := convert(w.shape, w.kind, stored) // as it just did
		if err := change(after); err != nil {
			return nil, err
		}
		written, err := w.change(ctx, stored, before, after)
		if !apierrors.IsConflict(err) || attempt == maxEdits {
			return written, err
		}
		if !backoff.Sleep(ctx, pauses.Step(), nil) {
			return nil, fmt.Errorf("%w, after %w", context.Cause(ctx), err)
		}
	}
}
