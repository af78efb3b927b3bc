// Package metrics exports the state of informers to Prometheus. It is a package
// of its own so that programs without Prometheus do not link it.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/duckwatch/duckwatch/informerfactory"
)

// A Source is either kind of factory, or a lease.
type Source interface {
	States() []informerfactory.State
}

// NewCollector returns a collector that reads the sources at each scrape.
//
// Each series has the labels duck, group, version, resource and namespace.
// Informers that differ only in their selectors are added together.
//
//	duckwatch_informers                            informers, by state: syncing, ok, stale, failed or not_served
//	duckwatch_informer_objects                     cached objects
//	duckwatch_informer_malformed_objects           cached objects that do not fit the duck
//	duckwatch_informer_conversion_failures_total   malformed object versions seen
func NewCollector(sources ...Source) prometheus.Collector {
	return collector(sources)
}

func describe(name, help string, extra ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"duck", "group", "version", "resource", "namespace"}, extra...), nil)
}

var (
	informersDesc = describe("duckwatch_informers", "Running informers, by state.", "state")
	objectsDesc   = describe("duckwatch_informer_objects", "Cached objects, malformed ones included.")
	malformedDesc = describe("duckwatch_informer_malformed_objects", "Cached objects that do not fit the duck.")
	failuresDesc  = describe("duckwatch_informer_conversion_failures_total", "Malformed object versions seen.")
)

type collector []Source

type totals struct {
	byState                      map[string]float64
	objects, malformed, failures float64
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{informersDesc, objectsDesc, malformedDesc, failuresDesc} {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for labels, t := range c.sum() {
		emit := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, extra ...string) {
			metric, err := prometheus.NewConstMetric(desc, kind, value, append(labels[:], extra...)...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
		for state, n := range t.byState {
			emit(informersDesc, prometheus.GaugeValue, n, state)
		}
		emit(objectsDesc, prometheus.GaugeValue, t.objects)
		emit(malformedDesc, prometheus.GaugeValue, t.malformed)
		emit(failuresDesc, prometheus.CounterValue, t.failures)
	}
}

func (c collector) sum() map[[5]string]*totals {
	sums := map[[5]string]*totals{}
	for _, source := range c {
		for _, s := range source.States() {
			labels := [5]string{s.Duck, s.Resource.Group, s.Resource.Version, s.Resource.Resource, s.Namespace}
			t := sums[labels]
			if t == nil {
				t = &totals{byState: map[string]float64{"syncing": 0, "ok": 0, "stale": 0, "failed": 0, "not_served": 0}}
				sums[labels] = t
			}
			t.byState[stateOf(s)]++
			t.objects += float64(s.Objects)
			t.malformed += float64(s.Malformed)
			t.failures += float64(s.ConversionFailures)
		}
	}
	return sums
}

func stateOf(s informerfactory.State) string {
	switch s.Sync.Phase {
	case informerfactory.Synced:
		return "ok"
	case informerfactory.Missing:
		return "not_served"
	}
	return string(s.Sync.Phase)
}
