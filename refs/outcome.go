package refs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/internal/cause"
)

// A delivery follows one write through client-go, which sends it again, unseen by
// its caller, after a 429 or a 5xx with Retry-After.
type delivery struct {
	// traced is false for a client that does not use net/http, such as a fake.
	traced atomic.Bool
	// sent counts the attempts that had a connection, less those known to be turned away.
	sent atomic.Int32
}

type deliveryKey struct{}

func followDelivery(ctx context.Context) (context.Context, *delivery) {
	d := &delivery{}
	return httptrace.WithClientTrace(context.WithValue(ctx, deliveryKey{}, d), &httptrace.ClientTrace{
		GetConn: func(string) { d.traced.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { d.sent.Add(1) },
	}), d
}

// explain returns the error of a failed write, as an ErrOutcomeUnknown if the
// server may have stored it.
func (d *delivery) explain(err error) error {
	answer, isAnswer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case d.sent.Load() > 1:
		// A Conflict may be with the first attempt, and must not invite a retry.
		return fmt.Errorf("%w: the client sent it again, and got: %w", ErrOutcomeUnknown, cause.Opaque(err))
	case errors.Is(err, ErrRefused), errors.Is(err, ErrIgnored):
	case isAnswer && answer.ErrStatus.Code < http.StatusInternalServerError:
	case isAnswer, d.sent.Load() > 0, !d.traced.Load():
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// sendOnce is a transport under which client-go repeats a Resolver's write only
// after a 429, which a server gives before it has looked at the request.
type sendOnce struct{ next http.RoundTripper }

func (t sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	d, isWrite := request.Context().Value(deliveryKey{}).(*delivery)
	switch {
	case !isWrite:
	case err != nil:
		d.sent.Store(min(d.sent.Load(), 1))
	case response.StatusCode == http.StatusTooManyRequests:
		d.sent.Store(0)
	default:
		d.sent.Store(1) // whatever else the transports below have asked for, such as a token
		response.Header.Del("Retry-After")
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections, to close idle ones.
func (t sendOnce) WrappedRoundTripper() http.RoundTripper { return t.next }
