package informerfactory

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// State describes one informer at one moment, for operators.
type State struct {
	// Duck is the name of the informer's Shape.
	Duck     string
	Resource schema.GroupVersionResource
	// Namespace and the selectors are empty where they do not limit the informer.
	Namespace, Labels, Fields, Full string
	Shard                           Shard

	// Synced is true from the first whole list on.
	Synced bool
	// Objects counts what is cached, and Malformed the stand-ins among that.
	Objects, Malformed int
	// ConversionFailures counts the malformed object versions seen since the start.
	ConversionFailures uint64
	// Err is nil while the cache follows the server. Otherwise it wraps
	// [ErrStale] or [ErrNotServed], and the cause.
	Err error
	// Sync says how far the cache can be trusted now. Its Err is the one above.
	Sync Sync
}

func statesOf(informers []*informer) []State {
	var states []State
	for _, i := range informers {
		if i.ctx.Err() == nil {
			states = append(states, i.state())
		}
	}
	slices.SortFunc(states, func(a, b State) int {
		return cmp.Or(
			cmp.Compare(a.Duck, b.Duck), cmp.Compare(a.Resource.String(), b.Resource.String()),
			slices.Compare([]string{a.Namespace, a.Labels, a.Fields, a.Full}, []string{b.Namespace, b.Labels, b.Fields, b.Full}),
			cmp.Compare(a.Shard.Index, b.Shard.Index),
		)
	})
	return states
}

func (i *informer) state() State {
	k := i.key()
	malformed, _ := i.shared.GetIndexer().IndexKeys(failureIndex, failureIndex) // the index always exists
	s := State{
		Duck: k.shape.String(), Resource: k.resource,
		Namespace: k.namespace, Labels: k.labels, Fields: k.fields, Full: k.full, Shard: k.shard,
		Synced:  i.shared.HasSynced(),
		Objects: len(i.shared.GetStore().ListKeys()), Malformed: len(malformed),
		ConversionFailures: i.failures.count.Load(), Sync: i.news().Sync,
	}
	s.Err = s.Sync.Err
	return s
}
