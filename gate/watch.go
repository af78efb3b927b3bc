package gate

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// A resource is one kind in a wait, and what has been heard of it.
type resource struct {
	kind kinds.Kind
	// wants never changes once it is watched, since the informers read it.
	wants map[place]*want
	// excused are the named objects that are not even watched, each with the reason.
	excused map[place]string
	watches map[place]*watch
	// objects has those that were removed too.
	objects map[place]*object
	// hasLostObjects is set if some left a cache that was not current, so that nothing saw them deleted.
	hasLostObjects bool
}

func newResource(kind kinds.Kind) *resource {
	return &resource{kind: kind, wants: map[place]*want{}, excused: map[place]string{}, watches: map[place]*watch{}, objects: map[place]*object{}}
}

// succeed takes over what was heard under another version, or with other wants.
func (r *resource) succeed(last *resource) {
	for _, w := range last.watches {
		w.close()
	}
	for at, o := range last.objects {
		if covering(r.wants, at) != nil {
			r.objects[at] = o
		}
	}
}

// A watch brings the objects of some wants.
type watch struct {
	informerfactory.Sync
	lease   *informerfactory.Lease[duck.Object] // nil once closed
	breadth breadth
	places  []place
	// inherits is set if there may be objects that an earlier watch brought.
	inherits bool
}

func (w *watch) close() {
	if w.lease != nil {
		w.lease.Release()
		w.lease = nil
	}
}

func (w *watch) isCurrent() bool {
	return w.Phase == informerfactory.Synced || w.Phase == informerfactory.Missing
}

// A breadth is how much one watch takes in. A watch by name spares the server, and
// needs the least rights. A wider one spares memory here, and drops what is not wanted.
type breadth int

const (
	byName breadth = iota
	byNamespace
	byCluster
)

// The most watches that are kept at a breadth, before the next is tried.
const mostByName, mostByNamespace = 32, 128

func (b breadth) scope(at place) place {
	return [...]place{byName: at, byNamespace: {Namespace: at.Namespace}, byCluster: {}}[b]
}

func (b breadth) group(places []place) map[place][]place {
	groups := map[place][]place{}
	for _, at := range places {
		groups[b.scope(at)] = append(groups[b.scope(at)], at)
	}
	return groups
}

func breadthFor(resources []*resource) breadth {
	var names, namespaces int
	for _, r := range resources {
		names += len(r.wants)
		namespaces += len(byNamespace.group(slices.Collect(maps.Keys(r.wants))))
	}
	switch {
	case namespaces > mostByNamespace:
		return byCluster
	case names > mostByName:
		return byNamespace
	}
	return byName
}

var secrets = schema.GroupKind{Kind: "Secret"}

func (g *gate) watch(ctx context.Context, r *resource) {
	places, b := slices.Collect(maps.Keys(r.wants)), g.breadth
	if i := slices.IndexFunc(places, func(at place) bool { return at.Name == "" }); i >= 0 {
		places = places[i : i+1] // which takes in the names beside it
	}
	// Other people's Secrets are asked for only to save many watches, and then only as metadata.
	if r.kind.GroupKind() == secrets && (len(places) <= mostByNamespace || !isHealth(g.readAs)) {
		b = byName
	}
	g.share(ctx, r, places, b)
}

// share watches places, with a watch wider than a name only where that serves several.
func (g *gate) share(ctx context.Context, r *resource, places []place, b breadth) {
	for scope, members := range b.group(places) {
		if b > byName && len((b-1).group(members)) == 1 {
			g.share(ctx, r, members, b-1)
			continue
		}
		w := &watch{breadth: b, places: members, inherits: len(r.objects) > 0}
		w.Phase, w.Err = informerfactory.Syncing, informerfactory.ErrNotSynced
		r.watches[scope] = w
		if err := g.open(ctx, r, w, scope); err != nil {
			w.Phase, w.Err = informerfactory.Failed, err
		}
	}
}

func (g *gate) open(ctx context.Context, r *resource, w *watch, at place) (err error) {
	scope := informerfactory.Scope{Namespaces: []string{at.Namespace}, Labels: g.Labels, Fields: g.Fields}
	if at.Name != "" {
		scope.Fields = fields.OneTermEqualSelector(metav1.ObjectNameField, at.Name)
		if g.Fields != nil && !g.Fields.Empty() {
			scope.Fields = fields.AndSelectors(scope.Fields, g.Fields)
		}
	}
	isWanted := func(obj duck.Object) bool { return covering(r.wants, cache.MetaObjectToName(obj)) != nil }
	trim := informerfactory.Transform(func(obj duck.Object) duck.Object {
		if !isWanted(obj) {
			return identityOf(obj, g.readAs)
		}
		if obj.GetGeneration() <= 1 { // it has had no other spec
			writes := slices.Clone(obj.GetManagedFields())
			for i, write := range writes {
				writes[i] = metav1.ManagedFieldsEntry{Subresource: write.Subresource, Time: write.Time}
			}
			obj.SetManagedFields(writes)
		}
		return obj
	})
	w.lease, err = informerfactory.AcquireShape(ctx, g.factory, g.readAs, r.kind.Resource, scope, informerfactory.NoWait(), informerfactory.ForKind(r.kind), trim)
	if err != nil {
		return err
	}
	_, err = w.lease.SubscribeWithSync(func(e informerfactory.Event[duck.Object]) {
		if e.Type == informerfactory.SyncChanged || isWanted(e.Object) {
			g.post(func() { g.hear(ctx, r, w, e) })
		}
	})
	return err
}

// identityOf returns the least that a cache can hold for an object.
func identityOf(obj duck.Object, shape duck.Shape) duck.Object {
	bare := shape.New()
	bare.SetNamespace(obj.GetNamespace())
	bare.SetName(obj.GetName())
	bare.SetUID(obj.GetUID())
	bare.SetResourceVersion(obj.GetResourceVersion())
	return bare
}

func (g *gate) hear(ctx context.Context, r *resource, w *watch, e informerfactory.Event[duck.Object]) {
	switch {
	case w.lease == nil:
	case e.Type != informerfactory.SyncChanged:
		r.hasLostObjects = r.hasLostObjects || (e.Type == apiwatch.Deleted && !w.isCurrent())
		g.record(ctx, r, w, e.Object, e.Type == apiwatch.Deleted)
	// The rights may still reach to the namespaces, or to the names.
	case w.breadth > byName && apierrors.IsForbidden(e.Sync.Err):
		w.close()
		delete(r.watches, w.breadth.scope(w.places[0]))
		g.share(ctx, r, w.places, w.breadth-1)
	default:
		w.Sync = e.Sync
		r.hasLostObjects = r.hasLostObjects && w.Phase != informerfactory.Synced
		if w.inherits && w.isCurrent() {
			w.inherits = false
			for at, o := range r.objects {
				if o.heardBy != w && !o.isGone && covering(r.watches, at) == w {
					g.remove(ctx, r, o)
				}
			}
		}
	}
}
