// Package kinds finds out which of a server's kinds implement a duck, and
// resolves resource names as kubectl does.
//
// Discovery says what is served. CRDs supply labels and schemas, and for a user
// who may not list them, the published OpenAPI documents supply the schemas.
package kinds

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bound"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// discoveryTimeout bounds each discovery or OpenAPI request, so that an
// aggregated API that hangs costs no more than one that fails.
const discoveryTimeout = 15 * time.Second

// A Finder surveys one server. It remembers what it has learned about each
// schema, so surveys after the first are cheap. It is safe for concurrent use.
type Finder struct {
	config *rest.Config
	http   *http.Client
	client *watchproxy.Client
	ducks  []*duck.Definition

	turn      chan struct{} // held while surveying; guards what follows
	last      *Survey
	crds      map[schema.GroupResource]crdFacts
	published map[string]publishedFacts // by URL, which holds a hash of the content
}

// NewFinder returns a Finder whose surveys can answer for the given ducks.
// With none, they only resolve names, which needs no more than discovery.
func NewFinder(config *rest.Config, ducks ...*duck.Definition) (*Finder, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("create discovery client: %w", err)
	}
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return nil, err
	}
	return &Finder{config: config, http: httpClient, client: client, ducks: ducks, turn: make(chan struct{}, 1)}, nil
}

// Survey looks at the server now. It fails only if discovery as a whole does.
func (f *Finder) Survey(ctx context.Context) (*Survey, error) {
	return f.SurveySince(ctx, time.Now())
}

// SurveySince returns a Survey that was begun after since, which lets callers
// that react to the same change share one.
func (f *Finder) SurveySince(ctx context.Context, since time.Time) (*Survey, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if f.last != nil && f.last.begun.After(since) {
		return f.last, nil
	}
	s, err := f.discover(ctx)
	if err != nil {
		return nil, err
	}
	if len(f.ducks) > 0 {
		s.crdErr = f.refreshCRDs(ctx)
		s.crds = f.crds
		s.published = f.refreshPublished(ctx, s)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	f.last = s
	return s, nil
}

func (f *Finder) discover(ctx context.Context) (*Survey, error) {
	s := &Survey{begun: time.Now(), failed: map[string]error{}}
	client, err := f.discoveryClient(ctx)
	if err != nil {
		return nil, err
	}
	groups, lists, err := client.ServerGroupsAndResources()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for gv, cause := range partial.Groups {
			s.failed[gv.Group] = cause
		}
	} else if err != nil {
		return nil, fmt.Errorf("discover the server's resources: %w", err)
	}
	s.served = servedKinds(groups, lists)
	return s, nil
}

// discoveryClient returns a client whose requests end with ctx. client-go's
// discovery calls take no context.
func (f *Finder) discoveryClient(ctx context.Context) (*discovery.DiscoveryClient, error) {
	config := rest.CopyConfig(f.config)
	if config.Timeout == 0 {
		config.Timeout = discoveryTimeout
	}
	httpClient := *f.http
	httpClient.Transport = bound.Transport(ctx, f.http.Transport)
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, &httpClient)
	if err != nil {
		return nil, fmt.Errorf("create discovery client: %w", err)
	}
	return client, nil
}
