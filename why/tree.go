package why

import (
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

// A Tree is the answer for one object. Its text is the cluster's, so escape it.
type Tree struct {
	Root *Node `json:"root"`
	// Cause is the Node that best explains the Root, less what it owns. It may be
	// the Root itself, and is nil if that is healthy.
	Cause *Node `json:"cause,omitempty"`
	// Unreadable is where more of the tree may be.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// A Node is an object, or several of one kind and owner that are in the same trouble.
type Node struct {
	Ref
	duck.Diagnosis
	// Alike are the others that it stands for.
	Alike []Ref `json:"alike,omitempty"`
	// Events are the latest few Warnings of the last hour, newest first.
	Events []Event `json:"events,omitempty"`
	// Notes tell of its owners, and of where the walk did not go on.
	Notes []string `json:"notes,omitempty"`
	// Owns has each branch in which something is not healthy, the worst first.
	Owns []*Node `json:"owns,omitempty"`
	// Folded counts the objects of the other branches, by Kind.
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
}
