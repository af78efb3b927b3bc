package cluster

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/serving"
	"github.com/duckwatch/duckwatch/test/internal/tcprelay"
)

// A Pair is two API servers on one etcd, behind a balancer that passes TLS through.
type Pair struct {
	// Balancer sends connections to the second server until it is told otherwise.
	Balancer *tcprelay.Relay
	// Link lies between the second server and etcd.
	Link *tcprelay.Relay
	// First and Second are the servers' addresses.
	First, Second string

	credentials serving.Credentials
}

// AddSecond starts a second API server beside s, until the test ends.
func (s *Server) AddSecond(t testing.TB) *Pair {
	t.Helper()
	link := tcprelay.New(t, strings.TrimPrefix(s.etcd.Endpoint(), "http://"))
	listener, err := serving.Listen()
	must(t, err)
	must(t, listener.Close())
	second := &Server{
		binary: s.binary, dir: s.dir, addr: listener.Addr().String(), credentials: s.credentials, etcd: s.etcd, client: s.client,
		etcdEndpoint: "http://" + link.Addr(), logName: "second-apiserver.log",
	}
	t.Cleanup(func() { second.process.kill() })
	must(t, second.run(t.Context()))
	return &Pair{Balancer: tcprelay.New(t, second.addr), Link: link, First: s.addr, Second: second.addr, credentials: s.credentials}
}

// Config returns a client configuration with full access, through the Balancer.
func (p *Pair) Config() *rest.Config { return p.credentials.Config(p.Balancer.Addr()) }
