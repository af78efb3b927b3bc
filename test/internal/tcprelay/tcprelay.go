// Package tcprelay passes loopback connections on, as a balancer or a network link does.
package tcprelay

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// A Relay is safe for concurrent use.
type Relay struct {
	listener *serving.Listener
	running  sync.WaitGroup

	mu     sync.Mutex
	target string
	// thawed is open while the Relay is frozen.
	thawed chan struct{}
}

// New starts a Relay to an address, until the test ends.
func New(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := serving.Listen()
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener, target: target}
	r.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.running.Go(func() { r.serve(conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.Thaw()
		r.running.Wait()
	})
	return r
}

// Addr returns the address to connect to.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// RouteTo sends new connections to another address. Open ones stay as they are.
func (r *Relay) RouteTo(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// Cut closes every open connection.
func (r *Relay) Cut() { r.listener.Cut() }

// Freeze holds back every byte until Thaw, and closes nothing.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.thawed == nil {
		r.thawed = make(chan struct{})
	}
}

// Thaw ends a Freeze.
func (r *Relay) Thaw() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.thawed != nil {
		close(r.thawed)
		r.thawed = nil
	}
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	target := r.target
	r.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	r.running.Go(func() {
		defer client.Close()
		_, _ = io.Copy(gated{r, client}, server) // it ends when either side does
	})
	_, _ = io.Copy(gated{r, server}, client)
}

type gated struct {
	relay *Relay
	to    io.Writer
}

func (g gated) Write(data []byte) (int, error) {
	g.relay.mu.Lock()
	thawed := g.relay.thawed
	g.relay.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	return g.to.Write(data)
}
