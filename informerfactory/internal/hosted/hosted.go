// Package hosted gives ctrlcache informers that it starts and stops itself,
// without adding them to the API of informerfactory.
package hosted

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// Config says what an Informer caches.
type Config struct {
	Source watchproxy.Source
	Labels labels.Selector
	Fields fields.Selector
	Resync time.Duration
	Hooks
}

// Hooks change how an informer reads. Its reader calls them, one at a time.
type Hooks struct {
	// Transform replaces each object, which no one else has seen yet.
	Transform func(duck.Object) duck.Object
	// Failed is told of each attempt that failed, once the sync state shows it.
	Failed func(context.Context, error)
	// NoBookmarks asks for none, and so for no streaming list.
	NoBookmarks bool
}

// An Informer does nothing until it is run, and is among its Factory's States
// while it runs. Its transform and its error handler must be left as they are.
type Informer interface {
	cache.SharedIndexInformer
	// Doubt returns nil if the store can vouch that it lacks an object. Otherwise
	// it returns a NotFound that says why not.
	Doubt(name string) error
}

// New is set by informerfactory. factory is an *informerfactory.Factory.
var New func(factory any, config Config) (Informer, error)
