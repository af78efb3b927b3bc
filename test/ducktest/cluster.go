package ducktest

import (
	"cmp"
	"slices"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/refs"
)

// A Cluster is an API server in memory, for one test. It is safe for concurrent use.
//
// It serves the stable built-in kinds, the kinds of the CRDs that it holds at the
// time, and the kind of any other fixture. Such a kind allows any field, has no
// subresource, and is namespaced if one of its first fixtures is.
//
// Versions, conflicts, generations, finalizers, status, scale, dry runs and
// server-side apply are as on a server. A CRD's schema prunes, defaults and
// validates, without its CEL rules. A built-in kind is held to its Go type, and is
// not otherwise validated or defaulted.
type Cluster struct {
	t      testing.TB
	client *client
}

// NewCluster returns a Cluster that holds the objects in fixtures, as [Cluster.Put] stores them.
func NewCluster(t testing.TB, fixtures ...string) *Cluster {
	t.Helper()
	c := &Cluster{t, newClient(nil, newCatalog())}
	c.Put(fixtures...)
	return c
}

// NewResolver is short for NewCluster(t, fixtures...).Resolver(options).
func NewResolver(t testing.TB, options refs.Options, fixtures ...string) *refs.Resolver {
	t.Helper()
	return NewCluster(t, fixtures...).Resolver(options)
}

// Put creates or replaces objects and CRDs, status and all. Each fixture is YAML or
// JSON with any number of documents. One that a server would refuse fails the
// test, and one without a namespace goes into default.
func (c *Cluster) Put(fixtures ...string) {
	c.t.Helper()
	if err := c.client.seed(readFixtures(c.t, fixtures)); err != nil {
		c.t.Fatal(err)
	}
}

// Client returns the Cluster's client, which may be wrapped.
func (c *Cluster) Client() dynamic.Interface { return c.client }

// Factory returns a new Factory, which is closed when the test ends.
func (c *Cluster) Factory() *informerfactory.Factory { return newFactory(c.t, c.client, nil) }

// Resolver returns a new Resolver, which is closed when the test ends.
func (c *Cluster) Resolver(options refs.Options) *refs.Resolver {
	factory := newFactory(c.t, c.client, options.Logger)
	resolver := refs.NewResolver(factory, discovery.NewDiscoveryClientForConfigOrDie(c.client.config()), options)
	c.t.Cleanup(resolver.Close)
	return resolver
}

// Finder returns a new Finder, as follow.Start needs one.
func (c *Cluster) Finder() *kinds.Finder {
	c.t.Helper()
	finder, err := kinds.NewFinder(c.client.config())
	if err != nil {
		c.t.Fatal(err)
	}
	return finder
}

// HoldWatches keeps back the events of a resource, in any version, so that its
// caches fall behind without knowing it. After release they get every event.
func (c *Cluster) HoldWatches(resource schema.GroupVersionResource) (release func()) {
	return c.client.inject(&fault{resource: resource.GroupResource()})
}

// Fail has requests for a resource, in any version, return err until undo is called.
// The verbs are get, list, watch, create, update, patch and delete, and by default
// all. Failing watch also ends the watches that are open.
func (c *Cluster) Fail(resource schema.GroupVersionResource, err error, verbs ...string) (undo func()) {
	c.t.Helper()
	if err == nil || slices.ContainsFunc(verbs, func(verb string) bool { return !slices.Contains(allVerbs, verb) }) {
		c.t.Fatalf("Fail needs an error and verbs among %v, and has %v and %v", allVerbs, err, verbs)
	}
	if len(verbs) == 0 {
		verbs = allVerbs
	}
	return c.client.inject(&fault{resource: resource.GroupResource(), verbs: slices.Clone(verbs), err: err})
}

func newFactory(t testing.TB, client dynamic.Interface, logger *zap.Logger) *informerfactory.Factory {
	factory := informerfactory.New(client, informerfactory.Options{Logger: cmp.Or(logger, zaptest.NewLogger(t))})
	t.Cleanup(factory.Close)
	return factory
}
