package metrics_test

import (
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/informerfactory/metrics"
)

type states []informerfactory.State

func (s states) States() []informerfactory.State { return s }

func ExampleNewCollector() {
	// In a program, this is a *informerfactory.Factory.
	pods := schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	factory := states{
		{Duck: "d", Resource: pods, Labels: "a", Sync: informerfactory.Sync{Phase: informerfactory.Synced}, Objects: 5, Malformed: 1, ConversionFailures: 3},
		{Duck: "d", Resource: pods, Labels: "b", Sync: informerfactory.Sync{Phase: informerfactory.Stale}, Objects: 2},
		{Duck: "d", Resource: pods, Labels: "c", Sync: informerfactory.Sync{Phase: informerfactory.Missing}},
		{Duck: "d", Resource: pods, Labels: "d", Sync: informerfactory.Sync{Phase: informerfactory.Syncing}},
		{Duck: "d", Resource: pods, Labels: "e", Sync: informerfactory.Sync{Phase: informerfactory.Failed}},
	}

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(factory))

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		family.Help = nil
		if _, err := expfmt.MetricFamilyToText(os.Stdout, family); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// # TYPE duckwatch_informer_conversion_failures_total counter
	// duckwatch_informer_conversion_failures_total{duck="d",group="",namespace="",resource="pods",version="v1"} 3
	// # TYPE duckwatch_informer_malformed_objects gauge
	// duckwatch_informer_malformed_objects{duck="d",group="",namespace="",resource="pods",version="v1"} 1
	// # TYPE duckwatch_informer_objects gauge
	// duckwatch_informer_objects{duck="d",group="",namespace="",resource="pods",version="v1"} 7
	// # TYPE duckwatch_informers gauge
	// duckwatch_informers{duck="d",group="",namespace="",resource="pods",state="failed",version="v1"} 1
	// duckwatch_informers{duck="d",group="",namespace="",resource="pods",state="not_served",version="v1"} 1
	// duckwatch_informers{duck="d",group="",namespace="",resource="pods",state="ok",version="v1"} 1
	// duckwatch_informers{duck="d",group="",namespace="",resource="pods",state="stale",version="v1"} 1
	// duckwatch_informers{duck="d",group="",namespace="",resource="pods",state="syncing",version="v1"} 1
}
