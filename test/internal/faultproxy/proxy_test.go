package faultproxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

const (
	watchQuery     = "watch=true"
	streamingQuery = "watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan"
	// quiet is how long a response must stay silent. A slow machine can only hide a fault here, not invent one.
	quiet = 200 * time.Millisecond
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a kind with three objects behind a proxy.
type rig struct {
	*faultproxy.Proxy
	kind *fixture.Kind
}

func (r rig) get(ctx context.Context, query string) (*http.Response, error) {
	client, err := rest.HTTPClientFor(r.Config())
	if err != nil {
		return nil, err
	}
	url := fmt.Sprintf("%s/apis/%s/widgets?%s", r.Config().Host, r.kind.GVR().GroupVersion(), query)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}

// read returns the status and body of a response, and what ended it.
func (r rig) read(ctx context.Context, query string) (code int, body string, err error) {
	response, err := r.get(ctx, query)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// events opens a watch and returns a function that reads its next event's type.
func (r rig) events(t *testing.T, query string) func() (string, error) {
	t.Helper()
	response, err := r.get(t.Context(), query)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return func() (string, error) {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return "", err
		}
		var event metav1.WatchEvent
		err = json.Unmarshal(line, &event)
		return event.Type, err
	}
}

func wantEvents(t *testing.T, next func() (string, error), want ...string) {
	t.Helper()
	for i, w := range want {
		if got, err := next(); got != w {
			t.Fatalf("event %d: %q, %v; want %s", i, got, err, w)
		}
	}
}

func TestProxy(t *testing.T) {
	config := pond.New(t).Config()
	kind := fixture.Install(t, config)
	kind.PutMany(t, 3, func(i int) map[string]any { return fixture.YAML(t, fmt.Sprintf("metadata: {name: w%d}", i)) })

	for protocol, opts := range map[string]faultproxy.Options{"HTTP1": {}, "HTTP2": {HTTP2: true}, "injected credentials": {InjectCredentials: true}} {
		for name, test := range map[string]func(*testing.T, rig){
			"answers": testAnswers, "body faults": testBodyFaults, "paging": testPaging, "bookmark": testBookmark,
			"silence": testSilence, "refusal": testRefusal, "records": testRecords,
		} {
			t.Run(protocol+"/"+name, func(t *testing.T) { test(t, rig{faultproxy.New(t, config, opts), kind}) })
		}
	}
}

func testAnswers(t *testing.T, r rig) {
	for _, tc := range []struct {
		fault    faultproxy.Fault
		query    string
		wantCode int
		wantBody string
	}{
		{faultproxy.Status(403), "", 403, `"reason":"Forbidden"`},
		{faultproxy.Status(405), watchQuery, 405, `"reason":"MethodNotAllowed"`},
		{faultproxy.TooManyRequests(2), "", 429, `"retryAfterSeconds":2`},
		{faultproxy.ErrorEvent(410), watchQuery, 200, `{"type":"ERROR","object":{"kind":"Status"`},
		{faultproxy.RefuseStreamingLists(), streamingQuery, 422, "sendInitialEvents"},
	} {
		rule := r.Add(faultproxy.Rule{Resource: r.kind.GVR(), Times: 1, Fault: tc.fault})
		if code, body, err := r.read(t.Context(), tc.query); err != nil || code != tc.wantCode || !strings.Contains(body, tc.wantBody) {
			t.Errorf("got %d %s, %v; want %d with %s", code, body, err, tc.wantCode, tc.wantBody)
		}
		if code, _, err := r.read(t.Context(), ""); code != 200 || rule.Hits() != 1 {
			t.Errorf("after the rule's one time: %d, %v, %d hits", code, err, rule.Hits())
		}
	}

	other := r.kind.GVR().GroupVersion().WithResource("others")
	r.Add(faultproxy.Rule{Resource: other, Fault: faultproxy.Status(500)})
	r.Add(faultproxy.Rule{Verbs: faultproxy.AnyWatch, Fault: faultproxy.Status(500)})
	r.Add(faultproxy.Rule{Namespace: "other", Fault: faultproxy.Status(500)})
	r.Add(faultproxy.Rule{Fault: faultproxy.Status(500)}).Remove()
	if code, _, err := r.read(t.Context(), ""); code != 200 {
		t.Errorf("with no matching rule: %d, %v", code, err)
	}
}

func testBodyFaults(t *testing.T, r rig) {
	for _, n := range []int{0, 10} {
		r.Add(faultproxy.Rule{Times: 1, Fault: faultproxy.CutAfter(n)})
		if code, body, err := r.read(t.Context(), ""); code != 200 || len(body) != n || err == nil {
			t.Errorf("CutAfter(%d): %d %q, %v", n, code, body, err)
		}
		r.Add(faultproxy.Rule{Times: 1, Fault: faultproxy.EndAfter(n)})
		if code, body, err := r.read(t.Context(), ""); code != 200 || len(body) != n || err != nil {
			t.Errorf("EndAfter(%d): %d %q, %v", n, code, body, err)
		}
	}
	for limit, fault := range map[int]faultproxy.Fault{0: faultproxy.Hang(), 10: faultproxy.SilenceAfter(10)} {
		r.Clear()
		r.Add(faultproxy.Rule{Fault: fault})
		ctx, cancel := context.WithTimeout(t.Context(), quiet)
		if _, body, err := r.read(ctx, ""); len(body) > limit || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("silent after %d bytes: %q, %v", limit, body, err)
		}
		cancel()
	}
}

