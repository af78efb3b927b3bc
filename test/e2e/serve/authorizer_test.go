//go:build e2e

package serve

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// unlucky is the user, if any, about whom the authorizer fails to answer.
var unlucky atomic.Pointer[string]

// startAuthorizer starts a webhook that has no opinion, and returns the flags that put it after RBAC.
func startAuthorizer() (flags []string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "duckwatch-authorizer-")
	if err != nil {
		return nil, nil, err
	}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SubjectAccessReview
		if user := unlucky.Load(); json.NewDecoder(r.Body).Decode(&review) != nil || (user != nil && *user == review.Spec.User) {
			w.WriteHeader(http.StatusTeapot) // a code that the API server does not retry
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server would report it
	}))
	file := filepath.Join(dir, "kubeconfig")
	flags = []string{
		"--authorization-mode=Webhook", "--authorization-webhook-config-file=" + file,
		"--authorization-webhook-version=v1", "--authorization-webhook-cache-unauthorized-ttl=1ms",
	}
	return flags, func() {
		webhook.Close()
		_ = os.RemoveAll(dir) // it is temporary
	}, serving.WriteKubeconfig(file, "authorizer", &rest.Config{Host: webhook.URL})
}
