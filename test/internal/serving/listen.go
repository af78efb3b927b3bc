// Package serving holds what the test servers have in common: a loopback
// listener, throwaway credentials, and the client-side steps of waiting for a
// server, writing its kubeconfig and installing a CRD in it.
package serving

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Listener is a loopback listener that can cut the connections it accepted.
type Listener struct {
	net.Listener

	mu     sync.Mutex
	conns  map[*conn]struct{}
	closed bool
}

// Listen listens on a free loopback port. It picks one below the range that
// the system hands to outgoing connections and to listeners on port 0, so the
// port is still free when a server that was down for a while comes back.
func Listen() (*Listener, error) {
	const first, count, attempts = 15000, 17000, 50
	var err error
	for range attempts {
		var l *Listener
		if l, err = ListenOn(fmt.Sprintf("127.0.0.1:%d", first+rand.IntN(count))); err == nil {
			return l, nil
		}
	}
	return nil, fmt.Errorf("find a free loopback port: %w", err)
}

// ListenOn listens on the address of an earlier Listener.
func ListenOn(addr string) (*Listener, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: l, conns: map[*conn]struct{}{}}, nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errors.Join(net.ErrClosed, accepted.Close())
	}
	c := &conn{Conn: accepted, listener: l}
	l.conns[c] = struct{}{}
	return c, nil
}

// Cut closes every open connection and goes on listening.
func (l *Listener) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		_ = c.Conn.Close() // Its user may be closing it too.
	}
	clear(l.conns)
}

// Close stops listening and closes every open connection, so that an HTTP
// server shuts down at once however many watches it serves.
func (l *Listener) Close() error {
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.mu.Unlock()
	if wasClosed {
		return nil
	}
	defer l.Cut()
	return l.Listener.Close()
}

type conn struct {
	net.Conn
	listener *Listener
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	_, open := c.listener.conns[c]
	delete(c.listener.conns, c)
	c.listener.mu.Unlock()
	if !open {
		return nil
	}
	return c.Conn.Close()
}
