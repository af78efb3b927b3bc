// Package pond runs a real Kubernetes API server inside the process, for tests
// and for trying things without a cluster. It is the CRD half of
// kube-apiserver on an embedded etcd, so lists, watches, streaming lists,
// selectors, validation, pruning, discovery and OpenAPI behave as in a cluster,
// and kubectl works against it.
//
// It serves only CustomResourceDefinitions and their objects. It has no
// built-in kinds, RBAC, admission, conversion webhooks or garbage collection,
// and every namespace exists without being created. It listens on loopback,
// requires a bearer token, dials nothing else, and keeps no data after Stop.
package pond

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/etcd"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// Options configure a Server. The zero value suits most uses.
type Options struct {
	// Verbose leaves klog's settings alone. By default the first Start removes
	// the API server's own lines from klog's standard error output, for the
	// whole process, and lets other code's lines through. A logger given to
	// klog.SetLogger receives every line either way. The logger of the server's etcd
	// client cannot be replaced, so a cancelled request may still leave a line of JSON.
	Verbose bool
}

// Server is a running API server with its own etcd. Several can run in one
// process, and its methods are safe for concurrent use.
type Server struct {
	addr        string
	credentials serving.Credentials
	etcd        *etcd.Server

	mu      sync.Mutex // Orders Stop and Restart.
	stopAPI func() error
	stopped bool
}

// New starts a Server that stops when the test ends.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Start starts a Server on a free loopback port and returns once it is ready.
// The context governs only this call: the Server runs until Stop.
func Start(ctx context.Context, opts Options) (*Server, error) {
	if !opts.Verbose {
		quietLogs()
	}
	s := &Server{}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start pond: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.credentials, err = serving.NewCredentials(); err != nil {
		return err
	}
	if s.etcd, err = etcd.Start(ctx); err != nil {
		return err
	}
	listener, err := serving.Listen()
	if err != nil {
		return err
	}
	s.addr = listener.Addr().String()
	s.stopAPI, err = s.runAPIServer(ctx, listener)
	return err
}

// Config returns a fresh client configuration with full access and no rate limit.
func (s *Server) Config() *rest.Config { return s.credentials.Config(s.addr) }

// WriteKubeconfig writes a kubeconfig for the Server, with one context named
// "pond". The file appears whole or not at all. If path exists, it is left
// alone and the error matches fs.ErrExist.
func (s *Server) WriteKubeconfig(path string) error {
	return serving.WriteKubeconfig(path, "pond", s.Config())
}

// InstallCRD creates crd and returns once each of its served versions can be
// listed and watched and is in discovery.
func (s *Server) InstallCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	return serving.InstallCRD(ctx, s.Config(), crd)
}

// Restart cuts every connection and replaces the API server, as a crash would.
// The data, port, certificate and token stay, so existing clients carry on.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.restart(ctx); err != nil {
		return fmt.Errorf("restart pond: %w", err)
	}
	return nil
}

func (s *Server) restart(ctx context.Context) error {
	if s.stopped {
		return errors.New("it has been stopped")
	}
	if err := s.stopAPIServer(); err != nil {
		return err
	}
	listener, err := serving.ListenOn(s.addr)
	if err != nil {
		return err
	}
	s.stopAPI, err = s.runAPIServer(ctx, listener)
	return err
}

// Stop cuts every connection, ends the Server and deletes its data. It does
// not wait for open watches, and may be called more than once.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	err := s.stopAPIServer()
	if s.etcd != nil {
		err = errors.Join(err, s.etcd.Stop())
	}
	if err != nil {
		return fmt.Errorf("stop pond: %w", err)
	}
	return nil
}

func (s *Server) stopAPIServer() error {
	stop := s.stopAPI
	if stop == nil {
		return nil
	}
	s.stopAPI = nil
	return stop()
}
