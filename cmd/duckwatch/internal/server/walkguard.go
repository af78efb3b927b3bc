package server

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/why"
)

// Why a walk did not read a kind.
var (
	errHidden     = errors.New("you may not list them")
	errOutOfScope = errors.New("this instance does not cover them")
	errNoSecrets  = errors.New("the service never reads Secrets")
)

// A walkGuard keeps a walk to what the instance covers and the caller may list.
type walkGuard struct {
	scope feed.Scope
	kinds map[schema.GroupResource]kinds.Kind

	mu     sync.Mutex
	grants *access.Grants
	err    error // of a review that could not be made
}

func newWalkGuard(scope feed.Scope, grants *access.Grants, survey *kinds.Survey) *walkGuard {
	g := &walkGuard{scope: scope, grants: grants, kinds: map[schema.GroupResource]kinds.Kind{}}
	for _, kind := range survey.Listable() {
		g.kinds[kind.Resource.GroupResource()] = kind
	}
	return g
}

// mayRead is the same for every caller.
func (g *walkGuard) mayRead(_ context.Context, resource schema.GroupResource, namespace string) error {
	switch kind, isListable := g.kinds[resource]; {
	case resource == corev1.Resource("secrets"):
		return errNoSecrets
	case !isListable || !g.scope.Covers(kind, namespace):
		return errOutOfScope
	}
	return nil
}

// maySee is asked about kinds that are not served too, so that a caller cannot tell them from hidden ones.
func (g *walkGuard) maySee(ctx context.Context, resource schema.GroupResource, namespace string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	kind, isServed := g.kinds[resource]
	if isServed && !kind.Namespaced {
		namespace = metav1.NamespaceAll
	}
	place := access.Place{Resource: resource.WithVersion(kind.Resource.Version), Namespace: namespace}
	if g.err == nil {
		g.err = g.grants.Decide(ctx, []access.Place{place})
	}
	switch {
	case g.err != nil:
		return g.err
	case !g.grants.Allows(place):
		return errHidden
	}
	return nil
}

// redact takes out the text of the service's own errors, and the names of kinds that the caller may not know of.
func (s *Server) redact(tree *why.Tree) {
	for i := range tree.Unreadable {
		switch u := &tree.Unreadable[i]; {
		case errors.Is(u.Err, errHidden):
			u.Resources = nil
		case errors.Is(u.Err, errOutOfScope), errors.Is(u.Err, errNoSecrets):
		default:
			s.log.Info("Part of a tree cannot be read", zap.Strings("resources", u.Resources), zap.Error(u.Err))
			u.Cause = "the service cannot read them; see its log"
		}
	}
}
