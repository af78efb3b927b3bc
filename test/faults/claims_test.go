package faults

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// staysStale checks what is claimed while a fault lasts, on what seed made.
func (r *rig) staysStale(v *view, rule *faultproxy.ActiveRule, hits int) {
	r.Helper()
	_ = r.reports(v, informerfactory.ErrStale)
	r.churn()
	r.eventually(func() error {
		if err := v.err(); !errors.Is(err, informerfactory.ErrStale) || errors.Is(err, informerfactory.ErrNotServed) {
			r.Fatalf("while the fault lasts the error is %v", err)
		}
		if kept, absent := v.get("default", "stays"), v.get("default", "comes"); kept != nil || !errors.Is(absent, informerfactory.ErrStale) {
			r.Fatalf("a cached object gives %v, and one that was missed %v", kept, absent)
		}
		if rule.Hits() < hits {
			return fmt.Errorf("the fault was met %d times, want %d", rule.Hits(), hits)
		}
		return nil
	})
	if n := v.mirrors[0].deleted(); n != 0 {
		r.Errorf("the fault caused %d deletes", n)
	}
}

func TestA404ThatIsNotTheServersDeletesNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault      faultproxy.Fault
		everywhere bool
	}{
		"a gateway without any route":    {faultproxy.NoRoute(), true},
		"a gateway without this route":   {faultproxy.NoRoute(), false},
		"a Status that discovery denies": {faultproxy.Status(404), false},
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				v := r.open()
				rule := faultproxy.Rule{Resource: r.GVR(), Fault: tc.fault}
				if tc.everywhere {
					rule = faultproxy.Rule{Fault: tc.fault}
				}
				active := r.proxy.Add(rule)
				r.proxy.CutConnections()
				r.staysStale(v, active, 3)
				if err := v.err(); apierrors.IsNotFound(err) {
					r.Errorf("%v passes for an absence", err)
				}
				active.Remove()
				r.converges(v)
				if n := r.count(faultproxy.AnyList); n != 1 {
					r.Errorf("listed %d times", n)
				}
			})
		})
	}
}

func TestWatchesThatNeverDeliverAreReported(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]faultproxy.Fault{
		"closed at once":         faultproxy.EndAfter(0),
		"cut in the first event": faultproxy.CutAfter(40),
		"ended in it":            faultproxy.EndAfter(40),
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.seed()
				v := r.open()
				r.proxy.SilenceStreams()
				r.put("changes", "missed")
				rule := r.breakWith(faultproxy.AnyWatch, fault)
				r.staysStale(v, rule, 4)
				var watches []faultproxy.Request
				r.eventually(func() error { // a streamed check meets the fault too
					if watches = r.proxy.RequestsFor(faultproxy.Watch, r.GVR()); len(watches) < 4 {
						return fmt.Errorf("only these watches so far: %v", watches)
					}
					return nil
				})
				if span := watches[3].Time.Sub(watches[0].Time); span < 7*time.Second {
					r.Errorf("four watches in %s: %v", span, watches)
				}
				rule.Remove()
				r.converges(v)
			})
		})
	}
}

func TestTheFirst429IsReported(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		rule := r.breakWith(faultproxy.Any, faultproxy.TooManyRequests(600))
		if err := r.reports(v, informerfactory.ErrStale); !apierrors.IsTooManyRequests(err) || rule.Hits() != 1 {
			r.Errorf("after %d refusals: %v", rule.Hits(), err)
		}
	})
}

func TestABlackHoleIsReported(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.silence = 3 * time.Second
		r.seed()
		v := r.open()
		rule := r.proxy.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
		r.proxy.SilenceStreams()
		r.staysStale(v, rule, 2)
		rule.Remove()
		r.converges(v)
	})
}

