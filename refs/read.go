package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// read checks a reference, tracks it, and then reads it as the type of example.
func (r *Referrer) read(ctx context.Context, example duck.Object, ref Reference, opts []ReadOption) ([]duck.Object, error) {
	kind, to, err := ref.parse()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidReference, err)
	}
	var options readOptions
	for _, opt := range opts {
		opt(&options)
	}
	resolver, own := r.tracker.resolver, r.key.Namespace
	key := feedKey{shape: resolver.shapeOf(example), kind: kind, onlyOnChange: options.onlyOnChange}
	if allowed := resolver.options.AllowedKinds; allowed != nil && !slices.Contains(allowed, key.groupKind()) {
		return nil, fmt.Errorf("%s: %w, only to %v", kind, ErrKindNotAllowed, allowed)
	}
	if to.namespace = cmp.Or(to.namespace, own); to.namespace != own && own != "" && !options.crossNamespace {
		return nil, fmt.Errorf("%s in %q, referred to from %q: %w", kind, to.namespace, own, ErrCrossNamespace)
	}
	if len(resolver.scopeOf(key.groupKind()).Namespaces) > 0 {
		key.namespace = to.namespace
	}
	isScale := key.shape == scaleShape
	if isScale { // which changes only with its object
		key.shape, key.onlyOnChange = metadataShape, false
	}
	f, err := r.track(key, to)
	if err != nil {
		return nil, err
	}
	for {
		state, err := f.await(ctx)
		if err != nil {
			return nil, err
		}
		found, err := r.readFrom(ctx, f, &state, to)
		isPassing := errors.Is(err, informerfactory.ErrStale) || errors.Is(err, informerfactory.ErrNotServed) || isStopped(err)
		if isPassing && state.problem() == nil && !f.owe(state.lease) {
			continue
		}
		if isScale && err == nil {
			found, err = state.scalesOf(ctx, found, to)
			r.followUp(f, &state, err)
		}
		return found, provenAbsence(err)
	}
}

func (r *Referrer) readFrom(ctx context.Context, f *feed, state *feedState, to target) ([]duck.Object, error) {
	switch {
	case state.kind.Namespaced && to.namespace == "" && !state.outdated:
		return nil, fmt.Errorf("%w: %s is namespaced and the referrer is not, so it needs a namespace", ErrInvalidReference, f.key.kind)
	case state.problem() != nil:
		return f.readAhead(ctx, state, to)
	case !state.kind.Namespaced && to.namespace != "":
		to.namespace = ""
		if _, err := r.track(f.key, to); err != nil {
			return nil, err
		}
	}
	found, isLive, err := state.read(ctx, to)
	if !isLive && err != nil && f.mayBeReplaced(state) && Reason(err) == "NotFound" {
		if live, liveErr := state.readLive(ctx, to); liveErr == nil || errors.Is(liveErr, errKindChanged) {
			found, isLive, err = live, true, liveErr
		}
	}
	if isLive {
		r.followUp(f, state, err)
	}
	return found, err
}

// followUp is for an answer that came from the server, which no event need correct:
// the request may have failed, or the lease's next list may skip what it gave.
func (r *Referrer) followUp(f *feed, state *feedState, err error) {
	if state.lease != nil {
		f.owe(state.lease)
	}
	if reason := Reason(err); reason == "Unavailable" || reason == "Forbidden" {
		r.tracker.retryLater(r.key)
	}
}

// readAhead gives the problem of a feed that cannot be read, unless that is only
// behind a write, as to a kind that has just been installed.
func (f *feed) readAhead(ctx context.Context, state *feedState, to target) ([]duck.Object, error) {
	problem, log := state.problem(), f.tracker.resolver.written
	if !errors.Is(problem, ErrNotSynced) && !errors.Is(problem, informerfactory.ErrNotServed) {
		return nil, problem
	}
	for _, to.namespace = range []string{to.namespace, ""} {
		writes, _ := log.since(0, f.key.groupKind(), to)
		if len(writes) == 0 || writes[0].kind.Namespaced != (to.namespace != "") {
			continue
		}
		kind := writes[0].kind
		kind.Resource.Version = cmp.Or(f.key.kind.Version, kind.Resource.Version)
		if v, err := f.viewOf(kind); err == nil {
			if found, err := v.readLive(ctx, to); err == nil {
				state.view = v
				return found, nil
			}
		}
		break
	}
	return nil, problem
}
