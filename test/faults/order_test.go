package faults

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// multiply has watches show a thousand copies of each object whose name starts
// with "w". Storing that many would take minutes.
func (r *rig) multiply() {
	name := []byte(`"name":"w`)
	r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Resource: r.GVR(), Fault: faultproxy.Rewrite(func(line []byte) []byte {
		if !bytes.Contains(line, name) {
			return line
		}
		var copies []byte
		for n := range 1000 {
			copies = append(copies, bytes.Replace(line, name, fmt.Appendf(nil, "%s%d-", name, n), 1)...)
		}
		return copies
	})})
}

// A census counts the objects at each host, as one handler has been told.
type census struct {
	mu     sync.Mutex
	hosts  map[string]int
	synced []string // the counts each time that it heard Synced
}

func (c *census) take(e event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(obj addressable, n int) {
		host := obj.Status.Address.URL.Host
		if c.hosts[host] += n; c.hosts[host] == 0 {
			delete(c.hosts, host)
		}
	}
	switch e.Type {
	case watch.Modified:
		add(e.Old, -1)
		add(e.Object, 1)
	case watch.Added:
		add(e.Object, 1)
	case watch.Deleted:
		add(e.Object, -1)
	default:
		if e.Sync.Phase == informerfactory.Synced {
			c.synced = append(c.synced, fmt.Sprint(c.hosts))
		}
	}
}

// heardSynced waits for the next Synced, and checks what had been delivered by then.
func (r *rig) heardSynced(c *census, want string) {
	r.Helper()
	r.eventually(func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.synced) == 0 {
			return fmt.Errorf("not synced, with %v", c.hosts)
		}
		for _, got := range c.synced {
			if got != want {
				r.Errorf("heard Synced with %s delivered, want %s", got, want)
			}
		}
		c.synced = nil
		return nil
	})
}

// readUntilSynced reads all the while that a cache is refilled with 20,000 objects at host.
func (r *rig) readUntilSynced(lease *informerfactory.Lease[addressable], host string) {
	r.Helper()
	for deadline := time.Now().Add(fixture.Timeout); lease.Err() != nil; time.Sleep(time.Millisecond) {
		_, err := lease.Get(r.Context(), "default", "w999-19")
		if apierrors.IsNotFound(err) && !errors.Is(err, informerfactory.ErrStale) && !errors.Is(err, informerfactory.ErrNotServed) {
			r.Fatalf("an object that exists is plainly absent: %v", err)
		}
		if time.Now().After(deadline) {
			r.Fatal(lease.Err())
		}
	}
	all, err := lease.List("", nil)
	current := 0
	for _, obj := range all {
		if obj.Status.Address.URL.Host == host {
			current++
		}
	}
	if current != 20_000 || err != nil {
		r.Errorf("called synced with %d of 20,000 objects current: %v", current, err)
	}
}

func TestSyncedComesAfterTwentyThousandObjects(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		putAll := func(host string) {
			r.PutMany(r.T, 20, func(i int) map[string]any { return widget(fmt.Sprint("w", i), host) })
		}
		r.Install(r.T)
		putAll("first")
		r.multiply()
		lease := r.acquire(f, informerfactory.Scope{}, func(event) {})
		c := &census{hosts: map[string]int{}}
		if _, err := lease.SubscribeWithSync(c.take); err != nil {
			r.Fatal(err)
		}
		r.heardSynced(c, "map[first:20000]")

		expiry := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Times: 1, Fault: faultproxy.ErrorEvent(410)})
		held := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Fault: faultproxy.ErrorEvent(410)})
		r.proxy.CutConnections()
		r.met(expiry, 1)
		noPages := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.List, Fault: faultproxy.Status(503)}) // which are not multiplied
		r.met(noPages, 1)
		v := &view{err: lease.Err}
		_ = r.reports(v, informerfactory.ErrStale)
		putAll("relisted")
		held.Remove()
		r.readUntilSynced(lease, "relisted")
		r.heardSynced(c, "map[relisted:20000]")
		noPages.Remove()

		r.SetServed(r.T, false)
		_ = r.reports(v, informerfactory.ErrNotServed)
		c.mu.Lock()
		c.synced = nil // the server may have taken a watch or two before it stopped
		c.mu.Unlock()
		r.SetServed(r.T, true)
		r.readUntilSynced(lease, "relisted")
		r.heardSynced(c, "map[relisted:20000]")
	})
}

// A dynamic client gets its watch in the end, within the same call.
func TestSyncedComesAfterWhatA429HeldBack(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.silence = 3 * time.Second
		r.Install(r.T)
		r.put("w", "before")
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()}) // whose watches are long
		v := r.open()
		rule := r.proxy.Add(faultproxy.Rule{Verbs: faultproxy.Watch, Fault: faultproxy.TooManyRequests(1)})
		r.met(rule, 1)
		_ = r.reports(v, informerfactory.ErrStale)
		r.put("w", "meanwhile")
		if v.lease != nil {
			c := &census{hosts: map[string]int{}}
			if _, err := v.lease.SubscribeWithSync(c.take); err != nil {
				r.Fatal(err)
			}
			rule.Remove()
			r.heardSynced(c, "map[meanwhile:1]")
		}
		rule.Remove()
		r.converges(v)
	})
}
