package refs

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/cause"
)

// Test for these, and for those of informerfactory, with errors.Is.
var (
	// ErrInvalidReference means that a reference or destination is incomplete
	// or contradicts itself.
	ErrInvalidReference = errors.New("invalid reference")

	// ErrCrossNamespace means that a reference leaves its referrer's namespace
	// and the call lacked [AllowCrossNamespace].
	ErrCrossNamespace = errors.New("references to another namespace are not allowed")

	// ErrKindNotAllowed means that a reference is to a kind that
	// Options.AllowedKinds lacks.
	ErrKindNotAllowed = errors.New("references to this kind are not allowed")

	// ErrNotSynced means that the server has been too slow to say. The work goes
	// on, and a tracked referrer is enqueued when there is an answer.
	ErrNotSynced = informerfactory.ErrNotSynced

	// ErrNoAddress means that a destination's target exists and is well formed,
	// but does not have the address yet.
	ErrNoAddress = errors.New("no address yet")

	// ErrRefused means that a write is not valid, and nothing was written. The
	// text leaves out the values and diffs that the server quotes; errors.As gives
	// its whole answer, as an *apierrors.StatusError.
	ErrRefused = errors.New("the write is refused")

	// ErrIgnored means that the server does not keep something that a write sets.
	// If the kind's schema lacks the field, nothing was written. If the server or a
	// webhook undid it, the rest was, and the object is returned beside the error.
	ErrIgnored = errors.New("the server ignores the change")

	// ErrOutcomeUnknown means that a write has failed in a way that leaves open
	// whether it was stored, such as a 503 or a lost connection. Look at the object
	// before you make a change again that must not be made twice.
	ErrOutcomeUnknown = errors.New("the write may or may not have been stored")
)

// Reason names the cause of an error from a read or a write in one word, for a
// condition or an event. It is one of InvalidReference, CrossNamespace,
// KindNotAllowed, OutOfScope, KindNotServed, NotSynced, NoAddress, NotFound,
// Malformed, Conflict, Refused, Ignored, OutcomeUnknown, Forbidden and
// Unavailable, or empty for nil.
func Reason(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ErrInvalidReference):
		return "InvalidReference"
	case errors.Is(err, ErrCrossNamespace):
		return "CrossNamespace"
	case errors.Is(err, ErrKindNotAllowed):
		return "KindNotAllowed"
	case errors.Is(err, ErrOutcomeUnknown):
		return "OutcomeUnknown"
	case errors.Is(err, ErrIgnored):
		return "Ignored"
	case errors.Is(err, ErrRefused):
		return "Refused"
	case apierrors.IsConflict(err):
		return "Conflict"
	case errors.Is(err, informerfactory.ErrOutOfScope):
		return "OutOfScope"
	case errors.Is(err, informerfactory.ErrNotServed):
		return "KindNotServed"
	case errors.Is(err, ErrNotSynced):
		return "NotSynced"
	case errors.Is(err, ErrNoAddress):
		return "NoAddress"
	case errors.Is(err, informerfactory.ErrStale) && apierrors.IsNotFound(err):
		return "Unavailable" // its NotFound is not to be trusted
	case apierrors.IsNotFound(err):
		return "NotFound"
	case apierrors.IsInvalid(err):
		return "Malformed"
	case apierrors.IsForbidden(err):
		return "Forbidden"
	}
	return "Unavailable"
}

// provenAbsence returns err, as a NotFound only if it shows that an object or its
// whole kind does not exist. Callers tear things down on that. A cache that is
// behind shows nothing, nor does the 404 of a gateway or of a withdrawn version.
func provenAbsence(err error) error {
	if !apierrors.IsNotFound(err) || errors.Is(err, informerfactory.ErrNotServed) {
		return err
	}
	if errors.Is(err, informerfactory.ErrStale) {
		return &reworded{err.Error(), []error{informerfactory.ErrStale}}
	}
	if !cause.IsAbsence(err) {
		return fmt.Errorf("%s: %w", err.Error(), errKindChanged)
	}
	return err
}

var errKindChanged = errors.New("its CRD may have been changed or removed")