func TestVersionsThatGoBackwards(t *testing.T) {
	t.Parallel()
	for name, cuts := range map[string]bool{"with the watch cut": true, "between two watches": false} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				r.silence = 6 * time.Second
				r.seed()
				var offset atomic.Int64
				offset.Store(era)
				r.proxy.Add(faultproxy.Rule{Fault: faultproxy.ShiftVersions(&offset)})
				r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()}) // whose watches are long
				v := r.open()
				if offset.Store(0); cuts {
					r.proxy.CutConnections()
				}
				r.eventually(func() error {
					if r.logs.Filter(mentions("went backwards")).Len() == 0 {
						return fmt.Errorf("it was not noticed: %v", r.proxy.Requests())
					}
					return nil
				})
				r.churn()
				r.converges(v)
			})
		})
	}
}

// A server that is starting answers 403 until it has loaded its roles.
func TestACheckThatIsRefusedIsNoEvidence(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		var offset atomic.Int64
		offset.Store(era)
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.ShiftVersions(&offset)})
		v := r.open()
		offset.Store(0)
		rule := r.breakWith(faultproxy.AnyList, faultproxy.Status(403))
		r.staysStale(v, rule, 3)
		rule.Remove()
		r.converges(v)
		if r.logs.Filter(mentions("went backwards")).Len() == 0 {
			r.Errorf("the restore was not noticed: %v", r.proxy.Requests())
		}
	})
}

func TestA404DeletesNothingWhileDiscoveryIsForbidden(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		refusal := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Discovery, Fault: faultproxy.Status(403)})
		r.breakWith(faultproxy.Any, faultproxy.Status(404))
		r.staysStale(v, refusal, 3)
		r.proxy.Clear()
		r.converges(v)
	})
}

func TestTheRightToWatchIsEnoughToResume(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Fault: faultproxy.Status(403)})
		v := r.open()
		r.proxy.SilenceStreams()
		r.churn()
		r.proxy.CutConnections()
		if r.converges(v); r.count(faultproxy.AnyList) != 1 {
			r.Errorf("it listed again: %v", r.proxy.Requests())
		}
	})
}

func TestAWatchCacheThatLagsIsNotSynced(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"streaming", "paged"} {
		t.Run(mode, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				if r.seed(); mode == "paged" {
					r.usePagedLists(2)
				}
				v := r.open()
				rule := r.breakWith(faultproxy.Any, faultproxy.Lag())
				r.staysStale(v, rule, 4)
				rule.Remove()
				r.converges(v)
			})
		})
	}
}

// The limit lets two requests through, and the next after an hour.
func TestResumingWaitsForNoRateLimit(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ isDirect, isPaged bool }{"direct": {true, false}, "direct, paged": {true, true}, "dynamic": {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, server.Config(), "dynamic", faultproxy.Options{HTTP2: true})
			config := r.proxy.Config()
			config.QPS, config.Burst = 1.0/3600, 2
			r.client = dynamic.NewForConfigOrDie(config)
			if tc.isDirect {
				r.client, _ = watchproxy.NewClient(config) // the line above has tried config
			}
			if r.seed(); tc.isPaged {
				r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()})
			}
			f := informerfactory.New(r.client, informerfactory.Options{})
			defer f.Close()
			// One informer has objects, and the other has none.
			lease := r.acquire(f, informerfactory.Scope{Namespaces: []string{"default", "empty"}}, func(event) {})
			for n := range 2 {
				r.proxy.SilenceStreams()
				r.put("changes", fmt.Sprint("h", n))
				r.proxy.CutConnections()
				r.awaitHost(lease, "changes", fmt.Sprint("h", n))
				r.eventually(lease.Err)
			}
		})
	}
}

// A withoutStreaming is a real client that opts out of streaming lists, as a wrapper may.
type withoutStreaming struct{ dynamic.Interface }

func (withoutStreaming) IsWatchListSemanticsUnSupported() bool { return true }

func TestAClientWithoutStreamingListsIsNoFake(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.client = withoutStreaming{r.client}
		r.seed()
		v := r.open()
		rule := r.breakWith(faultproxy.Any, faultproxy.NoRoute())
		r.staysStale(v, rule, 2)
		rule.Remove()
		if r.converges(v); r.count(faultproxy.List) != 1 || r.count(faultproxy.StreamingList) > 0 {
			r.Errorf("want one plain list: %v", r.proxy.Requests())
		}
	})
}

