package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// maxReasonBytes bounds a label whose text is the cluster's.
const maxReasonBytes = 128

// duckSeries are the metrics of running ducks, as one caller may see them.
type duckSeries struct {
	objects, healths, kinds, complete, restricted, clients, unhealthy, omitted *prometheus.GaugeVec
	encoded                                                                    *prometheus.CounterVec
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
	for tally, n := range summary.Counts {
		if v.reaches(tally.Kind, tally.Namespace) {
			s.healths.WithLabelValues(name, tally.Namespace, string(tally.Health)).Add(float64(n))
		}
	}
	s.complete.WithLabelValues(name).Set(oneIf(c.Complete))
	s.restricted.WithLabelValues(name).Set(oneIf(c.Restricted))
	s.clients.WithLabelValues(name).Set(float64(summary.Subscribers))
	if !c.Restricted { // it counts the changes to every object
		s.encoded.WithLabelValues(name).Add(float64(summary.Encoded))
	}
}

// addObjects gives a series to the worst of records, and among those to the
// ones that have been so the longest, so that an alert does not lose its series to a newcomer.
func (s duckSeries) addObjects(v *view, records []*feed.Record, limit int) {
	records = slices.DeleteFunc(records, func(r *feed.Record) bool { return !v.reaches(r.Kind, r.Namespace) })
	if len(records) > limit {
		slices.SortFunc(records, func(a, b *feed.Record) int {
			if order := cmp.Or(slices.Index(worstFirst, a.Health)-slices.Index(worstFirst, b.Health), cmp.Compare(a.UnhealthySince, b.UnhealthySince)); order != 0 {
				return order
			}
			return feed.Compare(a, b)
		})
	}
	kept := records[:min(len(records), limit)]
	for _, r := range kept {
		reason := strings.ToValidUTF8(r.Reason[:min(len(r.Reason), maxReasonBytes)], "")
		s.unhealthy.WithLabelValues(v.duck.Name, r.Kind.Resource.Group, r.Kind.Kind, r.Namespace, r.Name, string(r.Health), reason).Set(float64(r.UnhealthySince))
	}
	s.omitted.WithLabelValues(v.duck.Name).Set(float64(len(records) - len(kept)))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
