package reader

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/revision"
)

// parallelRequests bounds the lists and checks that a Group has under way.
const parallelRequests = 16

// A Group is what the readers of one factory share, so that hundreds of kinds do not all
// ask at once: at the start, after an outage, or when nothing happens.
type Group struct {
	turns chan struct{}

	mu sync.Mutex
	// connections has those that carry a watch, by their addresses.
	connections map[string]*connection
}

// NewGroup returns an empty Group.
func NewGroup() *Group {
	return &Group{turns: make(chan struct{}, parallelRequests), connections: map[string]*connection{}}
}

// takeTurn waits for one. A request that is slow gives it up after a second, to delay no other.
func (g *Group) takeTurn(ctx context.Context) (done func()) {
	select {
	case g.turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	once := sync.OnceFunc(func() { <-g.turns })
	timer := time.AfterFunc(time.Second, once)
	return func() {
		timer.Stop()
		once()
	}
}

// A connection leads to one API server. Behind a balancer the next may lead to another,
// so evidence holds only for the connection that it came over.
type connection struct {
	address string
	watches int // guarded by the Group's lock

	mu sync.Mutex
	// The server's storage was at version at the time proven.
	proven  time.Time
	version string
	// checked is when a reader last set out to check.
	checked time.Time
}

// tracing has the requests of a context note their connection in r.conn.
func (r *Reader) tracing(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { r.conn.Store(&info.Conn) }})
}

// addressOf is "" for all requests of a transport that tells of no connections.
func addressOf(conn *net.Conn) string {
	if conn == nil {
		return ""
	}
	return (*conn).LocalAddr().String() + " " + (*conn).RemoteAddr().String()
}

// isMultiplexed is false if conn is known to carry one request at a time.
func isMultiplexed(conn *net.Conn) bool {
	if conn == nil {
		return true
	}
	secure, ok := (*conn).(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

func (g *Group) join(conn *net.Conn) *connection {
	address := addressOf(conn)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.connections[address] == nil {
		g.connections[address] = &connection{address: address}
	}
	g.connections[address].watches++
	return g.connections[address]
}

func (g *Group) leave(c *connection) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.watches--; c.watches == 0 {
		delete(g.connections, c.address)
	}
}

// prove passes evidence on to the watches on conn.
func (g *Group) prove(conn *net.Conn, at time.Time, version string, period time.Duration) {
	c := g.join(conn)
	defer g.leave(c)
	c.prove(at, version, period)
}

// prove notes evidence. Resources may be stored apart, each with its own versions, so a
// lower version does not displace a recent one.
func (c *connection) prove(at time.Time, version string, period time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if age := at.Sub(c.proven); age > period/2 || (age >= 0 && revision.HasReached(version, c.version)) {
		c.proven, c.version = at, version
	}
}

// provenFor returns the time of the last evidence that holds for a watch from version. A
// watch from one that the server has yet to reach is accepted, and stays silent.
func (c *connection) provenFor(version string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !revision.HasReached(c.version, version) {
		return time.Time{}
	}
	return c.proven
}

// volunteer reports whether the caller is to check, which is so unless another has just set out to.
func (c *connection) volunteer(allowed time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.checked) < allowed {
		return false
	}
	c.checked = time.Now()
	return true
}

// leaveBrokenServer closes the connection of a request that failed as it would on a server
// without storage, if nothing on that connection has worked for a while. Requests would
// otherwise stay on it, and never reach a balancer's other servers.
func (r *Reader) leaveBrokenServer(err error) {
	conn := r.conn.Load()
	switch cause.Of(err) {
	case cause.NoAnswer, cause.ServerError, cause.WarmingUp, cause.Lagging:
	default:
		return
	}
	if conn == nil || r.contact.IsZero() {
		return
	}
	c := r.group.join(conn)
	defer r.group.leave(c)
	c.mu.Lock()
	worked := later(c.proven, r.contact)
	c.mu.Unlock()
	// The wait doubles, since the trouble may be this resource's own and others use the connection too.
	if time.Since(worked) > (r.period()+r.window())<<min(r.abandoned, 16) {
		r.abandoned++
		// net/http has no call for this. It takes it as it would a cut in the network.
		_ = (*conn).Close()
	}
}
