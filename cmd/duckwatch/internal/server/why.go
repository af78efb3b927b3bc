package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/why"
)

// A walk lists a whole namespace from the API server, so only a few run at once.
const (
	parallelWalks = 4
	walkTimeout   = 25 * time.Second
)

func (s *Server) serveWhy(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	q, err := parseQuery(r.URL.RawQuery, "namespace")
	name := r.PathValue("name")
	switch {
	case err != nil:
		return err
	case len(q.namespaces) > 1:
		return badRequest("namespace: an object has only one")
	case len(content.IsPathSegmentName(name)) > 0:
		return badRequest("%q is not the name of an object", name)
	}
	ctx, cancel := context.WithTimeout(r.Context(), walkTimeout)
	defer cancel()
	tree, err := s.walk(ctx, caller.Grants("list"), r.PathValue("resource"), strings.Join(q.namespaces, ""), name)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "the tree could not be read in %s", walkTimeout)
	} else if err != nil {
		return err
	}
	s.outlet.send(w, r, head{code: http.StatusOK}, line(tree))
	return nil
}

func (s *Server) walk(ctx context.Context, grants *access.Grants, resource, namespace, name string) (*why.Tree, error) {
	survey, err := s.feeds.Survey(ctx)
	if err != nil {
		return nil, s.unreadable(err)
	}
	g := newWalkGuard(s.options.Scope, grants, survey)
	root, err := s.admitRoot(ctx, g, survey, resource, namespace)
	if err != nil {
		return nil, err
	}
	select {
	case s.walks <- struct{}{}:
		defer func() { <-s.walks }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !root.Namespaced {
		namespace = metav1.NamespaceAll
	}
	if err := g.prepare(ctx, namespace); err != nil {
		return nil, err
	}
	ref := why.Ref{Group: root.Resource.Group, Kind: root.Kind, Namespace: namespace, Name: name}
	tree, err := why.OnCluster(s.client, survey, why.Options{Duck: s.options.Health, MayList: g.mayList}).Walk(ctx, ref)
	switch {
	case g.err != nil:
		return nil, g.err
	case apierrors.IsNotFound(err):
		return nil, failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%s %q does not exist", root, name)
	case err != nil:
		return nil, s.unreadable(err)
	case grants != nil:
		s.redact(tree)
	}
	return tree, nil
}

// admitRoot gives a kind that the caller may not list the same answer as one that does not exist.
func (s *Server) admitRoot(ctx context.Context, g *walkGuard, survey *kinds.Survey, resource, namespace string) (none kinds.Kind, _ error) {
	hidden := failure(http.StatusForbidden, metav1.StatusReasonForbidden, "there is no kind named %s that you may list there", resource)
	found, err := survey.Resolve(resource + "/")
	if _, isGap := errors.AsType[*kinds.Gap](err); isGap {
		return none, s.unreadable(err)
	}
	if len(found) != 1 && g.grants != nil {
		return none, hidden
	} else if len(found) != 1 {
		return none, failure(http.StatusNotFound, metav1.StatusReasonNotFound, "there is no kind named %s", resource)
	}
	kind := found[0]
	switch err := g.mayList(ctx, kind.Resource.GroupResource(), namespace); {
	case errors.Is(err, errHidden):
		return none, hidden
	case g.err != nil:
		return none, g.err
	case kind.Namespaced && namespace == "":
		return none, badRequest("%s need a namespace", kind)
	case err != nil:
		return none, badRequest("%s: %v", kind, err)
	case !s.serves(ctx, kind):
		return none, failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%s is a kind of no duck that this instance serves", kind)
	}
	return kind, nil
}

// serves keeps a walk from starting at what --only leaves out.
func (s *Server) serves(ctx context.Context, kind kinds.Kind) bool {
	return slices.Contains(s.options.Ducks, s.options.Health) || slices.ContainsFunc(s.preview(ctx, s.options.Ducks...), func(summary feed.Summary) bool {
		return slices.ContainsFunc(summary.Kinds, func(k follow.KindSync) bool { return k.GroupKind() == kind.GroupKind() })
	})
}

// unreadable is the answer when the service itself cannot read an object.
func (s *Server) unreadable(err error) error {
	message := err.Error()
	if s.reviewer != nil {
		s.log.Warn("An object cannot be read", zap.Error(err))
		message = feed.Cause(err)
	}
	return failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "%s", message)
}
