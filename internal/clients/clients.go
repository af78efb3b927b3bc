// Package clients has what watchproxy and the informers both need to know about a client.
package clients

import (
	"context"

	"k8s.io/client-go/dynamic"
)

// IsFake reports whether client is client-go's fake, or embeds it. That has no
// discovery, and its watches neither time out nor replay deletions.
func IsFake(client dynamic.Interface) bool {
	_, recordsActions := client.(interface{ ClearActions() })
	return recordsActions
}

type alongWatches struct{}

// AlongWatches returns a context in which a watchproxy.Client sends a list as it would
// a watch: over the connections of its watches, and past its rate limit.
func AlongWatches(ctx context.Context) context.Context {
	return context.WithValue(ctx, alongWatches{}, true)
}

// IsAlongWatches reports whether ctx came from [AlongWatches].
func IsAlongWatches(ctx context.Context) bool { return ctx.Value(alongWatches{}) != nil }
