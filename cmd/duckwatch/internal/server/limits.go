package server

import (
	"net/http"
	"net/url"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
)

const (
	maxURLBytes = 8 << 10
	// The requests for /metrics that may be under way, in all and for one user.
	maxScrapes, maxScrapesPerUser = 16, 4
)

// checkRequest refuses what no route takes, and what a page from another site
// could make the user's browser send.
func checkRequest(r *http.Request, delegated bool) error {
	forbid := func(message string) error {
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "%s", message)
	}
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	// Without tokens, a foreign name that resolves to loopback would be enough to read everything.
	case !delegated && !isLoopback((&url.URL{Host: r.Host}).Hostname()):
		return forbid("the Host header must be localhost or a loopback address")
	case !isOwnOrigin(r):
		return forbid("requests from another origin are not accepted")
	// An image or a form sends no Origin, and could still start informers. A link to the page is fine.
	case (site == "cross-site" || site == "same-site") && r.URL.Path != "/":
		return forbid("requests from another site are not accepted")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the service is read-only: use GET")
	case len(r.RequestURI) > maxURLBytes:
		return failure(http.StatusRequestURITooLong, metav1.StatusReasonBadRequest, "the URL is longer than %d bytes", maxURLBytes)
	case r.ContentLength != 0:
		return failure(http.StatusRequestEntityTooLarge, metav1.StatusReasonRequestEntityTooLarge, "a request must have no body")
	}
	return nil
}

func isOwnOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host)
}

// A clientLimit counts the requests under way.
type clientLimit struct {
	max, maxPerUser int

	mu     sync.Mutex
	total  int
	byUser map[string]int
}

func newClientLimit(inAll, perUser int) *clientLimit {
	return &clientLimit{max: inAll, maxPerUser: perUser, byUser: map[string]int{}}
}

// serve holds a place for the caller while next answers it.
func (l *clientLimit) serve(w http.ResponseWriter, r *http.Request, caller *access.Caller, next callerHandler) error {
	leave, err := l.enter(caller.Name())
	if err != nil {
		return err
	}
	defer leave()
	return next(w, r, caller)
}

// enter takes a place for a user, which is "" if users are not told apart.
func (l *clientLimit) enter(user string) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case user != "" && l.byUser[user] >= l.maxPerUser:
		return nil, failure(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "one user may have %d requests open at once", l.maxPerUser)
	case l.total >= l.max:
		return nil, failure(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "the server has as many clients as it takes")
	}
	l.total++
	l.byUser[user]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.total--
		if l.byUser[user]--; l.byUser[user] == 0 {
			delete(l.byUser, user)
		}
	}, nil
}
