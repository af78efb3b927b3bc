//go:build e2e

package serve

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var (
	slowObjects = flag.Int("slow.objects", 20_000, "the objects in BenchmarkSlowClients")
	slowRounds  = flag.Int("slow.rounds", 28, "how often each of them changes")
	slowClients = flag.Int("slow.clients", 8, "the clients that stall in each round")
)

// stall sends a request on a connection of its own, and reads no more than the head of the answer.
func stall(t testing.TB, c servetest.Client, target string, http2 bool) {
	t.Helper()
	transport := &http.Transport{
		TLSClientConfig: c.HTTP.Transport.(*http.Transport).TLSClientConfig.Clone(), DisableCompression: true,
		Protocols: &http.Protocols{}, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10},
	}
	transport.TLSClientConfig.NextProtos = nil
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetHTTP2(http2)
	c.HTTP = &http.Client{Transport: transport}
	response, err := c.Open(t.Context(), target)
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK || (response.ProtoMajor == 2) != http2 {
		t.Fatalf("GET %s: %s over %s", target, response.Status, response.Proto)
	}
}

// An HTTP/2 client may stop reading one stream, or its whole connection.
func TestStalledHTTP2ClientIsCut(t *testing.T) {
	source := servetest.NewSource(t, api.Config(), 20_000)
	service := startDelegated(t, source.Kubeconfig, "addressable", "--stall-timeout=2s", "--max-clients=1")
	admin := service.As(api.Config().BearerToken)
	admin.Await(t, 200, "/readyz")
	stall(t, admin, listAll, true)
	admin.Await(t, 200, listAll+"?limit=1") // its place is free again

	deaf := admin
	transport := admin.HTTP.Transport.(*http.Transport).Clone()
	transport.DisableCompression, transport.HTTP2 = true, &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 30, MaxReceiveBufferPerConnection: 1 << 30}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := (&net.Dialer{}).DialContext(ctx, network, address)
		return &deafConn{Conn: c, left: 64 << 10, until: t.Context().Done()}, err
	}
	deaf.HTTP = &http.Client{Transport: transport}
	deaf.Watch(t, watchAll)
	admin.Await(t, 200, listAll+"?limit=1")
}

// A deafConn stops reading after some bytes.
type deafConn struct {
	net.Conn
	left  int
	until <-chan struct{}
}

func (c *deafConn) Read(data []byte) (int, error) {
	if c.left <= 0 {
		<-c.until
		return 0, net.ErrClosed
	}
	n, err := c.Conn.Read(data)
	c.left -= n
	return n, err
}

// BenchmarkSlowClients runs the service with TLS and delegated access. In each
// round every object changes, and more clients come that read nothing: lists and
// streams, over HTTP/1 and HTTP/2. None times out. It reports peak resident memory.
//
//	go test -tags e2e ./test/e2e/serve -run '^$' -bench SlowClients -benchtime 1x
func BenchmarkSlowClients(b *testing.B) {
	source := servetest.NewSource(b, api.Config(), *slowObjects)
	service := startDelegated(b, source.Kubeconfig, "addressable", "--stall-timeout=1h", "--recheck-interval=30s", "--max-clients-per-user=1000")
	admin := service.As(api.Config().BearerToken)
	admin.Await(b, 200, "/readyz")
	b.ReportMetric(service.PeakMegabytes(b), "MB-at-start")

	version := *slowObjects
	for range *slowRounds {
		for i := range *slowClients {
			stall(b, admin, []string{listAll, watchAll}[i%2], i%4 >= 2)
		}
		for object := range *slowObjects {
			version++
			source.Changes <- servetest.Change{Type: "MODIFIED", Object: object, Version: version}
		}
		admin.Await(b, 200, fmt.Sprintf("%s?name=o%06d", listAll, *slowObjects-1), fmt.Sprintf(`"resourceVersion":"%d"`, version))
	}
	b.ReportMetric(service.PeakMegabytes(b), "peak-RSS-MB")
	b.ReportMetric(0, "ns/op")
}
