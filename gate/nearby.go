package gate

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// nearby reads what is not waited for, and tells about something that is: a
// workload's pods, a claim's class. Each watch starts when a rule first asks.
type nearby struct {
	gate    *gate
	factory *informerfactory.Factory
	leases  map[question]*informerfactory.Lease[duck.Object]
	// answers holds for one look.
	answers map[question]answer
}

// A question is for the objects of a kind in a namespace, perhaps with one value in a field.
type question struct {
	kind         schema.GroupKind
	shape        duck.Shape
	namespace    string
	field, value string
}

// An answer has objects only while Synced. A kind that the server lacks has none, and is Synced.
type answer struct {
	informerfactory.Sync
	resource string
	objects  []duck.Object
}

func (a answer) isKnown() bool { return a.Phase == informerfactory.Synced }

func (n *nearby) open(g *gate) {
	n.gate, n.leases = g, map[question]*informerfactory.Lease[duck.Object]{}
	n.factory = informerfactory.New(g.client, informerfactory.Options{ShareEqualParts: true})
}

func (n *nearby) close() { n.factory.Close() }

func (n *nearby) forgetLists() { n.answers = map[question]answer{} }

func (n *nearby) ask(ctx context.Context, q question) answer {
	a, ok := n.answers[q]
	if !ok {
		a = n.read(ctx, q)
		n.answers[q] = a
	}
	return a
}

// askNear asks in the namespace of o. The look is not read until there is an answer.
func (l *look) askNear(o *object, q question) answer {
	q.namespace = o.GetNamespace()
	a := l.nearby.ask(l.ctx, q)
	l.isRead = l.isRead && a.Phase != informerfactory.Syncing
	return a
}

// whole reads again, as the type of example, an object of which the wait has only a duck. It is nil if that fails.
func whole[T duck.Object](o *object, example T, ask func(question) answer) (found T) {
	q := question{kind: o.kind, shape: duck.ShapeOf(example)}
	a := ask(q)
	if apierrors.IsForbidden(a.Err) {
		q.field, q.value = metav1.ObjectNameField, o.GetName()
		a = ask(q)
	}
	if i := slices.IndexFunc(a.objects, func(c duck.Object) bool { return c.GetUID() == o.GetUID() }); i >= 0 {
		found = a.objects[i].(T)
	}
	return found
}

func (n *nearby) read(ctx context.Context, q question) answer {
	none := informerfactory.Sync{Phase: informerfactory.Synced}
	kind, err := n.gate.survey.Find(duck.KindRef{Group: q.kind.Group, Kind: q.kind.Kind})
	if errors.Is(err, kinds.ErrNotServed) {
		return answer{Sync: none}
	}
	var lease *informerfactory.Lease[duck.Object]
	if err == nil && n.gate.breadth == byCluster && !n.gate.selects() {
		wide := q
		wide.namespace = metav1.NamespaceAll
		lease, err = n.lease(ctx, kind, wide)
	}
	if err == nil && (lease == nil || apierrors.IsForbidden(lease.Err())) {
		lease, err = n.lease(ctx, kind, q)
	}
	if err != nil {
		return answer{resource: q.kind.String(), Sync: informerfactory.Sync{Phase: informerfactory.Failed, Err: err}}
	}
	a := answer{resource: kind.String(), Sync: lease.Sync()}
	if !kind.Namespaced {
		q.namespace = metav1.NamespaceNone
	}
	if a.Phase == informerfactory.Missing {
		a.Sync = none
	} else if a.isKnown() {
		a.objects, _ = lease.List(q.namespace, nil) // a malformed neighbour tells nothing
	}
	return a
}

func (n *nearby) lease(ctx context.Context, kind kinds.Kind, q question) (*informerfactory.Lease[duck.Object], error) {
	if lease := n.leases[q]; lease != nil {
		return lease, nil
	}
	scope := informerfactory.Scope{Namespaces: []string{q.namespace}}
	if q.field != "" {
		scope.Fields = fields.OneTermEqualSelector(q.field, q.value)
	}
	lease, err := informerfactory.AcquireShape(ctx, n.factory, q.shape, kind.Resource, scope, informerfactory.NoWait(), informerfactory.ForKind(kind))
	if err != nil {
		return nil, err
	}
	n.leases[q] = lease
	_, err = lease.SubscribeWithSync(func(informerfactory.Event[duck.Object]) { n.gate.post(func() {}) })
	return lease, err
}
