// Package server is the read-only HTTP service behind duckwatch serve. It keeps
// nothing but caches, so replicas need not know of each other.
//
// Package feed holds the objects and their changes, and package access says what
// a caller may read. Here a view joins the two for one request, and every
// answer, count and error text is made through it.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"
	"k8s.io/client-go/discovery"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	keepAlive      = time.Minute
	// spareConnections are for probes, idle clients and those that are refused.
	spareConnections = 1000
	shutdownGrace    = 5 * time.Second
)

var errShuttingDown = errors.New("the server is shutting down")

// A Server is the service, listening but not yet answering until [Server.Run].
type Server struct {
	options  Options
	log      *zap.Logger
	listener net.Listener
	tls      *tls.Config

	client            *watchproxy.Client
	walks             *walks
	factory           *informerfactory.Factory
	feeds             *feed.Pool
	pinned            []feed.Lease
	reviewer          *access.Reviewer // nil unless access is delegated
	owner             *access.Owner    // nil if it is
	clients, scrapers *clientLimit
	outlet            *outlet
	metrics           *processMetrics
}

// Listen checks options and opens the port. config is the identity that the
// service reads the cluster and makes reviews with.
func Listen(config *rest.Config, options Options) (*Server, error) {
	s, err := newServer(config, options)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(options.Listen) // newServer has validated it
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	s.listener = netutil.LimitListener(listener, options.MaxClients+spareConnections)
	return s, nil
}

func newServer(config *rest.Config, options Options) (*Server, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return nil, err
	}
	finder, err := kinds.NewFinder(config, options.Ducks...)
	if err != nil {
		return nil, err
	}
	versions, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options, log: options.Logger, metrics: newProcessMetrics(options.Scope.Shard), client: client, walks: &walks{turns: make(chan struct{}, parallelWalks)},
		factory: informerfactory.New(client, informerfactory.Options{Logger: options.Logger, ShareEqualParts: true}),
		clients: newClientLimit(options.MaxClients, options.MaxClientsPerUser), scrapers: newClientLimit(maxScrapes, maxScrapesPerUser),
	}
	s.outlet = &outlet{stallTimeout: options.StallTimeout, onCut: s.metrics.cut.Inc}
	s.feeds = feed.NewPool(feed.Options{
		Factory: s.factory, Finder: finder, Scope: options.Scope, Logger: options.Logger,
		Ping: func(ctx context.Context) error {
			return versions.RESTClient().Get().AbsPath("/version").Do(ctx).Error()
		},
		Discreet: options.DelegateAccess, MaxBacklog: options.MaxBacklog, IdleTimeout: options.IdleTimeout,
	})
	if options.CertFile != "" {
		if s.tls, err = newTLSConfig(options.CertFile, options.KeyFile, s.log); err != nil {
			return nil, err
		}
	}
	if options.DelegateAccess {
		s.reviewer, err = newReviewer(config, options)
	} else {
		s.owner = access.NewOwner()
	}
	return s, err
}

func newReviewer(config *rest.Config, options Options) (*access.Reviewer, error) {
	tokens, tokensErr := authenticationv1.NewForConfig(config)
	subjects, subjectsErr := authorizationv1.NewForConfig(config)
	if err := errors.Join(tokensErr, subjectsErr); err != nil {
		return nil, fmt.Errorf("create review clients: %w", err)
	}
	return access.NewReviewer(tokens.TokenReviews(), subjects.SubjectAccessReviews(), options.Audiences, options.RecheckInterval/3), nil
}

// URL returns where the Server listens.
func (s *Server) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// announce logs where the Server listens, at any log level: there is no other way to learn the token.
func (s *Server) announce() {
	fields := []zap.Field{zap.String("url", s.URL()), zap.Bool("delegateAccess", s.reviewer != nil)}
	if s.owner != nil {
		fields = append(fields, zap.String("urlWithToken", s.URL()+"/?"+tokenParameter+"="+s.owner.Token))
	}
	s.log.Log(max(zap.InfoLevel, min(s.log.Level(), zap.ErrorLevel)), "Serving", fields...)
}

// Run serves until ctx ends. It then tells each stream why it ends, gives other
// requests a few seconds, stops the informers and returns nil.
func (s *Server) Run(ctx context.Context) error {
	defer s.factory.Close()
	defer s.feeds.Close()
	for _, d := range s.options.Pinned {
		s.pinned = append(s.pinned, s.feeds.Acquire(d))
	}

	requests, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(errShuttingDown)
	errorLog, _ := zap.NewStdLogAt(s.log, zap.WarnLevel) // fails only for an unknown level
	server := &http.Server{
		Handler: s.routes(), TLSConfig: s.tls, ErrorLog: errorLog,
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnContext: withConnection,
		// A stream's own deadline cannot end a write to a connection that is full.
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: s.options.StallTimeout},
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: keepAlive,
	}
	failed := make(chan error, 1)
	go func() {
		if s.tls != nil {
			failed <- server.ServeTLS(s.listener, "", "")
		} else {
			failed <- server.Serve(s.listener)
		}
	}()
	s.announce()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	s.log.Info("Shutting down")
	interrupt(errShuttingDown)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.log.Warn("Cutting off the clients that have not finished reading")
		_ = server.Close() // its error would be the listener's, which is closed
	}
	<-failed
	return nil
}
