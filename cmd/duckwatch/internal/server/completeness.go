package server

import (
	"errors"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A completeness goes with each list and bookmark, so that a part is not taken for the whole.
type completeness struct {
	// Complete is true if there are no Gaps.
	Complete bool  `json:"complete"`
	Gaps     []gap `json:"gaps,omitempty"`
	// Restricted is true if the caller lacks access to some of what it asked
	// for, whether or not there are objects there.
	Restricted bool `json:"restricted,omitempty"`
	// Scope is set if the instance covers only part of the cluster.
	Scope scopeInfo `json:"scope,omitzero"`
}

// A gap is a kind whose objects may be absent or old or, without a Resource, a
// reason why there may be more kinds.
type gap struct {
	Resource string                `json:"resource,omitempty"`
	State    informerfactory.Phase `json:"state,omitempty"`
	Message  string                `json:"message"`
}

type scopeInfo struct {
	Namespaces    []string `json:"namespaces,omitempty"`
	LabelSelector string   `json:"labelSelector,omitempty"`
}

func (v *view) completeness(coverage *follow.Coverage) completeness {
	c := completeness{Scope: v.scopeInfo(coverage)}
	for _, kind := range v.kinds(coverage) {
		if kind.Phase == informerfactory.Syncing || kind.Phase == informerfactory.Stale || kind.Phase == informerfactory.Failed {
			c.Gaps = append(c.Gaps, gap{Resource: kind.Kind.String(), State: kind.Phase, Message: v.explainKind(kind)})
		}
	}
	for _, problem := range coverage.Gaps {
		if g := (gap{Message: v.explainProblem(problem)}); !slices.Contains(c.Gaps, g) {
			c.Gaps = append(c.Gaps, g)
		}
	}
	c.Complete = len(c.Gaps) == 0
	c.Restricted = slices.ContainsFunc(coverage.Kinds, func(kind follow.KindSync) bool {
		return v.selects(&kind.Kind) && slices.ContainsFunc(v.wanted(kind.Kind), func(p access.Place) bool { return !v.grants.Allows(p) })
	})
	return c
}

func (v *view) scopeInfo(coverage *follow.Coverage) scopeInfo {
	var info scopeInfo
	if v.scope.Labels != nil {
		info.LabelSelector = v.scope.Labels.String()
	}
	for _, namespace := range v.scope.Namespaces {
		if v.grants == nil || slices.ContainsFunc(coverage.Kinds, func(k follow.KindSync) bool {
			return k.Namespaced && v.grants.Allows(access.Place{Resource: k.Resource, Namespace: namespace})
		}) {
			info.Namespaces = append(info.Namespaces, namespace)
		}
	}
	return info
}

// explainKind gives the error itself only to the user whose kubeconfig this is.
// It can name the service's account, the API server and other namespaces.
func (v *view) explainKind(kind follow.KindSync) string {
	switch {
	case kind.Phase == informerfactory.Syncing && (v.grants != nil || !apierrors.IsTooManyRequests(kind.Err)):
		return "it is being read for the first time"
	case kind.Err == nil:
		return ""
	case v.grants == nil:
		return kind.Err.Error()
	case kind.Phase == informerfactory.Missing:
		return "the API server no longer serves it"
	case apierrors.IsForbidden(kind.Err):
		return "the service may not list and watch it"
	}
	return "the service cannot read it at present; see its log"
}

func (v *view) explainProblem(err error) string {
	if v.grants == nil || isPolicy(err) || errors.Is(err, feed.ErrSyncing) {
		return err.Error()
	}
	return "the service could not look for kinds everywhere; see its log"
}

// isPolicy reports whether a problem is one that waiting will not mend.
func isPolicy(err error) bool { return errors.Is(err, feed.ErrSecrets) }

// String gives the gap on one line.
func (g gap) String() string {
	if g.Resource == "" {
		return g.Message
	}
	return g.Resource + " (" + string(g.State) + "): " + g.Message
}

// unavailable is the answer when nothing that was asked for could be read. c has a gap.
func unavailable(c completeness) error {
	err := failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "no kind could be read: %s", c.Gaps[0])
	err.status.Details = &metav1.StatusDetails{}
	for _, g := range c.Gaps {
		err.status.Details.Causes = append(err.status.Details.Causes, metav1.StatusCause{Message: g.String()})
	}
	return err
}
