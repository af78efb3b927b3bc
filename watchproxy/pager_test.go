package watchproxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A slowLister has 600 objects, and takes its time over each.
type slowLister struct {
	each   time.Duration
	limits []int
}

func (s *slowLister) RoundTrip(r *http.Request) (*http.Response, error) {
	const total = 600
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	s.limits = append(s.limits, limit)
	n, next := min(limit, total-from), ""
	select {
	case <-time.After(time.Duration(n) * s.each):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	if from+n < total {
		next = strconv.Itoa(from + n)
	}
	body := fmt.Sprintf(`{"kind":"WidgetList","metadata":{"resourceVersion":"7","continue":%q},"items":[%s{}]}`, next, strings.Repeat("{},", n-1))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestPagesSuitTheServer(t *testing.T) {
	for name, tc := range map[string]struct {
		each     time.Duration
		timeouts int
		limits   []int
	}{
		"they grow":                     {time.Microsecond, 0, []int{500, 10_000}},
		"they shrink":                   {50 * time.Millisecond, 1, []int{500, 125, 125, 125}},
		"the smallest are given longer": {1500 * time.Millisecond, 4, []int{500, 125, 31, 10, 10}},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &slowLister{each: tc.each}
			client, err := watchproxy.NewClient(&rest.Config{Transport: server, QPS: -1})
			if err != nil {
				t.Fatal(err)
			}
			source := &watchproxy.Source{Client: client, Resource: schema.GroupVersionResource{Version: "v1", Resource: "widgets"}, Shape: duck.ShapeOf(&duckv1.KResource{})}
			pager := watchproxy.Pager{Timeout: 10 * time.Second}
			for range tc.timeouts {
				if _, err := pager.List(t.Context(), source, metav1.ListOptions{}, nil); cause.Of(err) != cause.NoAnswer {
					t.Fatalf("%s: got %v, want a timeout", name, err)
				}
			}
			list, err := pager.List(t.Context(), source, metav1.ListOptions{}, nil)
			if err != nil || len(list.Items) != 600 || list.ResourceVersion != "7" {
				t.Fatalf("%s: %v, after pages of %v", name, err, server.limits)
			}
			if diff := cmp.Diff(tc.limits, server.limits[:len(tc.limits)]); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}