// The watch of a CRD that has just been replaced does this.
func TestABookmarkThatPassesOverAnObject(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.Install(r.T)
		rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Fault: faultproxy.Rewrite(func(line []byte) []byte {
			return bytes.Replace(line, []byte(`"ADDED"`), []byte(`"BOOKMARK"`), 1)
		})})
		v := r.open()
		version := r.Put(r.T, widget("hidden", "a")).GetResourceVersion()
		r.eventually(func() error {
			order, err := resourceversion.CompareResourceVersion(v.informer.LastSyncResourceVersion(), version)
			if n, _ := v.list(); order < 0 || n > 0 {
				return fmt.Errorf("it has %d objects, at %s", n, v.informer.LastSyncResourceVersion())
			}
			return err
		})
		rule.Remove()
		r.proxy.CutConnections()
		r.converges(v)
	})
}

func TestTroubleThatRecursMeetsNoLongerBackoff(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		// client-go's would be 25 seconds or more by the sixth.
		for n := range 4 {
			r.expireWhile(func() { r.put("changes", fmt.Sprint("h", n)) })
			r.convergesWithin(v, 15*time.Second)
			r.SetServed(r.T, false)
			r.isGone(v)
			r.SetServed(r.T, true)
			r.convergesWithin(v, 15*time.Second)
		}
	})
}

func TestAListWithoutAVersionResumesFromTheLastEvent(t *testing.T) {
	version := regexp.MustCompile(`(,"metadata":\{"continue":"[^"]*"),"resourceVersion":"\d+"`)
	everyWay(t, func(r *rig) {
		r.seed()
		var stripped atomic.Bool
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()})
		r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Fault: faultproxy.Rewrite(func(list []byte) []byte {
			stripped.CompareAndSwap(false, version.Match(list))
			return version.ReplaceAll(list, []byte("$1"))
		})})
		v := r.open()
		last := r.Put(r.T, widget("changes", "b")).GetResourceVersion()
		r.converges(v)
		r.proxy.ResetRequests()
		r.proxy.CutConnections()
		r.put("comes", "a")
		r.converges(v)
		from := r.proxy.RequestsFor(faultproxy.Watch, r.GVR())[0].Query.Get("resourceVersion")
		if order, err := resourceversion.CompareResourceVersion(from, last); order < 0 || err != nil || !stripped.Load() || r.count(faultproxy.List) > 0 {
			r.Errorf("stripped: %v; want a watch from %s or later, and no list: %v", stripped.Load(), last, r.proxy.Requests())
		}
	})
}

func TestAListWithoutAVersionDoesNotTurnStale(t *testing.T) {
	version := regexp.MustCompile(`,"resourceVersion":"\d+"`)
	withFactory(t, func(r *rig, _ *informerfactory.Factory) {
		r.Install(r.T)
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()})
		rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Fault: faultproxy.Rewrite(func(list []byte) []byte { return version.ReplaceAll(list, nil) })})
		r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Fault: faultproxy.Rewrite(func([]byte) []byte { return nil })}) // nor bookmarks
		core, logs := observer.New(zap.InfoLevel)
		f := informerfactory.New(r.client, informerfactory.Options{SilenceTimeout: 4 * time.Second, Logger: zap.New(core)})
		defer f.Close()
		lease := r.acquire(f, informerfactory.Scope{}, func(event) {})
		informer, _ := lease.Informer("") // it covers all namespaces
		if r.met(rule, 3); logs.Len() > 0 || informer.LastSyncResourceVersion() != "" {
			r.Errorf("at version %q, it logged %v", informer.LastSyncResourceVersion(), logs.All())
		}
	})
}

func mentions(text string) func(observer.LoggedEntry) bool {
	return func(e observer.LoggedEntry) bool { return strings.Contains(fmt.Sprint(e.ContextMap()), text) }
}
