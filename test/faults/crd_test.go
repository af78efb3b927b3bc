package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func isNotServed(err error) bool {
	return apierrors.IsNotFound(err) && errors.Is(err, informerfactory.ErrNotServed)
}

func (r *rig) isGone(v *view) {
	r.Helper()
	_ = r.reports(v, informerfactory.ErrNotServed)
	r.eventually(func() error { return v.holds(map[string]string{}) })
	if _, err := v.list(); !isNotServed(err) || !isNotServed(v.get("default", "stays")) {
		r.Errorf("List: %v; Get: %v; want both NotFound and ErrNotServed", err, v.get("default", "stays"))
	}
}

func TestCRDInstalledLate(t *testing.T) {
	everyWay(t, func(r *rig) {
		if _, err := r.try(r.GVR()); !isNotServed(err) {
			r.Fatalf("before the CRD: %v", err)
		}
		r.seed()
		r.converges(r.open())
	})
}

func TestCRDDeletedAndCreatedAgain(t *testing.T) {
	t.Parallel()
	for name, scope := range map[string]fixture.Option{"alike": fixture.Namespaced(), "with another scope": fixture.ClusterScoped()} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				v := r.open()
				r.Uninstall(r.T)
				r.isGone(v)
				r.Install(r.T, scope)
				r.put("stays", "new")
				r.converges(v)
				r.put("comes", malformed)
				r.converges(v)
			})
		})
	}
}

func TestCRDCreatedAgainUnseen(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		rule := r.breakWith(faultproxy.Any, faultproxy.Status(503))
		r.Uninstall(r.T)
		r.Install(r.T)
		r.put("stays", "new")
		rule.Remove()
		r.converges(v)
	})
}

func TestAWithdrawnVersionDeletesNothing(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.Install(r.T, fixture.AlsoServing("v2"))
		r.put("stays", "a")
		v := r.open()
		r.SetServed(r.T, false)
		r.proxy.ResetRequests()
		r.eventually(func() error {
			if n, err := v.list(); n != 1 || err != nil || v.get("default", "stays") != nil || v.mirrors[0].deleted() > 0 {
				r.Fatalf("listed %d objects and %v, after %d deletes", n, err, v.mirrors[0].deleted())
			}
			refused := slices.DeleteFunc(r.proxy.Requests(), func(q faultproxy.Request) bool { return q.Code != 404 })
			if err := v.err(); len(refused) < 3 || !strings.Contains(fmt.Sprint(err), "/v2") {
				return fmt.Errorf("after %d refusals: %w", len(refused), err)
			}
			return nil
		})
		if err := v.err(); !errors.Is(err, informerfactory.ErrStale) || errors.Is(err, informerfactory.ErrNotServed) || apierrors.IsNotFound(err) {
			r.Errorf("%v, want a stale cache and no absence", err)
		}
		r.SetServed(r.T, true)
		r.put("comes", "a")
		r.converges(v)
	})
}

func TestAVersionThatWasNeverServedIsNoAbsence(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		r.Install(r.T, fixture.AlsoServing("v2"))
		r.put("stays", "a")
		r.SetServed(r.T, false)
		r.eventually(func() error { // discovery trails the CRD
			_, err := informerfactory.Acquire[addressable](r.Context(), f, r.GVR(), informerfactory.Scope{})
			if err == nil || apierrors.IsNotFound(err) {
				r.Fatalf("Acquire: %v", err)
			} else if !strings.Contains(err.Error(), "/v2") {
				return err
			}
			return nil
		})
		lease, err := informerfactory.Acquire[addressable](r.Context(), f, r.GVR(), informerfactory.Scope{}, informerfactory.AllowMissing())
		if err != nil {
			r.Fatal(err)
		}
		if _, err := lease.Get(r.Context(), "default", "stays"); err == nil || apierrors.IsNotFound(err) {
			r.Errorf("Get of an object that exists in another version: %v", err)
		}
	})
}

// The objects outlive this fault, so the server sends no deletes for them.
func TestVersionNotServedForAMinute(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		r.SetServed(r.T, false)
		r.isGone(v)

		var refused []faultproxy.Request
		fixture.Within(r.T, 2*fixture.Timeout, func() error {
			refused = slices.DeleteFunc(r.proxy.Requests(), func(q faultproxy.Request) bool { return q.Code != 404 })
			if len(refused) <= 10 {
				return fmt.Errorf("%d requests so far", len(refused))
			}
			return nil
		})
		if span := refused[10].Time.Sub(refused[0].Time); span < time.Minute {
			r.Errorf("11 requests in %s: %v", span, refused)
		}
		if logs := r.logs.FilterMessageSnippet("not served").All(); len(logs) != 1 || r.logs.Len() != 2 {
			r.Errorf("want one line for the malformed object and one for the resource: %v", r.logs.All())
		}

		// The backoff is at its longest, and has just begun.
		r.SetServed(r.T, true)
		r.convergesWithin(v, 15*time.Second)
		r.churn()
		r.converges(v)
	})
}
