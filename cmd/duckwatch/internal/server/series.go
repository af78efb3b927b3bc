package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// maxReasonBytes bounds a label whose text is the cluster's.
const maxReasonBytes = 128

// duckSeries are the metrics of running ducks, as one caller may see them.
type duckSeries struct {
	objects, healths, kinds, complete, restricted, clients, unhealthy, problems, omitted *prometheus.GaugeVec
	encoded                                                                              *prometheus.CounterVec
}

func newDuckSeries(registry *prometheus.Registry) duckSeries {
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	s := duckSeries{
		objects:    gauge("duckwatch_objects", "Objects, by state: ready, not-ready, pending or malformed.", "duck", "group", "kind", "state"),
		healths:    gauge("duckwatch_objects_by_health", "Objects, by namespace and health. There is no series for none.", "duck", "namespace", "health"),
		kinds:      gauge("duckwatch_kind_state", "1 for the state that a kind is in: syncing, synced, stale, failed or missing.", "duck", "group", "kind", "state"),
		complete:   gauge("duckwatch_duck_complete", "1 if a list of the duck would have no gaps.", "duck"),
		restricted: gauge("duckwatch_duck_restricted", "1 if the caller may not list all of the duck, and so lacks some series.", "duck"),
		clients:    gauge("duckwatch_watch_clients", "Open streams.", "duck"),
		unhealthy: gauge("duckwatch_unhealthy_object_since_seconds", "The Unix time since which an object has not been healthy.",
			"duck", "group", "kind", "namespace", "name", "health", "reason"),
		problems: gauge("duckwatch_problem_since_seconds", "The Unix time since which something has been wrong with an object or with what it owns. There is one series for each such tree.",
			"duck", "group", "kind", "namespace", "name", "health", "reason", "cause"),
		omitted: gauge("duckwatch_unhealthy_objects_omitted", "Objects that are not healthy and have no series, because of --max-object-metrics.", "duck"),
		encoded: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "duckwatch_events_encoded_total", Help: "Events encoded since the duck was started."}, []string{"duck"}),
	}
	registry.MustRegister(s.encoded)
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
	for tally := range v.tallies(summary) {
		s.healths.WithLabelValues(name, tally.Namespace, string(tally.Health)).Add(float64(tally.Objects))
	}
	s.complete.WithLabelValues(name).Set(oneIf(c.Complete))
	s.restricted.WithLabelValues(name).Set(oneIf(c.Restricted))
	s.clients.WithLabelValues(name).Set(float64(summary.Subscribers))
	if !c.Restricted { // it counts the changes to every object
		s.encoded.WithLabelValues(name).Add(float64(summary.Encoded))
	}
}

// addObjects gives a series to each object that is not healthy, and to each problem.
func (s duckSeries) addObjects(v *view, f *feed.Feed, limit int) {
	visible := func(r *feed.Record) bool { return v.reaches(r.Part()) }
	labels := func(p feed.Problem, reason string, more ...string) []string {
		r := p.Subject
		return append([]string{v.duck.Name, r.Kind.Resource.Group, r.Kind.Kind, r.Namespace, r.Name, string(p.Health), shortReason(reason)}, more...)
	}
	var objects []feed.Problem
	for _, r := range f.Unhealthy() {
		if visible(r) {
			objects = append(objects, feed.Alone(r))
		}
	}
	for _, p := range worst(objects, limit) {
		s.unhealthy.WithLabelValues(labels(p, p.Subject.Reason)...).Set(float64(p.Since))
	}
	s.omitted.WithLabelValues(v.duck.Name).Set(float64(max(len(objects)-limit, 0)))

	for _, p := range worst(f.Problems(visible), limit) {
		reason, cause := p.Cause.Reason, ""
		if p.Health == duck.Failed {
			reason = p.Subject.Reason
		}
		if feed.Compare(p.Cause, p.Subject) != 0 {
			cause = p.Cause.Kind.Kind + "/" + p.Cause.Name
		}
		s.problems.WithLabelValues(labels(p, reason, cause)...).Set(float64(p.Since))
	}
}

// worst keeps the worst of problems, and among those the ones that have been so
// the longest, so that an alert does not lose its series to a newcomer.
func worst(problems []feed.Problem, limit int) []feed.Problem {
	if len(problems) <= limit {
		return problems
	}
	slices.SortFunc(problems, func(a, b feed.Problem) int {
		return cmp.Or(slices.Index(feed.WorstFirst, a.Health)-slices.Index(feed.WorstFirst, b.Health), cmp.Compare(a.Since, b.Since), feed.Compare(a.Subject, b.Subject))
	})
	return problems[:limit]
}

func shortReason(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
