// Package access asks the API server who a caller is and what it may read, with
// TokenReview and SubjectAccessReview. A question that gets no answer is never
// taken for a yes. Where access is not delegated, only the [Owner] is let in.
//
// It calls the two APIs itself. The authenticator in k8s.io/apiserver gives the
// same error for a bad token as for a server that is down, and its authorizer
// would link CEL and gRPC into every command.
package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
)

// The ways in which a check fails.
var (
	ErrUnauthenticated = errors.New("a valid bearer token is required")
	ErrUnavailable     = errors.New("access could not be checked")
	ErrRevoked         = errors.New("access was revoked")
	ErrTooMany         = fmt.Errorf("it would take over %d reviews to find out what you may read", MaxReviews)
	// ErrLapsed is the ErrUnauthenticated of a token that was accepted earlier.
	ErrLapsed = fmt.Errorf("the token has expired or was withdrawn; %w", ErrUnauthenticated)
	// ErrChanged means that a stream has to start again to show all that it should.
	ErrChanged = errors.New("what the caller may see has changed")
)

const (
	reviewTimeout = 10 * time.Second
	// parallelLogins bounds the reviews that callers who are not known yet can cause.
	parallelLogins = 32
	cachedTokens   = 4096
	cachedAnswers  = 65536
)

// Creator is the part of a typed client that makes a review.
type Creator[T any] interface {
	Create(context.Context, *T, metav1.CreateOptions) (*T, error)
}

// A Reviewer checks callers. It is safe for concurrent use.
type Reviewer struct {
	tokens    Creator[authenticationv1.TokenReview]
	subjects  Creator[authorizationv1.SubjectAccessReview]
	audiences []string

	logins  chan struct{}
	users   *memo[authenticationv1.TokenReviewStatus]
	answers *memo[bool]
}

// NewReviewer returns a Reviewer that remembers answers for ttl. With audiences,
// a token must be meant for one of them; without, for the API server.
func NewReviewer(tokens Creator[authenticationv1.TokenReview], subjects Creator[authorizationv1.SubjectAccessReview], audiences []string, ttl time.Duration) *Reviewer {
	return &Reviewer{
		tokens: tokens, subjects: subjects, audiences: audiences, logins: make(chan struct{}, parallelLogins),
		users:   &memo[authenticationv1.TokenReviewStatus]{ttl: ttl, known: cache.NewLRUExpireCache(cachedTokens)},
		answers: &memo[bool]{ttl: ttl, known: cache.NewLRUExpireCache(cachedAnswers)},
	}
}

// A Caller is the authenticated user of one request. The nil Caller may do everything.
type Caller struct {
	reviewer *Reviewer
	token    string
	user     authenticationv1.UserInfo
	reviews  int // that the request has needed, whether or not the answer was remembered
}

// Name returns the user's name.
func (c *Caller) Name() string {
	if c == nil {
		return ""
	}
	return c.user.Username
}

// Home returns the namespace of a ServiceAccount, and "" for any other user.
func (c *Caller) Home() string {
	account, ok := strings.CutPrefix(c.Name(), "system:serviceaccount:")
	if !ok {
		return ""
	}
	namespace, _, _ := strings.Cut(account, ":")
	return namespace
}

// reauthenticate reviews the token again, since it may have lapsed or its groups have changed.
func (c *Caller) reauthenticate(ctx context.Context) error {
	// A caller that is known already does not queue behind those who are not.
	now, err := c.reviewer.authenticate(ctx, c.token, nil)
	if errors.Is(err, ErrUnauthenticated) {
		return ErrLapsed
	} else if err != nil {
		return err
	}
	c.user = now.user
	return nil
}

// Authenticate returns the owner of a bearer token.
func (r *Reviewer) Authenticate(ctx context.Context, token string) (*Caller, error) {
	return r.authenticate(ctx, token, r.logins)
}

// authenticate takes one of slots, unless that is nil, while it asks the server.
func (r *Reviewer) authenticate(ctx context.Context, token string, slots chan struct{}) (*Caller, error) {
	if token == "" {
		return nil, ErrUnauthenticated
	}
	status, err := r.users.get(ctx, []byte(token), func(ctx context.Context) (none authenticationv1.TokenReviewStatus, _ error) {
		if slots != nil {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: r.audiences}}
		review, err := r.tokens.Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return none, err
		}
		return review.Status, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%w: review a token: %w", ErrUnavailable, err)
	}
	// An authenticator that knows nothing of audiences accepts a token without naming one.
	meantForUs := len(r.audiences) == 0 || slices.ContainsFunc(status.Audiences, func(a string) bool { return slices.Contains(r.audiences, a) })
	if !status.Authenticated || !meantForUs {
		return nil, ErrUnauthenticated
	}
	return &Caller{reviewer: r, token: token, user: status.User, reviews: 1}, nil
}

// MayGet reports whether the caller may get a path that is no resource, such as /metrics.
func (c *Caller) MayGet(ctx context.Context, path string) (bool, error) {
	if c == nil {
		return true, nil
	}
	c.reviews++
	return c.may(ctx, authorizationv1.SubjectAccessReviewSpec{NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: path}})
}

func (c *Caller) may(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	spec.User, spec.UID, spec.Groups = c.user.Username, c.user.UID, c.user.Groups
	spec.Extra = map[string]authorizationv1.ExtraValue{}
	for name, values := range c.user.Extra {
		spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	question, _ := json.Marshal(spec) // strings cannot fail
	allowed, err := c.reviewer.answers.get(ctx, question, func(ctx context.Context) (bool, error) {
		review, err := c.reviewer.subjects.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return false, err
		}
		// An authorizer that failed might have said yes. A yes from another stands.
		if status := review.Status; !status.Allowed && status.EvaluationError != "" {
			return false, errors.New(status.EvaluationError)
		}
		return review.Status.Allowed && !review.Status.Denied, nil
	})
	if err != nil {
		return false, fmt.Errorf("%w: review access: %w", ErrUnavailable, err)
	}
	return allowed, nil
}

// A memo remembers answers, but not failures, and asks each question once at a time.
type memo[T any] struct {
	ttl    time.Duration
	known  *cache.LRUExpireCache
	asking singleflight.Group
}

func (m *memo[T]) get(ctx context.Context, question []byte, ask func(context.Context) (T, error)) (none T, _ error) {
	key := sha256.Sum256(question)
	if answer, ok := m.known.Get(key); ok {
		return answer.(T), nil
	}
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	pending := m.asking.DoChan(string(key[:]), func() (any, error) {
		// Others may be waiting for this answer, so the first caller cannot cancel it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		answer, err := ask(ctx)
		if err == nil {
			m.known.Add(key, answer, m.ttl)
		}
		return answer, err
	})
	select {
	case result := <-pending:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
