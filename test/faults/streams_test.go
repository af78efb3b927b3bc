package faults

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/pond"
)

// The readers' own tests cut at every byte. These are the kinds of place.
var cutPoints = []int{0, 1, 9, 300, 700, 1100}

func TestWatchesCutAtAnyByte(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		for _, n := range cutPoints {
			for i, fault := range []faultproxy.Fault{faultproxy.CutAfter(n), faultproxy.EndAfter(n)} {
				rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 1, Fault: fault})
				r.proxy.CutConnections()
				r.met(rule, 1)
				r.put("brief", "a")
				r.put("changes", fmt.Sprint("h", n, i))
				r.remove("brief")
				r.converges(v)
			}
		}
		if n := r.count(faultproxy.AnyList); n != 1 {
			r.Errorf("listed %d times; a cut watch should only resume", n)
		}
	})
}

func TestListsCutAtAnyByte(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		for _, n := range cutPoints {
			for _, fault := range []faultproxy.Fault{faultproxy.CutAfter(n), faultproxy.EndAfter(n)} {
				rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyList, Fault: fault})
				if v, err := r.try(r.GVR()); err == nil {
					r.Fatalf("a list cut at byte %d gave %v", n, v.informer.GetStore().ListKeys())
				}
				rule.Remove()
			}
		}
		r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.StreamingList, Fault: faultproxy.CutAfter(700)})
		v := r.open()
		r.converges(v)

		cut := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Times: 2, Fault: faultproxy.EndAfter(700)})
		r.expireWhile(func() { r.put("comes", "a") })
		r.met(cut, 2)
		r.converges(v)
		if n := v.mirrors[0].deleted(); n != 0 {
			r.Errorf("a cut list caused %d deletes", n)
		}
	})
}

// expireWhile hides changes from the watch, and then has it expire.
func (r *rig) expireWhile(change func()) {
	r.proxy.SilenceStreams()
	change()
	rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 1, Fault: faultproxy.ErrorEvent(410)})
	r.proxy.CutConnections()
	r.met(rule, 1)
}

func TestExpiredWatch(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		r.expireWhile(r.churn)
		r.converges(v)
		if r.count(faultproxy.AnyList) != 2 || r.logs.Len() != 1 {
			r.Errorf("want a second list, and the malformed object logged once: %v, %v", r.proxy.Requests(), r.logs.All())
		}
	})
}

func TestExpiredAtTheStart(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		r.proxy.Add(faultproxy.Rule{Times: 3, Fault: faultproxy.Status(410)})
		r.converges(r.open())
	})
}

func TestExpiredContinueToken(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		r.usePagedLists(2)
		rule := r.proxy.Add(faultproxy.Rule{Fault: faultproxy.ExpireContinue()})
		r.converges(r.open())
		r.met(rule, 1)
	})
}

func TestServerRestarted(t *testing.T) {
	t.Parallel()
	own := pond.New(t)
	var restart sync.Mutex
	everyWayOn(t, own.Config(), func(r *rig) {
		// One rig at a time, so that no restart breaks the writes of another.
		restart.Lock()
		defer restart.Unlock()
		r.seed()
		v := r.open()
		r.proxy.SilenceStreams()
		r.churn()
		if err := own.Restart(r.Context()); err != nil {
			r.Fatal(err)
		}
		r.proxy.CutConnections()
		r.converges(v)
		r.put("comes", "later")
		r.converges(v)
		r.Uninstall(r.T)
	})
}

func TestSilentConnection(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.silence = 5 * time.Second
		r.seed()
		v := r.open()
		// Silent while open, then before its headers, then in a list.
		watchHang := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 1, Fault: faultproxy.Hang()})
		r.proxy.SilenceStreams()
		r.churn()
		r.converges(v)
		r.met(watchHang, 1)

		listHang := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyList, Times: 2, Fault: faultproxy.SilenceAfter(100)})
		r.expireWhile(func() { r.remove("comes") })
		r.converges(v)
		r.met(listHang, 2)
	})
}

func TestDroppedBookmark(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.DropInitialEventsEnd()})
		v := r.open()
		requests := r.proxy.Requests()
		if len(requests) != 3 || requests[1].Verb != faultproxy.List || requests[1].Time.Sub(requests[0].Time) > 15*time.Second {
			r.Errorf("want a list within 15s of the streaming list, then a watch: %v", requests)
		}
		r.expireWhile(r.churn)
		r.converges(v)
		if n := r.count(faultproxy.StreamingList); n != 1 {
			r.Errorf("streamed %d times through a proxy that drops the bookmark", n)
		}
	})
}

func TestBlockedHandlerDelaysNoOther(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.seed()
		v := r.open()
		unblock := make(chan struct{})
		late := &mirror{objects: map[string]string{}}
		v.subscribe(func(obj addressable, deleted bool) {
			<-unblock
			late.apply(obj, deleted)
		})
		func() {
			defer close(unblock)
			r.churn()
			r.converges(v)
		}()
		v.mirrors = append(v.mirrors, late)
		r.converges(v)
	})
}
