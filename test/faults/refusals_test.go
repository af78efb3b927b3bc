package faults

import (
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var refusals = map[string]struct {
	verbs faultproxy.Verb
	code  int
	is    func(error) bool
}{
	"403":             {faultproxy.Any, 403, apierrors.IsForbidden},
	"403 for a watch": {faultproxy.AnyWatch, 403, apierrors.IsForbidden},
	"405 for a watch": {faultproxy.AnyWatch, 405, apierrors.IsMethodNotSupported},
	"500":             {faultproxy.Any, 500, apierrors.IsInternalError},
}

func TestRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	for name, tc := range refusals {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				rule := r.breakWith(tc.verbs, faultproxy.Status(tc.code))
				if _, err := r.try(r.GVR()); !tc.is(err) || !strings.Contains(err.Error(), r.GVR().Group) {
					r.Fatalf("%v, want the server's error and the resource", err)
				}
				rule.Remove()
				r.converges(r.open())
			})
		})
	}
}

func TestRefusedLaterAndRestored(t *testing.T) {
	t.Parallel()
	for name, tc := range refusals {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				v := r.open()
				rule := r.breakWith(tc.verbs, faultproxy.Status(tc.code))
				if err := r.reports(v, informerfactory.ErrStale); !tc.is(err) {
					r.Errorf("%v, want the server's error", err)
				}
				r.churn()
				if err := v.get("default", "goes"); err != nil {
					r.Errorf("the cache was not kept: %v", err)
				}
				if err := v.get("default", "comes"); !apierrors.IsNotFound(err) || !errors.Is(err, informerfactory.ErrStale) {
					r.Errorf("%v, want NotFound and ErrStale", err)
				}
				r.met(rule, 3)
				rule.Remove()
				r.converges(v)
				if n := r.logs.FilterMessageSnippet("out of date").Len(); n != 1 {
					r.Errorf("the failure was logged %d times", n)
				}
			})
		})
	}
}

func TestConnectionRefused(t *testing.T) {
	everyWay(t, func(r *rig) {
		resume := func() { r.eventually(r.proxy.Resume) }
		r.seed()
		r.proxy.Refuse()
		if _, err := r.try(r.GVR()); !utilnet.IsConnectionRefused(err) {
			r.Fatalf("at the start: %v", err)
		}
		resume()
		v := r.open()
		r.proxy.Refuse()
		_ = r.reports(v, informerfactory.ErrStale)
		r.churn()
		resume()
		r.converges(v)
	})
}

func TestTooManyRequests(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		// One more than client-go retries by itself.
		r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Times: 12, Fault: faultproxy.TooManyRequests(1)})
		v := r.open()
		requests := r.proxy.RequestsFor(faultproxy.AnyWatch, r.GVR())
		for i := 1; i < len(requests); i++ {
			if gap := requests[i].Time.Sub(requests[i-1].Time); gap < time.Second {
				r.Errorf("request %d came %s after a Retry-After of 1s", i, gap)
			}
		}
		if len(requests) != 13 || r.count(faultproxy.List) != 0 {
			r.Errorf("want 13 streaming lists: %v", requests)
		}
		// A dynamic client hides the cause, so that each run of its retries costs a probe.
		if _, isDirect := r.client.(*watchproxy.Client); len(r.proxy.Requests()) > 15 || (isDirect && len(r.proxy.Requests()) > 13) {
			r.Errorf("a busy server was asked for more: %v", r.proxy.Requests())
		}
		rule := r.breakWith(faultproxy.Any, faultproxy.TooManyRequests(1))
		r.churn()
		r.met(rule, 2)
		rule.Remove()
		r.converges(v)
	})
}

func TestOneKindFailsWhileAnotherWorks(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]faultproxy.Fault{"500": faultproxy.Status(500), "no answer": faultproxy.Hang()} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				other := fixture.Install(r.T, server.Config())
				rule := r.proxy.Add(faultproxy.Rule{Resource: other.GVR(), Fault: fault})
				go func() { _, _ = r.try(other.GVR()) }() // ends when the factory stops
				r.met(rule, 1)
				v := r.open()
				r.churn()
				r.converges(v)
			})
		})
	}
}
