package watchproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/internal/backoff"
	"github.com/duckwatch/duckwatch/internal/clients"
)

// Client is a dynamic.Interface that also lets a [Source], and so every
// informer, decode lists and watches from the wire without building maps. Pass
// it on as it is: a wrapper around it is an ordinary dynamic.Interface.
//
// That direct path reads the common built-in kinds as protobuf where this gives
// the same value. One object may be at most 16 MiB long and 10,000 levels deep.
type Client struct {
	// watches is streams, unless it has paced connections of its own.
	streams, watches rest.Interface
	dynamic          dynamic.Interface
	// kinds has the Kind of each resource that is read as metadata only.
	kinds *sync.Map
}

var _ dynamic.Interface = (*Client)(nil)

// NewClient returns a Client that honours all of config. As with client-go, a
// Timeout in it also cuts watches.
//
// Unless config has a Dial or a Transport, direct watches get a connection of their
// own. While that carries about 100 events a second or more, it is read every 10 ms.
func NewClient(config *rest.Config) (*Client, error) { return NewClientForConfigAndClient(config, nil) }

// NewClientForConfigAndClient is [NewClient] over the connections of httpClient,
// which takes the place of config's transport settings unless it is nil.
func NewClientForConfigAndClient(config *rest.Config, httpClient *http.Client) (_ *Client, err error) {
	if config == nil {
		return nil, errors.New("create client: the rest.Config is nil")
	}
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	var paced *http.Client
	if httpClient == nil {
		if httpClient, err = rest.HTTPClientFor(inflating(config)); err == nil {
			paced, err = pacedClient(config)
		}
		if err != nil {
			return nil, fmt.Errorf("create client: %w", err)
		}
	}
	forDynamic, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("create client: %w", err)
	}
	// The same connections and rate limit, but errors may come in protobuf too.
	config.RateLimiter, config.ContentType = forDynamic.GetRateLimiter(), runtime.ContentTypeJSON
	config.NegotiatedSerializer = metascheme.Codecs.WithoutConversion()
	streams, err := rest.UnversionedRESTClientForConfigAndClient(config, forDynamic.Client)
	watches := streams
	if err == nil && paced != nil {
		watches, err = rest.UnversionedRESTClientForConfigAndClient(config, paced)
	}
	if err != nil {
		return nil, fmt.Errorf("create client: %w", err)
	}
	return &Client{streams: streams, watches: watches, dynamic: dynamic.New(forDynamic), kinds: &sync.Map{}}, nil
}

// Resource implements dynamic.Interface.
func (c *Client) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(resource)
}

// client-go's policy for broken connections, which rest.Request.Stream lacks.
const (
	maxRetries = 10
	retryDelay = time.Second
)

// open starts a list or, with opts.Watch, a watch, and returns the body.
func (c *Client) open(ctx context.Context, s *Source, opts metav1.ListOptions, accept string) (io.ReadCloser, error) {
	retries, delay := maxRetries, retryDelay
	if s.FailFast {
		retries, delay = 1, 0 // for an idle connection that had died unnoticed
	}
	client, asWatch := c.streams, opts.Watch || clients.IsAlongWatches(ctx)
	if asWatch {
		client = c.watches
	}
	for attempt := 0; ; attempt++ {
		request := client.Get().AbsPath(s.path()...).SetHeader("Accept", accept).
			SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		if s.FailFast {
			request.MaxRetries(0)
		}
		if asWatch && (attempt == 0 || s.FailFast) {
			request.Throttle(nil) // client-go does not rate-limit watches
		}
		body, err := request.Stream(ctx)
		if err == nil || ctx.Err() != nil || attempt == retries || !isBrokenConnection(err, opts.Watch) {
			return body, err
		}
		if !backoff.Sleep(ctx, delay, nil) {
			return nil, fmt.Errorf("%w, after %w", ctx.Err(), err)
		}
	}
}

func (s *Source) path() []string {
	path := []string{"apis", s.Resource.Group, s.Resource.Version}
	if s.Resource.Group == "" {
		path = []string{"api", s.Resource.Version}
	}
	if s.Namespace != "" {
		path = append(path, "namespaces", s.Namespace)
	}
	return append(path, s.Resource.Resource)
}

func isBrokenConnection(err error, watching bool) bool {
	if watching {
		return utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err)
	}
	return utilnet.IsProbableEOF(err) || utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}
