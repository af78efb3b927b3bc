package why

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// A source is where a Walker's objects come from. It is safe for concurrent use.
type source interface {
	catalog(ctx context.Context) (*catalog, error)
	// shelf has at least a kind's objects in a namespace or, if that is empty, in all.
	shelf(ctx context.Context, kind kinds.Kind, namespace string) (*shelf, error)
	// get gives neither an object nor an error for one that is known to be absent.
	get(ctx context.Context, kind kinds.Kind, namespace, name string) (*object, error)
	// owners has every object under its owners, or is nil if that takes reading.
	owners() *index
	// now is the moment that the objects are of.
	now() time.Time
}

// A shelf has the objects of one kind that one read gave. It never changes.
type shelf struct {
	// in has them by namespace, and all of them under "".
	in map[string][]*object
	// named is keyed by namespace and name.
	named map[Ref]*object
	// Of Events, about has the Warnings by their subject's kind and name, and unfit those that are malformed.
	about map[Ref][]*warning
	unfit []*warning
}

func newShelf(objects []*object) *shelf {
	s := &shelf{in: map[string][]*object{metav1.NamespaceAll: objects}, named: map[Ref]*object{}, about: map[Ref][]*warning{}}
	for _, o := range objects {
		switch w := o.warning; {
		case w == nil:
			if s.named[Ref{Namespace: o.Namespace, Name: o.Name}] = o; o.Namespace != "" {
				s.in[o.Namespace] = append(s.in[o.Namespace], o)
			}
		case duck.IsStandIn(w):
			s.unfit = append(s.unfit, w)
		case w.Type == corev1.EventTypeWarning:
			key := Ref{Kind: w.subject().Kind, Name: w.subject().Name} // not every recorder gives its apiVersion
			s.about[key] = append(s.about[key], w)
		}
	}
	return s
}
