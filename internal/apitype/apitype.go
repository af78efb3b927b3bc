// Package apitype lets ctrlcache tell watchproxy that a Go type is a kind's own,
// and not a duck.
package apitype

import "k8s.io/apimachinery/pkg/runtime/schema"

// A Shape is a duck.Shape that is read as client-go's clients read it: names
// match by case, and nothing is withheld from a Secret's metadata.
type Shape interface {
	APIType() Type
}

// A Type is what is known of a Shape without asking the server.
type Type struct {
	Kind schema.GroupVersionKind
	// Protobuf asks for that format, if the Go type has a generated decoder.
	Protobuf bool
}
