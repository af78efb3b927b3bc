package server

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
)

// Options configures a Server. Start from [DefaultOptions].
type Options struct {
	// Ducks are those that are served. The Pinned ones among them are followed
	// from the start and decide readiness. The others start on demand.
	Ducks  apis.Catalog
	Pinned []*duck.Definition
	// Health judges the objects of a why tree, whether or not it is among Ducks.
	Health *duck.Definition
	Scope  feed.Scope
	Logger *zap.Logger

	// Listen is a host and port. Any but a loopback one needs TLS and DelegateAccess.
	Listen            string
	CertFile, KeyFile string
	// DelegateAccess shows each caller only what the API server would.
	DelegateAccess bool
	// Audiences, if any, are those of which a token must be meant for one.
	Audiences []string
	// RecheckInterval is the time between checks of a stream's access. An
	// answer is remembered for a third of it.
	RecheckInterval time.Duration

	// MaxClients bounds the requests under way, and MaxClientsPerUser those of
	// one user when access is delegated.
	MaxClients, MaxClientsPerUser int
	// MaxBacklog and IdleTimeout are as in [feed.Options].
	MaxBacklog  int64
	IdleTimeout time.Duration
	// Heartbeat is the longest time between bookmarks, by which each side notices a dead connection.
	Heartbeat time.Duration
	// StallTimeout is how long a client may read nothing of what is waiting for it.
	StallTimeout time.Duration

	// ObjectMetrics gives a series to each object of a Pinned duck that is not
	// healthy, up to MaxObjectMetrics for each duck.
	ObjectMetrics    bool
	MaxObjectMetrics int
}

// DefaultOptions serves the built-in ducks on loopback.
func DefaultOptions() Options {
	return Options{
		Ducks: apis.Builtin(), Health: apis.HealthDuck, Logger: zap.NewNop(), Listen: "127.0.0.1:8080", RecheckInterval: 30 * time.Second,
		MaxClients: 1000, MaxClientsPerUser: 250, MaxBacklog: 16 << 20, IdleTimeout: 5 * time.Minute,
		Heartbeat: 10 * time.Second, StallTimeout: 2 * time.Minute, MaxObjectMetrics: 5000,
	}
}

// Validate names, by its flag, an option that is unusable or unsafe.
func (o Options) Validate() error {
	host, port, err := net.SplitHostPort(o.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil:
		return fmt.Errorf("--listen %q is not a host and port, such as 127.0.0.1:8080", o.Listen)
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("--tls-cert-file and --tls-private-key-file go together")
	case !isLoopback(host) && (o.CertFile == "" || !o.DelegateAccess):
		return fmt.Errorf("--listen %s is not a loopback address, so it needs TLS (--tls-cert-file, --tls-private-key-file) and --delegate-access", o.Listen)
	case len(o.Audiences) > 0 && !o.DelegateAccess:
		return errors.New("--token-audience needs --delegate-access")
	case o.MaxClients < 1 || o.MaxClientsPerUser < 1:
		return errors.New("--max-clients and --max-clients-per-user must be at least 1")
	case o.MaxBacklog < 1:
		return errors.New("--max-backlog must be positive")
	case o.RecheckInterval <= 0:
		return errors.New("--recheck-interval must be positive")
	case o.Heartbeat < time.Second:
		return errors.New("--heartbeat-interval must be at least 1s")
	case o.StallTimeout <= 0:
		return errors.New("--stall-timeout must be positive")
	case o.ObjectMetrics && len(o.Pinned) == 0:
		return errors.New("--object-metrics needs the name of a duck, such as health")
	case o.MaxObjectMetrics < 1:
		return errors.New("--max-object-metrics must be at least 1")
	case o.IdleTimeout < 0:
		return errors.New("--idle-timeout must not be negative")
	}
	return checkNamespaces(o.Scope.Namespaces)
}

func checkNamespaces(namespaces []string) error {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace", namespace)
		}
	}
	return nil
}

// isLoopback looks no name up, since a name can point elsewhere later.
func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
