package server

import (
	"context"
	"errors"
	"strings"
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

// prepare makes side by side the reviews that mayList would make one by one.
func (g *walkGuard) prepare(ctx context.Context, namespace string) error {
	var places []access.Place
	for _, kind := range g.kinds {
		if kind.Namespaced || namespace == metav1.NamespaceAll {
			places = append(places, access.Place{Resource: kind.Resource, Namespace: namespace})
		}
	}
	return g.grants.Decide(ctx, places)
}

func (g *walkGuard) mayList(ctx context.Context, resource schema.GroupResource, namespace string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	kind, isListable := g.kinds[resource]
	if !kind.Namespaced {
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
	case resource == corev1.Resource("secrets"):
		return errNoSecrets
	case !isListable || !g.scope.Covers(kind, namespace):
		return errOutOfScope
	}
	return nil
}

// redact takes out the text of the service's own errors, and the names of kinds that the caller may not know of.
func (s *Server) redact(tree *why.Tree) {
	for i := range tree.Unreadable {
		switch u := &tree.Unreadable[i]; u.Cause {
		case errHidden.Error():
			u.Resources = nil
		case errOutOfScope.Error():
		default:
			s.log.Info("Part of a tree cannot be read", zap.Strings("resources", u.Resources), zap.String("cause", u.Cause))
			u.Cause = "the service cannot read them; see its log"
		}
	}
	redactNotes(tree.Root)
	if tree.Cause != nil {
		redactNotes(tree.Cause)
	}
}

func redactNotes(node *why.Node) {
	const unread = " cannot be read"
	for i, note := range node.Notes {
		if owner, _, ok := strings.Cut(note, unread); ok {
			node.Notes[i] = owner + unread
		}
	}
	for _, owned := range node.Owns {
		redactNotes(owned)
	}
}