func testPaging(t *testing.T, r rig) {
	widgets := dynamic.NewForConfigOrDie(r.Config()).Resource(r.kind.GVR())
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return widgets.List(ctx, opts)
	})
	pages.FullListIfExpired = false
	paging := r.Add(faultproxy.Rule{Fault: faultproxy.ForcePaging(1)})
	if _, _, err := pages.List(t.Context(), metav1.ListOptions{ResourceVersion: "0"}); err != nil || paging.Hits() != 3 {
		t.Errorf("%d pages, %v; want 3", paging.Hits(), err)
	}

	r.Add(faultproxy.Rule{Fault: faultproxy.ExpireContinue()})
	if _, _, err := pages.List(t.Context(), metav1.ListOptions{}); !apierrors.IsResourceExpired(err) {
		t.Errorf("second page: %v, want Expired", err)
	}
	if list, err := widgets.List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != 3 {
		t.Errorf("list without a limit: %v, %v; want all 3 objects", list, err)
	}
}

func (r rig) change(t *testing.T) {
	t.Helper()
	r.kind.PutYAML(t, fmt.Sprintf("{metadata: {name: w0}, spec: {by: %s}}", t.Name()))
}

func testBookmark(t *testing.T, r rig) {
	wantEvents(t, r.events(t, streamingQuery), "ADDED", "ADDED", "ADDED", "BOOKMARK")

	r.Add(faultproxy.Rule{Fault: faultproxy.DropInitialEventsEnd()})
	next := r.events(t, streamingQuery)
	wantEvents(t, next, "ADDED", "ADDED", "ADDED")
	r.change(t)
	wantEvents(t, next, "MODIFIED")
}

func testSilence(t *testing.T, r rig) {
	silenced := r.events(t, streamingQuery)
	wantEvents(t, silenced, "ADDED", "ADDED", "ADDED", "BOOKMARK")
	r.SilenceStreams()
	later := r.events(t, streamingQuery)
	wantEvents(t, later, "ADDED", "ADDED", "ADDED", "BOOKMARK")
	r.change(t)
	wantEvents(t, later, "MODIFIED")

	start := time.Now()
	time.AfterFunc(quiet, r.CutConnections)
	if event, err := silenced(); err == nil || time.Since(start) < quiet {
		t.Errorf("silenced watch gave %q, %v after %v; want nothing until the cut", event, err, time.Since(start))
	}
}

func testRefusal(t *testing.T, r rig) {
	r.Refuse()
	if _, _, err := r.read(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("while refusing: %v", err)
	}
	must(t, r.Resume())
	if code, _, err := r.read(t.Context(), ""); code != 200 {
		t.Errorf("after Resume: %d, %v", code, err)
	}
}

func testRecords(t *testing.T, r rig) {
	r.events(t, watchQuery)
	r.ResetRequests()
	_, body, err := r.read(t.Context(), "limit=2")
	must(t, err)
	r.events(t, watchQuery)
	r.events(t, streamingQuery)
	fixture.For(t, r.Config(), r.kind.GVR()).PutYAML(t, "metadata: {name: w1}")

	var got []string
	requests := r.RequestsFor(faultproxy.Any, r.kind.GVR())
	for _, request := range requests {
		got = append(got, fmt.Sprint(request.Verb, " ", request.Code))
	}
	want := []string{"list 200", "watch 200", "streaming-list 200", "write 409", "get 200", "write 200"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("requests (-want +got):\n%s", diff)
	}
	if list := requests[0]; list.Bytes != int64(len(body)) || list.Query.Get("limit") != "2" || requests[1].Done {
		t.Errorf("records %v, want %d bytes at limit 2 and an open watch", requests[:2], len(body))
	}
}

func TestCredentialsAndAStoppedServer(t *testing.T) {
	server := pond.New(t)
	r := rig{faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.NewKind(t, server.Config())}
	anonymous := dynamic.NewForConfigOrDie(r.ConfigFor(rest.AnonymousClientConfig(server.Config())))
	if _, err := anonymous.Resource(r.kind.GVR()).List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("without credentials: %v, want Unauthorized", err)
	}
	must(t, server.Stop())
	if code, _, err := r.read(t.Context(), ""); code != 0 || err == nil {
		t.Errorf("with the server down: %d, %v; want no answer", code, err)
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	// A plain upstream, because a pond starts goroutines of its own at any time.
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer upstream.Close()
	for _, http2 := range []bool{false, true} {
		before := goleak.IgnoreCurrent()
		proxy := faultproxy.New(t, &rest.Config{Host: upstream.URL}, faultproxy.Options{HTTP2: http2})
		client, err := rest.HTTPClientFor(proxy.Config())
		must(t, err)
		response, err := client.Get(proxy.Config().Host)
		must(t, err)
		proxy.SilenceStreams()
		proxy.Close()
		_ = response.Body.Close()
		goleak.VerifyNone(t, before)
	}
}
