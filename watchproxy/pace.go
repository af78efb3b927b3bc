package watchproxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

// A watch arrives one object at a time, and being woken for one costs several times
// what decoding it does. So a reader that has caught up with a busy watch pauses.
const (
	pause = 10 * time.Millisecond
	// unpacedWakes is how often a connection that has been quiet may wake at once.
	unpacedWakes = 50
)

// pacedClient returns an HTTP client for watches alone, so that no answer waits behind
// their pauses. It returns nil if config has connections of its own making.
func pacedClient(config *rest.Config) (*http.Client, error) {
	if config.Transport != nil || config.Dial != nil {
		return nil, nil
	}
	config = rest.CopyConfig(config)
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second} // client-go's
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newPacedConn(conn), nil
	}
	return rest.HTTPClientFor(config)
}

// A pacedConn is a socket that wakes its reader once in a pause, on average. While its
// bytes come less often than that, or faster than they are read, none of them waits.
type pacedConn struct {
	net.Conn
	wakes    *rate.Limiter
	caughtUp bool
}

func newPacedConn(conn net.Conn) *pacedConn {
	return &pacedConn{Conn: conn, wakes: rate.NewLimiter(rate.Every(pause), unpacedWakes)}
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.caughtUp {
		if delay := c.wakes.Reserve().Delay(); delay > 0 {
			setLowWater(c.Conn, 1<<20)
			time.Sleep(delay)
			setLowWater(c.Conn, 1)
		}
	}
	n, err := c.Conn.Read(p)
	c.caughtUp = n < len(p)
	return n, err
}

// A pacedBody does what it can for a streaming list over someone else's connection,
// which still wakes for each frame. Only the initial events are paced. That saves ctrlcache
// a quarter of the CPU that it takes to sync custom resources.
type pacedBody struct {
	io.Reader
	pacing, caughtUp bool
}

const (
	// bodyPause is shorter, since what comes meanwhile is buffered on the heap.
	bodyPause = pause / 2
	// A read that takes longer than this had to wait for its bytes. A short read
	// of a body proves nothing: over HTTP/1.1 it ends with each chunk.
	blocked = 50 * time.Microsecond
)

func (r *pacedBody) Read(p []byte) (int, error) {
	if !r.pacing {
		return r.Reader.Read(p)
	}
	if r.caughtUp {
		time.Sleep(bodyPause)
	}
	start := time.Now()
	n, err := r.Reader.Read(p)
	r.caughtUp = n < len(p) && time.Since(start) > blocked
	return n, err
}
