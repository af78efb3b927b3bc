package access

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type creator[T any] func(*T) error

func (f creator[T]) Create(_ context.Context, review *T, _ metav1.CreateOptions) (*T, error) {
	return review, f(review)
}

// A fakeServer knows one token, and allows its user the namespaces in allowed.
type fakeServer struct {
	token   authenticationv1.TokenReviewStatus
	allowed map[string]bool
	// covers, if set, says which resources it is allowed there.
	covers func(group, resource string) bool
	err    error
	// evaluationError and denied go in each answer about access.
	evaluationError string
	denied          bool
	asked           atomic.Int32
	last            atomic.Pointer[authorizationv1.SubjectAccessReviewSpec]
}

const ttl = 10 * time.Second

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func newFakeServer(namespace string) *fakeServer {
	return &fakeServer{allowed: map[string]bool{namespace: true}, token: authenticationv1.TokenReviewStatus{
		Authenticated: true,
		User:          authenticationv1.UserInfo{Username: "u", UID: "1", Groups: []string{"g"}, Extra: map[string]authenticationv1.ExtraValue{"scope": {"s"}}},
	}}
}

func (s *fakeServer) reviewer(audiences ...string) *Reviewer {
	return NewReviewer(creator[authenticationv1.TokenReview](func(r *authenticationv1.TokenReview) error {
		if r.Spec.Token == "good" {
			r.Status = s.token
		}
		return s.err
	}), creator[authorizationv1.SubjectAccessReview](func(r *authorizationv1.SubjectAccessReview) error {
		s.asked.Add(1)
		s.last.Store(&r.Spec)
		at := r.Spec.ResourceAttributes
		r.Status.Allowed = (s.allowed[""] || s.allowed[at.Namespace]) && (s.covers == nil || s.covers(at.Group, at.Resource))
		r.Status.EvaluationError, r.Status.Denied = s.evaluationError, s.denied
		return s.err
	}), audiences, ttl)
}

func decide(t *testing.T, r *Reviewer, namespaces ...string) *Grants {
	t.Helper()
	caller, err := r.Authenticate(t.Context(), "good")
	if err != nil {
		t.Fatal(err)
	}
	grants := caller.Grants("watch")
	for _, namespace := range namespaces {
		if err := grants.Decide(t.Context(), []Place{{widgets, namespace}}); err != nil {
			t.Fatal(err)
		}
	}
	return grants
}

func TestAuthenticate(t *testing.T) {
	for name, test := range map[string]struct {
		token          string
		wanted, actual []string
		err, want      error
	}{
		"good token":             {token: "good"},
		"no token":               {want: ErrUnauthenticated},
		"bad token":              {token: "bad", want: ErrUnauthenticated},
		"right audience":         {token: "good", wanted: []string{"a", "b"}, actual: []string{"b"}},
		"audience not confirmed": {token: "good", wanted: []string{"a"}, want: ErrUnauthenticated},
		"server fails":           {token: "good", err: errors.New("down"), want: ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeServer("")
			s.token.Audiences, s.err = test.actual, test.err
			caller, err := s.reviewer(test.wanted...).Authenticate(t.Context(), test.token)
			if !errors.Is(err, test.want) || (caller == nil) != (test.want != nil) {
				t.Errorf("got %v and %v, want the error %v", caller, err, test.want)
			}
		})
	}
}

func TestReviewNamesTheWholeIdentity(t *testing.T) {
	s := newFakeServer("a")
	grants := decide(t, s.reviewer(), "b", "a")
	want := &authorizationv1.SubjectAccessReviewSpec{
		User: "u", UID: "1", Groups: []string{"g"}, Extra: map[string]authorizationv1.ExtraValue{"scope": {"s"}},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "a", Verb: "watch", Group: "example.com", Version: "v1", Resource: "widgets"},
	}
	if diff := cmp.Diff(want, s.last.Load()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for namespace, want := range map[string]bool{"a": true, "b": false, "": false, "never-asked": false} {
		if got := grants.Allows(Place{widgets, namespace}); got != want {
			t.Errorf("Allows in %q = %t", namespace, got)
		}
	}
}

func TestAccessToTheWholeClusterTakesOneReview(t *testing.T) {
	s := newFakeServer("")
	r := s.reviewer()
	decide(t, r, "a", "b")
	if grants := decide(t, r, "c"); !grants.Allows(Place{widgets, "d"}) || s.asked.Load() != 1 {
		t.Errorf("made %d reviews, want 1 that answers for all", s.asked.Load())
	}
}

func TestRecheck(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fakeServer, *Grants)
		want   error
		round  int
	}{
		"nothing changes": {func(*fakeServer, *Grants) {}, nil, 2 * refusalRounds},
		"revoked":         {func(s *fakeServer, _ *Grants) { clear(s.allowed) }, ErrRevoked, 1},
		"granted":         {func(s *fakeServer, _ *Grants) { s.allowed["b"] = true }, ErrChanged, refusalRounds},
		"granted where objects are new": {func(s *fakeServer, g *Grants) {
			g.Doubt([]Place{{widgets, "b"}})
			s.allowed["b"] = true
		}, ErrChanged, 1},
		"token expires":    {func(s *fakeServer, _ *Grants) { s.token.Authenticated = false }, ErrUnauthenticated, 1},
		"server fails":     {func(s *fakeServer, _ *Grants) { s.err = errors.New("down") }, ErrUnavailable, 1},
		"authorizer fails": {func(s *fakeServer, _ *Grants) { s.allowed, s.evaluationError = nil, "down" }, ErrUnavailable, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer("a")
				grants := decide(t, s.reviewer(), "a", "b")
				test.change(s, grants)
				var err error
				round := 0
				for ; err == nil && round < 2*refusalRounds; round++ {
					time.Sleep(3 * ttl)
					err = grants.Recheck(t.Context())
				}
				if !errors.Is(err, test.want) || round != test.round {
					t.Errorf("got %v in round %d, want %v in round %d", err, round, test.want, test.round)
				}
			})
		})
	}
}

func TestFailureIsNeitherAYesNorRemembered(t *testing.T) {
	s := newFakeServer("")
	grants, places := decide(t, s.reviewer()), []Place{{widgets, "a"}}
	s.err = errors.New("down")
	if err := grants.Decide(t.Context(), places); !errors.Is(err, ErrUnavailable) || grants.Allows(places[0]) {
		t.Errorf("got %v, and allowed: %t", err, grants.Allows(places[0]))
	}
	s.err = nil
	if err := grants.Decide(t.Context(), places); err != nil || !grants.Allows(places[0]) {
		t.Errorf("got %v, and allowed: %t", err, grants.Allows(places[0]))
	}
}

func TestEvaluationErrorIsNoRefusal(t *testing.T) {
	for name, test := range map[string]struct {
		allowed, denied bool
		want            error
	}{
		"no opinion":               {want: ErrUnavailable},
		"denied for the failure":   {denied: true, want: ErrUnavailable},
		"another authorizer's yes": {allowed: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeServer("")
			s.allowed[""], s.denied, s.evaluationError = test.allowed, test.denied, "the webhook is down"
			grants, place := decide(t, s.reviewer()), Place{Resource: widgets}
			if err := grants.Decide(t.Context(), []Place{place}); !errors.Is(err, test.want) || grants.Allows(place) != test.allowed {
				t.Errorf("got %v, and allowed: %t", err, grants.Allows(place))
			}
		})
	}
}
