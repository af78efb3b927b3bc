package informerfactory

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
)

// State describes one informer at one moment, for operators.
type State struct {
	// Duck is the name of the informer's Shape.
	Duck     string
	Resource schema.GroupVersionResource
	// Namespace and the selectors are empty where they do not limit the informer.
	Namespace, Labels, Fields, Full string
	Shard                           Shard

	// Objects counts those that it knows of, and Malformed those among them whose
	// latest version does not fit the duck.
	Objects, Malformed int
	// ConversionFailures counts the malformed object versions seen since the start.
	ConversionFailures uint64
	// Sync says how far the cache can be trusted now.
	Sync Sync
}

func statesOf(informers []*informer.Informer) (states []State) {
	for _, i := range informer.Running(informers) {
		k, counts := i.Key(), i.Store.Counts()
		states = append(states, State{
			Duck: k.Shape.String(), Resource: k.Resource,
			Namespace: k.Namespace, Labels: k.Labels, Fields: k.Fields, Full: k.Full, Shard: Shard(k.Shard),
			Objects: counts.Objects, Malformed: counts.Malformed, ConversionFailures: counts.Failures, Sync: syncOf(i.Sync()),
		})
	}
	return states
}
