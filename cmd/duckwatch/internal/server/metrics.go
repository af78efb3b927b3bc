package server

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/metrics"
)

// processMetrics are those that tell nothing of the cluster's objects.
type processMetrics struct {
	registry        *prometheus.Registry
	requests, ended *prometheus.CounterVec
}

func newProcessMetrics() *processMetrics {
	m := &processMetrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_http_requests_total", Help: "Requests, counted when their answer begins."}, []string{"route", "code"}),
		ended:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_watches_ended_total", Help: "Streams that the server ended, by the reason of their last event."}, []string{"reason"}),
	}
	m.registry.MustRegister(m.requests, m.ended, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *processMetrics) instrument(route string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(&countingWriter{ResponseWriter: w, count: func(code int) {
			m.requests.WithLabelValues(route, strconv.Itoa(code)).Inc()
		}}, r)
	}
}

// A countingWriter counts a response as it begins. promhttp would wait for the end of a stream.
type countingWriter struct {
	http.ResponseWriter
	count func(code int) // nil once called
}

func (w *countingWriter) WriteHeader(code int) {
	if w.count != nil {
		w.count(code)
		w.count = nil
		w.ResponseWriter.WriteHeader(code)
	}
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// serveMetrics builds the series about the cluster for each caller anew, from what it may list.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	ctx, grants := r.Context(), caller.Grants("list")
	if allowed, err := caller.MayGet(ctx, "/metrics"); err != nil {
		return err
	} else if !allowed {
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "you may not get the path /metrics")
	}
	registry := prometheus.NewRegistry()
	series := newDuckSeries(registry)
	for _, d := range s.options.Ducks {
		if summary, running := s.feeds.Running(d); running {
			v := s.newView(d, query{}, grants)
			if err := v.open(ctx, summary); err != nil {
				return err
			}
			series.add(v, summary)
		}
	}
	informers, err := visibleInformers(ctx, s.factory.States(), grants)
	if err != nil {
		return err
	}
	registry.MustRegister(metrics.NewCollector(informers))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTimeout)) // if it fails, so does the write
	promhttp.HandlerFor(prometheus.Gatherers{s.metrics.registry, registry}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}

type informerStates []informerfactory.State

func (s informerStates) States() []informerfactory.State { return s }

// visibleInformers keeps those of which the caller may list every object.
func visibleInformers(ctx context.Context, states informerStates, grants *access.Grants) (informerStates, error) {
	placeOf := func(s informerfactory.State) access.Place {
		return access.Place{Resource: s.Resource, Namespace: s.Namespace}
	}
	var places []access.Place
	for _, state := range states {
		places = append(places, placeOf(state))
	}
	err := grants.Decide(ctx, places)
	return slices.DeleteFunc(states, func(s informerfactory.State) bool { return !grants.Allows(placeOf(s)) }), err
}

type duckSeries struct {
	objects, kinds, complete, clients *prometheus.GaugeVec
	encoded                           *prometheus.CounterVec
}

func newDuckSeries(registry *prometheus.Registry) duckSeries {
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	s := duckSeries{
		objects:  gauge("duckwatch_objects", "Objects, by state: ready, not-ready, pending or malformed.", "duck", "group", "kind", "state"),
		kinds:    gauge("duckwatch_kind_state", "1 for the state that a kind is in: syncing, synced, stale, failed or missing.", "duck", "group", "kind", "state"),
		complete: gauge("duckwatch_duck_complete", "1 if a list of the duck would have no gaps.", "duck"),
		clients:  gauge("duckwatch_watch_clients", "Open streams.", "duck"),
		encoded:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_events_encoded_total", Help: "Events encoded since the duck was started."}, []string{"duck"}),
	}
	registry.MustRegister(s.objects, s.kinds, s.complete, s.clients, s.encoded)
	return s
}

func (s duckSeries) add(v *view, summary feed.Summary) {
	name, counts, c := v.duck.Name, v.counts(summary), v.completeness(summary.Coverage)
	for _, kind := range v.kinds(summary.Coverage) {
		for _, state := range []informerfactory.Phase{informerfactory.Syncing, informerfactory.Synced, informerfactory.Stale, informerfactory.Failed, informerfactory.Missing} {
			s.kinds.WithLabelValues(name, kind.Resource.Group, kind.Kind.Kind, string(state)).Set(oneIf(state == kind.Phase))
		}
		if isCounted(kind) {
			for state, n := range counts[kind.Resource] {
				s.objects.WithLabelValues(name, kind.Resource.Group, kind.Kind.Kind, string(state)).Set(float64(n))
			}
		}
	}
	s.complete.WithLabelValues(name).Set(oneIf(c.Complete))
	s.clients.WithLabelValues(name).Set(float64(summary.Subscribers))
	if !c.Restricted { // it counts the changes to every object
		s.encoded.WithLabelValues(name).Add(float64(summary.Encoded))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
