package serving

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Poll calls check until it returns nil. If ctx ends first, the error holds
// both the context's cause and the last failure that it did not bring about.
func Poll(ctx context.Context, check func() error) error {
	var last error
	for delay := 5 * time.Millisecond; ; delay = min(delay*3/2, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return fmt.Errorf("%w; last error: %w", context.Cause(ctx), last)
		}
	}
}

// WaitReady waits until the API server's /readyz passes.
func WaitReady(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return Poll(ctx, func() error {
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}
