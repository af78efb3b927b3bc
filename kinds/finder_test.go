package kinds

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// A tinyServer has Pods and Deployments. It does not answer paths that end in hangsOn.
type tinyServer struct {
	hangsOn  atomic.Pointer[string]
	requests atomic.Int64
	// isTrailing serves a custom kind instead of Deployments, and a document that lacks it.
	isTrailing bool
}

func (s *tinyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if end := s.hangsOn.Load(); end != nil && strings.HasSuffix(r.URL.Path, *end) {
		<-r.Context().Done()
		return nil, context.Cause(r.Context())
	}
	s.requests.Add(1)
	body := map[string]string{
		"/api":          `{"kind":"APIVersions","versions":["v1"]}`,
		"/api/v1":       `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"pods","kind":"Pod","verbs":["list"]}]}`,
		"/apis":         `{"kind":"APIGroupList","groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}],"preferredVersion":{"groupVersion":"apps/v1","version":"v1"}}]}`,
		"/apis/apps/v1": `{"kind":"APIResourceList","groupVersion":"apps/v1","resources":[{"name":"deployments","kind":"Deployment","verbs":["list"]}]}`,
		"/openapi/v3":   `{"paths":{}}`,
		"/apis/apiextensions.k8s.io/v1/customresourcedefinitions": `{"kind":"CustomResourceDefinitionList","apiVersion":"apiextensions.k8s.io/v1","metadata":{},"items":[]}`,
	}[r.URL.Path]
	if s.isTrailing {
		body = cmp.Or(map[string]string{
			"/apis":                         strings.ReplaceAll(body, "apps", "g.example"),
			"/apis/g.example/v1":            `{"kind":"APIResourceList","groupVersion":"g.example/v1","resources":[{"name":"kilns","kind":"Kiln","verbs":["list"]}]}`,
			"/openapi/v3":                   `{"paths":{"apis/g.example/v1":{"serverRelativeURL":"/openapi/v3/apis/g.example/v1"}}}`,
			"/openapi/v3/apis/g.example/v1": `{}`,
		}[r.URL.Path], body)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func tinyFinder(t testing.TB) (*tinyServer, *Finder) {
	server := &tinyServer{}
	finder, err := NewFinder(&rest.Config{Transport: server, QPS: -1}, apis.PodSpecableDuck)
	if err != nil {
		t.Fatal(err)
	}
	return server, finder
}

func TestAnUnansweredRequestIsAGapAndIsRetried(t *testing.T) {
	for _, path := range []string{"/api", "/apis", "/apps/v1", "/customresourcedefinitions"} {
		synctest.Test(t, func(t *testing.T) {
			server, finder := tinyFinder(t)
			var last atomic.Pointer[Survey]
			go finder.Watch(t.Context(), WatchOptions{}, func(s *Survey) time.Duration {
				last.Store(s)
				return 0
			})
			for _, hangsOn := range []*string{nil, &path, nil} {
				server.hangsOn.Store(hangsOn)
				time.Sleep(30 * time.Second)
				found := last.Load().KindsOf(t.Context(), apis.PodSpecableDuck)
				isGap := len(found.Gaps) > 0 && strings.Contains(found.Gaps[0].Error(), "no answer in 15s")
				if len(found.Kinds) != 1 || isGap != (hangsOn != nil) || isGap != (len(found.Gaps) > 0) {
					t.Errorf("%s hangs: %v; found %v with the gaps %v", path, hangsOn != nil, found.Kinds, found.Gaps)
				}
			}
		})
	}
}

func TestCallersShareSurveys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, finder := tinyFinder(t)
		if _, err := finder.Survey(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
		perSurvey := server.requests.Swap(0)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		for range 100 {
			go func() {
				for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
					_, _ = finder.Find(ctx, duck.KindRef{Kind: "Absent"}, time.Hour)
				}
			}()
		}
		time.Sleep(11 * time.Second)
		if n := server.requests.Load(); n == 0 || n > 10*perSurvey {
			t.Errorf("%d requests in ten seconds, where a survey takes %d", n, perSurvey)
		}
	})
}

func TestASurveyKeepsNoEarlierOneAlive(t *testing.T) {
	_, finder := tinyFinder(t)
	finder.rest = 0
	var surveys []weak.Pointer[Survey]
	for range 100 {
		s, err := finder.Survey(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		surveys = append(surveys, weak.Make(s))
	}
	runtime.GC()
	for n, s := range surveys[:99] {
		if s.Value() != nil {
			t.Errorf("survey %d is still held", n)
		}
	}
	runtime.KeepAlive(finder)
}

// BenchmarkSurvey also reports how much the live heap grew, under a context that
// outlasts every survey. Run it with -benchtime 20000x.
func BenchmarkSurvey(b *testing.B) {
	_, finder := tinyFinder(b)
	finder.rest = 0
	survey := func() {
		if _, err := finder.Survey(b.Context(), 0); err != nil {
			b.Fatal(err)
		}
	}
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools take two
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	survey()
	before := live()
	for b.Loop() {
		survey()
	}
	b.ReportMetric(live()-before, "B-grown")
	runtime.KeepAlive(finder)
}

func TestAKindThatItsDocumentLacksIsAGap(t *testing.T) {
	server, finder := tinyFinder(t)
	server.isTrailing = true
	s, err := finder.Survey(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	kiln, _ := s.Find(duck.KindRef{Group: "g.example", Kind: "Kiln"})
	if got := fmt.Sprint(s.KindsOf(t.Context(), apis.HealthDuck).Gaps); !kiln.HasStatus || !strings.Contains(got, "Kiln: the server publishes no schema") {
		t.Errorf("got %#v, and the gaps %s", kiln, got)
	}
}

func TestAFinderLearnsADuckWhenAskedAndForgetsItWhenItIsGone(t *testing.T) {
	server := &tinyServer{}
	finder, err := NewFinder(&rest.Config{Transport: server, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	finder.rest = 0
	requestsOf := func(f func()) int64 {
		server.requests.Store(0)
		f()
		return server.requests.Load()
	}
	var s *Survey
	survey := func() {
		if s, err = finder.Survey(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
	}
	forDiscovery := requestsOf(survey)

	d, err := duck.Define(apis.PodSpecableDuck.Spec)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int64{1, 0} { // the CRDs, and then nothing
		var found Found
		if n := requestsOf(func() { found = s.KindsOf(t.Context(), d) }); n != want || len(found.Kinds) != 1 || found.Gaps != nil {
			t.Errorf("found %v in %d requests, want one kind and no gap in %d", found, n, want)
		}
	}
	if n := requestsOf(survey); n != forDiscovery+1 {
		t.Errorf("a survey with a duck made %d requests, want %d", n, forDiscovery+1)
	}
	gone := weak.Make(d)
	d = nil
	runtime.GC()
	if n := requestsOf(survey); gone.Value() != nil || n != forDiscovery {
		t.Errorf("the duck is still %v, and a survey made %d requests, want %d", gone.Value(), n, forDiscovery)
	}
}
