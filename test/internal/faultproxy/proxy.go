// Package faultproxy is a loopback reverse proxy that records the requests
// made to an API server and breaks them on demand.
//
//	proxy := faultproxy.New(t, server.Config(), faultproxy.Options{})
//	rule := proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Resource: gvr, Fault: faultproxy.Status(403)})
//	// Use proxy.Config() in the code under test.
//	rule.Remove()
//
// Bodies pass through uncompressed and are flushed as they arrive. While the
// server is down the proxy drops the request and never answers 502. It does not
// carry upgraded connections such as exec's.
package faultproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// Options configure a Proxy.
type Options struct {
	// HTTP2 offers clients HTTP/2, as a real server does. An aborted response is
	// then a reset stream. By default they get HTTP/1.1, where each request has
	// its own connection and an aborted response closes it.
	HTTP2 bool
	// InjectCredentials gives the upstream configuration's credentials to
	// requests that have none. By default the client's own pass through.
	InjectCredentials bool
}

// Proxy is a running proxy. Its methods are safe for concurrent use.
type Proxy struct {
	opts        Options
	upstream    *rest.Config
	upstreamURL *url.URL
	conns       *http.Transport
	transport   http.RoundTripper
	credentials serving.Credentials
	addr        string
	running     sync.WaitGroup

	mu        sync.Mutex
	listener  *serving.Listener // Nil while refusing.
	closed    bool
	rules     []*ActiveRule
	exchanges []*exchange
	forgotten int // How many exchanges ResetRequests has hidden.
}

// New starts a Proxy that closes when the test ends.
func New(t testing.TB, upstream *rest.Config, opts Options) *Proxy {
	t.Helper()
	p, err := Start(upstream, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Start starts a Proxy in front of the server that upstream describes.
func Start(upstream *rest.Config, opts Options) (_ *Proxy, err error) {
	p := &Proxy{opts: opts, upstream: rest.CopyConfig(upstream)}
	if err := p.connectUpstream(); err != nil {
		return nil, err
	}
	if p.credentials, err = serving.NewCredentials(); err != nil {
		return nil, err
	}
	listener, err := serving.Listen()
	if err != nil {
		return nil, err
	}
	p.addr = listener.Addr().String()
	if err := p.serve(listener); err != nil {
		return nil, err
	}
	return p, nil
}

// connectUpstream builds a transport of the Proxy's own. client-go's are shared
// across the process, so Close could not end their connections.
func (p *Proxy) connectUpstream() (err error) {
	config := p.upstream
	if !p.opts.InjectCredentials {
		config = rest.AnonymousClientConfig(config)
	}
	if p.upstreamURL, err = url.Parse(config.Host); err != nil {
		return err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	p.conns = &http.Transport{TLSClientConfig: tlsConfig, DisableCompression: true, MaxIdleConnsPerHost: 16}
	p.transport, err = rest.HTTPWrappersForConfig(config, p.conns)
	return err
}

func (p *Proxy) serve(listener *serving.Listener) error {
	cert, err := tls.X509KeyPair(p.credentials.Cert, p.credentials.Key)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:     http.HandlerFunc(p.serveHTTP),
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{cert}},
		Protocols:   &http.Protocols{},
		ErrorLog:    log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				p.running.Add(1)
			case http.StateClosed:
				p.running.Done()
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(p.opts.HTTP2)
	p.listener = listener
	p.running.Go(func() {
		defer cancel()
		_ = server.ServeTLS(listener, "", "") // It ends with an error when the listener closes.
	})
	return nil
}

// Config returns a fresh client configuration that reaches the server through
// the Proxy, with upstream's token unless the Proxy injects it.
func (p *Proxy) Config() *rest.Config {
	if p.opts.InjectCredentials {
		return p.ConfigFor(rest.AnonymousClientConfig(p.upstream))
	}
	return p.ConfigFor(p.upstream)
}

// ConfigFor returns a copy of another user's configuration that goes through the Proxy.
func (p *Proxy) ConfigFor(config *rest.Config) *rest.Config {
	own := p.credentials.Config(p.addr)
	config = rest.CopyConfig(config)
	config.Host, config.TLSClientConfig = own.Host, own.TLSClientConfig
	return config
}

// Kubeconfig writes Config as a kubeconfig and returns its path.
func (p *Proxy) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := serving.WriteKubeconfig(path, "faultproxy", p.Config()); err != nil {
		t.Fatal(err)
	}
	return path
}

// CutConnections closes every client's connection now. New ones are accepted.
func (p *Proxy) CutConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Cut()
	}
}

// SilenceStreams makes every open response send nothing more, not even its end,
// until the client gives up or is cut. New requests are served as usual.
func (p *Proxy) SilenceStreams() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, x := range p.exchanges {
		x.silent.Store(true)
	}
}

// Refuse cuts every connection and stops listening, as if the server were down.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse()
}

func (p *Proxy) refuse() {
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
}

// Resume listens again, on the same port, after Refuse.
func (p *Proxy) Resume() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errors.New("resume the fault proxy: it has been closed")
	}
	if p.listener != nil {
		return nil
	}
	listener, err := serving.ListenOn(p.addr)
	if err != nil {
		return err
	}
	return p.serve(listener)
}

// Close cuts every connection and waits for the Proxy's goroutines.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.refuse()
	p.mu.Unlock()
	p.running.Wait()
	p.conns.CloseIdleConnections()
}
