package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	// poolSize is the number of named objects from which one watch of their kind
	// is taken to cost less than one for each.
	poolSize = 32
	// probeTimeout bounds the question whether a kind may be watched.
	probeTimeout = 2 * time.Second
)

// A pool has, for some kinds, the names of the objects that are selected. It
// follows each such kind as a whole, and makes that look like following each name.
type pool map[schema.GroupResource]map[string]bool

// pool takes in the kinds of which files name many objects, where the user has
// rights to the whole kind. Of Secrets, no more are read than were named.
func (s *selection) pool(ctx context.Context) pool {
	p := pool{}
	if len(s.sought) < poolSize || len(s.named) > 0 {
		return p
	}
	targets := s.pick(ctx, s.survey).Targets
	for _, target := range targets {
		resource := target.Resource.GroupResource()
		if p[resource] == nil {
			p[resource] = map[string]bool{}
		}
		p[resource][target.Name] = true
	}
	decided := map[schema.GroupResource]bool{}
	for _, target := range targets {
		if resource := target.Resource.GroupResource(); !decided[resource] {
			decided[resource] = true
			if names := p[resource]; len(names) < poolSize || names[""] || resource.String() == "secrets" || !s.mayWatch(ctx, target) {
				delete(p, resource)
			}
		}
	}
	return p
}

func (s *selection) mayWatch(ctx context.Context, target follow.Target) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	source := &watchproxy.Source{Client: s.client, Resource: target.Resource, Namespace: s.namespaceOf(target.Kind), Shape: duck.ShapeOf(&metav1.PartialObjectMetadata{})}
	list, err := source.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return false
	}
	stream, err := source.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err == nil {
		stream.Close()
	}
	return err == nil
}

// merge puts whole kinds in place of their names. A flock follows each once.
func (p pool) merge(picked follow.Selection) follow.Selection {
	for i, target := range picked.Targets {
		if p[target.Resource.GroupResource()] != nil {
			picked.Targets[i].Name = ""
		}
	}
	return picked
}

// split undoes merge for a handler, which then hears only of the named objects.
func (p pool) split(handler func(event)) func(event) {
	if len(p) == 0 {
		return handler
	}
	return func(e event) {
		switch names := p[e.Target.Resource.GroupResource()]; {
		case e.Type == informerfactory.SyncChanged:
			e.Coverage.Kinds = p.splitKinds(e.Coverage.Kinds)
		case names[e.Object.GetName()]:
			e.Target.Name = e.Object.GetName()
		case names != nil:
			return
		}
		handler(e)
	}
}

func (p pool) splitKinds(merged []follow.KindSync) (split []follow.KindSync) {
	for _, k := range merged {
		names := p[k.Resource.GroupResource()]
		if names == nil {
			split = append(split, k)
		}
		for _, k.Name = range slices.Sorted(maps.Keys(names)) {
			split = append(split, k)
		}
	}
	return split
}
