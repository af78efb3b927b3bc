package kinds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// requestTimeout bounds each request unless the rest.Config has a Timeout, so
// that an aggregated API that hangs costs no more than one that fails.
const requestTimeout = 15 * time.Second

func withDeadline(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
}

// A server makes discovery clients whose requests end with a context.
// client-go's discovery calls take none.
type server struct {
	config    *rest.Config
	transport http.RoundTripper
}

func newServer(config *rest.Config) (*server, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("create discovery client: %w", err)
	}
	return &server{config: rest.CopyConfig(config), transport: transport}, nil
}

func (s *server) client(ctx context.Context) (*discovery.DiscoveryClient, error) {
	transport := boundTransport{ctx: ctx, timeout: cmp.Or(s.config.Timeout, requestTimeout), next: s.transport}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(s.config, &http.Client{Transport: transport})
	if err != nil {
		return nil, fmt.Errorf("create discovery client: %w", err)
	}
	return client, nil
}

type boundTransport struct {
	ctx     context.Context
	timeout time.Duration
	next    http.RoundTripper
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := withDeadline(t.ctx, t.timeout)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		defer cancel()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	response.Header.Del("Retry-After") // client-go would sleep through the deadline, ten times
	response.Body = boundBody{response.Body, cancel}
	return response, nil
}

type boundBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b boundBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

func (s *server) discover(ctx context.Context) reading {
	client, err := s.client(ctx)
	if err != nil {
		return reading{err: err}
	}
	var r reading
	// The method of this name would try again, and so double the deadline.
	r.groups, r.lists, r.err = discovery.ServerGroupsAndResources(client)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(r.err)
	isCore := func(list *metav1.APIResourceList) bool {
		return list.GroupVersion == "v1" && len(list.APIResources) > 0
	}
	switch core := corev1.SchemeGroupVersion; {
	case r.err != nil && !partial, slices.ContainsFunc(r.lists, isCore), failed[core] != nil:
	case len(r.groups) == 0:
		r.err = errors.New("the answer names no API group")
	default: // client-go takes a 404 for a server without the core group
		if failed == nil {
			failed = map[schema.GroupVersion]error{}
		}
		failed[core] = errors.New("discovery left it out")
		r.err = &discovery.ErrGroupDiscoveryFailed{Groups: failed}
	}
	return r
}

func discoverWith(ctx context.Context, client discovery.ServerResourcesInterface) reading {
	ctx, cancel := withDeadline(ctx, requestTimeout)
	defer cancel()
	answer := make(chan reading, 1)
	go func() {
		if cached, ok := client.(discovery.CachedDiscoveryInterface); ok {
			cached.Invalidate()
		}
		groups, lists, err := client.ServerGroupsAndResources()
		answer <- reading{groups, lists, err}
	}()
	select {
	case r := <-answer:
		return r
	case <-ctx.Done():
		return reading{err: context.Cause(ctx)}
	}
}
