package why

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
)

// A Ref names an object. A cluster-scoped one has no Namespace.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refOf(obj duck.Object) Ref {
	kind := obj.GetObjectKind().GroupVersionKind()
	return Ref{kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()}
}

func (r Ref) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// String gives the Kind and the name, as in Deployment/web.
func (r Ref) String() string { return r.Kind + "/" + r.Name }

func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
}

// A Report is the answer for several objects.
type Report struct {
	// Problems has one Tree for each cause, the worst first.
	Problems []*Tree `json:"problems"`
	// Others counts the objects that are part of no problem.
	Others map[duck.Health]int `json:"others,omitempty"`
	// Unreadable is where more problems may be.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
	// Unread are the objects that were asked about, and could not be read.
	Unread []Ref `json:"unread,omitempty"`
}

// A Tree is the answer for one object. The text in its fields is the cluster's,
// so escape it, as a [Printer] does.
type Tree struct {
	Root *Node `json:"root"`
	// Cause is the Node that best explains the Root, less what is below it. It may
	// be the Root itself, and is nil if that is healthy.
	Cause *Node `json:"cause,omitempty"`
	// Affected are the objects of a [Report] that share the Cause, the Root among them.
	Affected []Ref `json:"affected,omitempty"`
	// Unreadable is where more of the tree may be.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// A Node is an object, or several of one kind that are in the same trouble.
type Node struct {
	Ref
	duck.Diagnosis
	// Via is the field of the Node above that leads here, or what else does. It is
	// empty for what that Node owns.
	Via string `json:"via,omitempty"`
	// Missing says that the object is known not to exist. Its health is degraded.
	Missing bool `json:"missing,omitempty"`
	// Unchecked says that it is judged by what it leads to, as a Service is, and that not all of that could be read.
	Unchecked bool `json:"unchecked,omitempty"`
	// Holds is an object that cannot be deleted before this one is.
	Holds *Ref `json:"holds,omitempty"`
	// Container is the one that fails in a Pod, if it has run and so has a log.
	// Previous says that the failure is in the log of its previous run.
	Container string `json:"container,omitempty"`
	Previous  bool   `json:"previous,omitempty"`
	// Details are what else a person needs to know of a Tree's Cause.
	Details []string `json:"details,omitempty"`
	// Alike are the others that it stands for.
	Alike []Ref `json:"alike,omitempty"`
	// Events are a few Warnings of the last hour, the most telling first.
	Events []Event `json:"events,omitempty"`
	// Notes tell of its owners, of references that are amiss and explain nothing,
	// and of what was not checked.
	Notes []string `json:"notes,omitempty"`
	// Owns has each owned branch in which something is not healthy, and Refers each
	// reference that may explain the Node. Both have the most relevant first.
	Owns   []*Node `json:"owns,omitempty"`
	Refers []*Node `json:"refers,omitempty"`
	// Folded counts the objects of the healthy branches, by Kind.
	Folded map[string]int `json:"folded,omitempty"`
}

// An Event is a Warning, which came Count times.
type Event struct {
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Count   int64       `json:"count"`
	Last    metav1.Time `json:"last,omitzero"`
}

// Unreadable is one cause for which kinds were not read.
type Unreadable struct {
	// Resources are named as kubectl takes them. There are none if it is not
	// known which there are.
	Resources []string `json:"resources,omitempty"`
	// Cause is that of the first.
	Cause string `json:"cause"`
	// Err is the error that Cause is the text of.
	Err error `json:"-"`
}
