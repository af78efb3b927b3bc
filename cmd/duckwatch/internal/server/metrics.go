package server

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/metrics"
)

// processMetrics are those that tell nothing of the cluster's objects.
type processMetrics struct {
	registry        *prometheus.Registry
	requests, ended *prometheus.CounterVec
	cut             prometheus.Counter
}

func newProcessMetrics(shard informerfactory.Shard) *processMetrics {
	m := &processMetrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_http_requests_total", Help: "Requests, counted when their answer begins."}, []string{"route", "code"}),
		ended:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_watches_ended_total", Help: "Streams that the server ended, by the reason of their last event."}, []string{"reason"}),
		cut:      prometheus.NewCounter(prometheus.CounterOpts{Name: "duckwatch_slow_clients_cut_total", Help: "Connections that were cut to bound what slow clients hold."}),
	}
	m.registry.MustRegister(m.requests, m.ended, m.cut, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if shard.Count > 0 {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "duckwatch_shards", Help: "How many shards there are, of which this instance holds one.",
			ConstLabels: prometheus.Labels{"shard": strconv.Itoa(shard.Index), "by": shardKey(shard)},
		}, func() float64 { return float64(shard.Count) }))
	}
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

// admitScraper gives /metrics places of its own, so that other clients cannot blind the alerts.
func (s *Server) admitScraper(w http.ResponseWriter, r *http.Request) error {
	caller, err := s.authenticate(r)
	if err != nil {
		return err
	}
	if allowed, err := caller.MayGet(r.Context(), "/metrics"); err != nil {
		return err
	} else if !allowed {
		return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "you may not get the path /metrics")
	}
	return s.scrapers.serve(w, r, caller, s.serveMetrics)
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	registry, err := s.clusterMetrics(r.Context(), caller)
	if err != nil {
		return err
	}
	families, err := prometheus.Gatherers{s.metrics.registry, registry}.Gather()
	if err != nil {
		return err
	}
	// promhttp would hold the families, which are far larger than their text, while it waits for the client.
	var text bytes.Buffer
	format := expfmt.Negotiate(r.Header)
	encoder := expfmt.NewEncoder(&text, format)
	for _, family := range families {
		if err := encoder.Encode(family); err != nil {
			return err
		}
	}
	s.outlet.send(w, r, head{code: http.StatusOK, contentType: string(format)}, text.Bytes())
	return nil
}

// clusterMetrics builds the series about the cluster for each caller anew, from what it may list.
func (s *Server) clusterMetrics(ctx context.Context, caller *access.Caller) (*prometheus.Registry, error) {
	registry, grants := prometheus.NewRegistry(), caller.Grants("list")
	series := newDuckSeries(registry)
	for _, d := range s.options.Ducks {
		f := s.feeds.Running(d)
		if f == nil {
			continue
		}
		v, summary := s.newView(d, query{}, caller, grants), f.Summary()
		v.namesEveryKind, v.mayFallShort = true, true // a scraper can name no namespace
		if err := v.open(ctx, summary); err != nil {
			return nil, err
		}
		series.add(v, summary)
		// Alerts must not come and go with the ducks that someone happens to look at.
		if s.options.ObjectMetrics && slices.Contains(s.options.Pinned, d) {
			series.addObjects(v, f, s.options.MaxObjectMetrics)
		}
	}
	informers, err := visibleInformers(ctx, s.factory.States(), grants)
	if err != nil {
		return nil, err
	}
	return registry, registry.Register(metrics.NewCollector(informers))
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
	if err := grants.Decide(ctx, places); err != nil && !errors.Is(err, access.ErrTooMany) {
		return nil, err
	}
	return slices.DeleteFunc(states, func(s informerfactory.State) bool { return !grants.Allows(placeOf(s)) }), nil
}
