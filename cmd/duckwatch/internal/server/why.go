package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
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

// A walk may list a whole namespace from the API server, so only a few run at once.
const (
	parallelWalks = 4
	walkTimeout   = 25 * time.Second
)

// walks has requests take turns, and lets those that have waited together share what is read.
type walks struct {
	turns chan struct{}

	mu      sync.Mutex
	present int // requests that wait or walk
	walker  *why.Walker
	begun   time.Time
}

// enter waits for a turn, and returns a Walker that has read nothing before the call. leave must be called in any case.
func (w *walks) enter(ctx context.Context, newWalker func() *why.Walker) (_ *why.Walker, leave func(), _ error) {
	arrived := time.Now()
	w.count(+1)
	select {
	case w.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, func() { w.count(-1) }, ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.walker == nil || !w.begun.After(arrived) {
		w.walker, w.begun = newWalker(), time.Now()
	}
	return w.walker, func() { <-w.turns; w.count(-1) }, nil
}

func (w *walks) count(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.present += change; w.present == 0 {
		w.walker = nil // with all that it has read
	}
}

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
	tree, err := s.walk(r.Context(), caller.Grants("list"), r.PathValue("resource"), strings.Join(q.namespaces, ""), name)
	if err != nil {
		return err
	}
	s.outlet.send(w, r, head{code: http.StatusOK}, line(tree))
	return nil
}

func (s *Server) walk(ctx context.Context, grants *access.Grants, resource, namespace, name string) (*why.Tree, error) {
	admission, cancel := context.WithTimeout(ctx, walkTimeout)
	defer cancel()
	survey, err := s.feeds.Survey(admission)
	if err != nil {
		return nil, s.unreadable(err)
	}
	g := newWalkGuard(s.options.Scope, grants, survey)
	root, err := s.admitRoot(admission, g, survey, resource, namespace)
	if err != nil {
		return nil, err
	}
	walker, leave, err := s.walks.enter(ctx, func() *why.Walker {
		return why.OnCluster(s.client, survey, why.Options{Duck: s.options.Health, MayList: g.mayRead})
	})
	defer leave()
	if err != nil {
		return nil, err
	}
	// The time in the queue does not count: the number of clients bounds that.
	ctx, cancel = context.WithTimeout(ctx, walkTimeout)
	defer cancel()
	tree, err := walker.For(g.maySee).Walk(ctx, why.Ref{Group: root.Resource.Group, Kind: root.Kind, Namespace: namespace, Name: name})
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, failure(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "the tree could not be read in %s", walkTimeout)
	case g.err != nil:
		return nil, g.err
	case apierrors.IsNotFound(err):
		return nil, failure(http.StatusNotFound, metav1.StatusReasonNotFound, "%s %q does not exist", root, name).because("Absent", "")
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
	if err = g.maySee(ctx, kind.Resource.GroupResource(), namespace); err == nil {
		err = g.mayRead(ctx, kind.Resource.GroupResource(), namespace)
	}
	switch {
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
