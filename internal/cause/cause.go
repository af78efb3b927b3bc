// Package cause says what kind of trouble an error is, so that nothing else has to
// go by its wording: to retry it, to report it once, or to keep its text from a caller.
package cause

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Cause is a kind of trouble. It is the same whichever resource was asked for.
// Its text repeats nothing of the error, so anyone may be told it.
type Cause string

// The causes.
const (
	None  Cause = ""
	Other Cause = "it cannot be read at present"

	Unreachable Cause = "the API server cannot be reached"
	NoAnswer    Cause = "the API server does not answer in time"
	Cut         Cause = "its watches are closed early"

	Unauthorized Cause = "the API server does not accept the credentials"
	Forbidden    Cause = "access is forbidden"
	Throttled    Cause = "the API server asks its clients to wait"
	Rejected     Cause = "the API server does not accept the request"
	Unavailable  Cause = "its API is unavailable"
	ServerError  Cause = "the API server answers with an error"
	Webhook      Cause = "its conversion webhook fails"

	WarmingUp Cause = "the API server is not ready to watch it"
	Lagging   Cause = "the API server's watch cache is behind"
	Expired   Cause = "the watch cannot resume where it ended"
	Rewound   Cause = "resource versions went backwards"

	NotFound    Cause = "the API server does not have it"
	Withdrawn   Cause = "this version of it is not served"
	Unconfirmed Cause = "there is a 404 that the API server has not confirmed"
)

// Errorf is fmt.Errorf for an error of which [Of] gives c.
func (c Cause) Errorf(format string, args ...any) error {
	return &known{c, fmt.Errorf(format, args...)}
}

type known struct {
	cause Cause
	error
}

func (k *known) Unwrap() error { return k.error }

// Opaque returns an error with the text and the Cause of err, and nothing else. Wrap
// that where the Status in err would be taken for the answer about an object.
func Opaque(err error) error { return &known{Of(err), errors.New(err.Error())} }

// IsAbsence reports whether err is the API server's own answer that an object does not
// exist. The 404 of a gateway, or of a version that is not served, names no object.
func IsAbsence(err error) bool {
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	return !ok || (answer.ErrStatus.Details != nil && answer.ErrStatus.Details.Name != "")
}

// Of returns the outermost Cause that err was given, or else the one that its type implies.
func Of(err error) Cause {
	if k, ok := errors.AsType[*known](err); ok {
		return k.cause
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return ofStatus(status)
	}
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return None
	case errors.Is(err, context.DeadlineExceeded), isNetwork && network.Timeout():
		return NoAnswer
	case isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Unreachable
	}
	return Other
}

func ofStatus(err *apierrors.StatusError) Cause {
	// The API server has no reason of its own for these two, only its message.
	says := func(text string) bool { return strings.Contains(err.ErrStatus.Message, text) }
	switch {
	case apierrors.IsTooManyRequests(err) && says("storage is (re)initializing"):
		return WarmingUp
	case says("conversion webhook"):
		return Webhook
	case apierrors.IsTooManyRequests(err):
		return Throttled
	case apierrors.IsUnauthorized(err):
		return Unauthorized
	case apierrors.IsForbidden(err):
		return Forbidden
	case apierrors.IsNotFound(err):
		return NotFound
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		return Expired
	case apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		return Lagging
	case apierrors.IsBadRequest(err), apierrors.IsInvalid(err), apierrors.IsMethodNotSupported(err):
		return Rejected
	case apierrors.IsServiceUnavailable(err):
		return Unavailable
	}
	return ServerError
}
