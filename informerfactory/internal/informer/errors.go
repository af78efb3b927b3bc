package informer

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
)

// informerfactory exports and describes these.
var (
	ErrStale            = errors.New("the cache may be out of date")
	ErrNotSynced  error = alsoStale{errors.New("not synced yet")}
	ErrOutOfScope       = errors.New("out of the informer's scope")
	ErrStopped          = errors.New("the informer is stopped")
)

// alsoStale reads as its error alone, and is an ErrStale too.
type alsoStale struct{ error }

func (e alsoStale) Unwrap() []error { return []error{e.error, ErrStale} }

// A troubled error is the Err of a state that has a failure behind it.
type troubled struct{ err, failure error }

func (e *troubled) Error() string { return e.err.Error() }
func (e *troubled) Unwrap() error { return e.err }

// syncOf returns the state that a failure leads to.
func syncOf(phase store.Phase, failure error) store.Sync {
	err := failure
	switch phase {
	case store.Syncing:
		err = fmt.Errorf("%w: %w", ErrNotSynced, failure)
	case store.Stale:
		err = fmt.Errorf("%w: %w", ErrStale, failure)
	case store.Failed:
		err = alsoStale{failure}
	default:
	}
	return store.Sync{Phase: phase, Err: &troubled{err, failure}, Since: time.Now()}
}

// failureIn returns what syncOf was given for a state, or nil.
func failureIn(state store.Sync) error {
	if t, ok := errors.AsType[*troubled](state.Err); ok {
		return t.failure
	}
	return nil
}

// Malformed returns the 422 for the stand-ins of objects that a read had to leave out, or nil for none.
func Malformed(standIns ...duck.Object) error {
	if len(standIns) == 0 {
		return nil
	}
	first := &apierrors.StatusError{ErrStatus: *duck.Failure(standIns[0])}
	if len(standIns) > 1 {
		return fmt.Errorf("%d objects are malformed, such as: %w", len(standIns), first)
	}
	return first
}
