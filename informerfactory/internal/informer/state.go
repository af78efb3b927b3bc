package informer

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/informerfactory/internal/store"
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
	Sync store.Sync
}

func (i *Informer) state() State {
	k, counts := i.key(), i.Store.Counts()
	return State{
		Duck: k.shape.String(), Resource: k.resource,
		Namespace: k.namespace, Labels: k.labels, Fields: k.fields, Full: k.full, Shard: k.shard,
		Objects: counts.Objects, Malformed: counts.Malformed, ConversionFailures: counts.Failures, Sync: i.Sync(),
	}
}
