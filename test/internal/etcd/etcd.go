// Package etcd runs a throwaway etcd inside the process, as storage for the
// test API servers. It listens on loopback without authentication and never
// syncs to disk, so it is no place for data worth keeping.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// Prefix starts every key that the test API servers write. A custom resource
// is stored as JSON at Prefix/GROUP/PLURAL/NAMESPACE/NAME.
const Prefix = "/registry"

// Server is a running single-member etcd.
type Server struct {
	dir string

	mu       sync.Mutex
	member   *embed.Etcd // nil while it is down
	endpoint string
}

// Start returns once etcd accepts writes. The context bounds only this call.
func Start(ctx context.Context) (*Server, error) {
	dir, err := os.MkdirTemp("", "duckwatch-etcd-")
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	s := &Server{dir: dir}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start etcd: %w", err), s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	member, err := embed.StartEtcd(config(s.dir))
	if err != nil {
		return err
	}
	s.member, s.endpoint = member, "http://"+member.Clients[0].Addr().String()
	select {
	case <-member.Server.ReadyNotify():
		return nil
	case err = <-member.Err():
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func config(dir string) *embed.Config {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}

	c := embed.NewConfig()
	c.Dir = dir
	c.ListenClientUrls, c.AdvertiseClientUrls = anyPort, anyPort
	c.ListenPeerUrls, c.AdvertisePeerUrls = anyPort, anyPort
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.EnableGRPCGateway = false
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	c.UnsafeNoFsync = true
	// A lone member cannot lose an election, so a short one only starts it sooner.
	c.TickMs, c.ElectionMs = 20, 100
	// As kubeadm sets it: it keeps the watch caches of idle resources current.
	c.WatchProgressNotifyInterval = 5 * time.Second
	// Room for benchmarks, which write their objects directly and in batches.
	c.QuotaBackendBytes = 8 << 30
	c.MaxTxnOps = 10_000
	return c
}

// Endpoint returns the client URL, such as http://127.0.0.1:41234.
func (s *Server) Endpoint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endpoint
}

// Restart ends etcd, lets meanwhile read or replace its folder, and starts it
// again with another Endpoint.
func (s *Server) Restart(ctx context.Context, meanwhile func(dir string) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.halt()
	if err := meanwhile(s.dir); err != nil {
		return err
	}
	return s.start(ctx)
}

// Stop ends etcd and deletes its data. Close its clients first: etcd waits
// several seconds for their watches. Stop may be called more than once.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.halt()
	return os.RemoveAll(s.dir)
}

func (s *Server) halt() {
	if s.member != nil {
		s.member.Close()
		s.member = nil
	}
}
