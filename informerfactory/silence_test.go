package informerfactory_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A quietServer sends nothing after a streaming list, and lists no objects otherwise.
type quietServer struct {
	initialEvents  string
	version, lists atomic.Int64
	isBlackHole    atomic.Bool
	// hasLostEtcd leaves watches as they are, and all else unanswered.
	hasLostEtcd atomic.Bool

	mu       sync.Mutex
	requests []time.Time
}

const oneWidget = `{"type":"ADDED","object":{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"}}}` + "\n"

func (s *quietServer) RoundTrip(r *http.Request) (*http.Response, error) {
	query := r.URL.Query()
	metadata := fmt.Sprintf(`"apiVersion":"example.com/v1","metadata":{"resourceVersion":"%d","annotations":{"k8s.io/initial-events-end":"true"}}`, s.version.Load())
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	s.mu.Lock()
	s.requests = append(s.requests, time.Now())
	s.mu.Unlock()
	switch {
	case s.isBlackHole.Load(), s.hasLostEtcd.Load() && !query.Has("resourceVersion"):
		<-r.Context().Done()
		return nil, r.Context().Err()
	case !query.Has("watch"):
		s.lists.Add(1)
		response.Body = io.NopCloser(strings.NewReader(`{"kind":"WidgetList","items":[],` + metadata + `}`))
		return response, nil
	}
	length, err := time.ParseDuration(query.Get("timeoutSeconds") + "s")
	body, events := io.Pipe()
	go func() {
		if query.Has("sendInitialEvents") {
			_, _ = io.WriteString(events, s.initialEvents+`{"type":"BOOKMARK","object":{"kind":"Widget",`+metadata+"}}\n")
		}
		select {
		case <-time.After(length):
		case <-r.Context().Done():
		}
		if s.isBlackHole.Load() {
			<-r.Context().Done()
		}
		events.CloseWithError(r.Context().Err())
	}()
	response.Body = body
	return response, err
}

func (s *quietServer) factory(t *testing.T) *informerfactory.Factory {
	s.version.Store(1000)
	client, err := watchproxy.NewClient(&rest.Config{Transport: s, QPS: 0.01, Burst: 1}) // which nothing here may wait for
	if err != nil {
		t.Fatal(err)
	}
	return newFactory(t, client)
}

// quietLease returns a lease on that many informers.
func quietLease(t *testing.T, informers int) (*quietServer, *informerfactory.Lease[*Addressed]) {
	server := &quietServer{initialEvents: oneWidget}
	var s scope
	for n := range informers {
		s.Namespaces = append(s.Namespaces, fmt.Sprint("n", n))
	}
	return server, acquire[*Addressed](t, server.factory(t), s)
}

func TestTimeSpentOnTheObjectsIsNotTheServersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &quietServer{initialEvents: oneWidget}
		lease := acquire[*Addressed](t, server.factory(t), scope{}, informerfactory.Transform(func(obj *Addressed) *Addressed {
			time.Sleep(20 * time.Second)
			return obj
		}))
		time.Sleep(30 * time.Second)
		if got, err := lease.List("", nil); names(got) != "a" || err != nil || server.lists.Load() > 0 {
			t.Errorf("got %q and %v, after %d plain lists", names(got), err, server.lists.Load())
		}
	})
}

func TestSilentFaultsAreReportedWithinTheTimeout(t *testing.T) {
	for name, fault := range map[string]func(*quietServer){
		"a black hole": func(s *quietServer) { s.isBlackHole.Store(true) },
		"losing etcd":  func(s *quietServer) { s.hasLostEtcd.Store(true) },
		"a restore":    func(s *quietServer) { s.version.Store(10) },
	} {
		for after := time.Second / 2; after < 4*time.Minute; after += 7 * time.Second {
			synctest.Test(t, func(t *testing.T) {
				server := &quietServer{initialEvents: oneWidget}
				factory := server.factory(t)
				var reported atomic.Int32
				for n := range 5 { // which share their checks
					note := sync.OnceFunc(func() { reported.Add(1) })
					lease := acquire[*Addressed](t, factory, scope{Namespaces: []string{fmt.Sprint("n", n)}})
					_, _ = lease.SubscribeWithSync(func(e informerfactory.Event[*Addressed]) {
						if e.Sync.Phase == informerfactory.Stale && errors.Is(e.Sync.Err, informerfactory.ErrStale) && e.Sync.LastContact.Before(e.Sync.Since) {
							note()
						}
					})
				}
				time.Sleep(after)
				early := reported.Load()
				fault(server)
				if time.Sleep(90 * time.Second); early > 0 || reported.Load() < 5 {
					t.Errorf("%s after %s: of 5 informers, %d reported before it, and %d within 90s of it", name, after, early, reported.Load())
				}
			})
		}
	}
}

func TestIdleInformersAskLittleAndNotAllAtOnce(t *testing.T) {
	const informers, idle = 327, time.Hour
	synctest.Test(t, func(t *testing.T) {
		server, lease := quietLease(t, informers)
		since := lease.Sync().Since
		time.Sleep(idle)
		if now := lease.Sync(); now.Err != nil || now.Since != since {
			t.Errorf("it did not stay synced: %+v", now)
		}
		server.mu.Lock()
		defer server.mu.Unlock()
		bySecond := map[int64]int{}
		for _, at := range server.requests[informers:] {
			bySecond[at.Unix()]++
		}
		const clientGo = informers * int(idle/(450*time.Second)) // its watches last 5 to 10 minutes
		if all, peak := len(server.requests)-informers, slices.Max(slices.Collect(maps.Values(bySecond))); all > 2*clientGo || peak > 15 {
			t.Errorf("%d requests against client-go's %d, and %d in one second", all, clientGo, peak)
		}
	})
}
