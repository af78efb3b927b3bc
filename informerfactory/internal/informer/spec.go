package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/share"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A Spec is all that decides how one informer runs.
type Spec struct {
	Source watchproxy.Source
	Labels labels.Selector
	Fields fields.Selector
	Shard  Shard
	// Poll is the time between lists, for a resource that cannot be watched.
	Poll        time.Duration
	Silence     time.Duration
	NoBookmarks bool
	Logger      *zap.Logger

	// Transform replaces each object, which no one else has seen yet. An informer
	// that has one is not shared.
	Transform func(duck.Object) duck.Object
	// Parts, if set, has objects share their equal parts.
	Parts *share.Table
	// KeepsLastGood is for code that knows nothing of stand-ins. To that, a malformed
	// version is an update that has not arrived.
	KeepsLastGood bool
	// Resync is the default period of client-go's handlers.
	Resync time.Duration
	// OnFailure, if set, is told of each attempt that failed, once the state shows it.
	OnFailure func(context.Context, error)

	part part
}

// defaultSilence leaves room for the minute between a server's bookmarks, and for
// the minute that it allows a list.
const defaultSilence = 90 * time.Second

// normalize fills in defaults and refuses what cannot work.
func (s *Spec) normalize() error {
	if s.Source.Shape == nil || !reflect.ValueOf(s.Source.Shape).Comparable() {
		return errors.New("the duck's Shape must be a comparable value")
	}
	if s.Labels == nil {
		s.Labels = labels.Everything()
	}
	if s.Fields == nil {
		s.Fields = fields.Everything()
	}
	// These print as "", which the server would read as everything.
	if (!s.Labels.Empty() && s.Labels.String() == "") || (!s.Fields.Empty() && s.Fields.String() == "") {
		return errors.New("the selector matches nothing, which the server cannot be asked for")
	}
	if s.Source.Full != nil && s.Source.Full.Empty() {
		s.Source.Full = nil
	}
	if s.Silence <= 0 {
		s.Silence = defaultSilence
	}
	s.Source.FailFast, s.part = true, part{Shard: s.Shard}
	err := s.part.normalize()
	s.Shard = s.part.Shard
	return err
}

// A Key decides sharing within one Pool.
type Key struct {
	Shape                           duck.Shape
	Resource                        schema.GroupVersionResource
	Namespace, Labels, Fields, Full string
	Shard                           Shard
	poll                            time.Duration
	scale                           bool
}

// Key has the selectors as text.
func (s *Spec) Key() Key {
	k := Key{
		Shape: s.Source.Shape, Resource: s.Source.Resource, Namespace: s.Source.Namespace,
		Labels: s.Labels.String(), Fields: s.Fields.String(), Shard: s.Shard, poll: s.Poll, scale: s.Source.Scale,
	}
	if s.Source.Full != nil {
		k.Full = cmp.Or(s.Source.Full.String(), "<nothing>")
	}
	return k
}

func (k Key) compare(other Key) int {
	texts := func(k Key) []string {
		return []string{k.Shape.String(), k.Resource.String(), k.Namespace, k.Labels, k.Fields, k.Full}
	}
	return cmp.Or(slices.Compare(texts(k), texts(other)), cmp.Compare(k.Shard.Index, other.Shard.Index))
}

func (s *Spec) selectors() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: s.Labels.String(), FieldSelector: s.Fields.String(), ShardSelector: s.part.query()}
}

// String names the resource and the namespace.
func (s *Spec) String() string {
	if s.Source.Namespace == "" {
		return ResourceName(s.Source.Resource)
	}
	return ResourceName(s.Source.Resource) + " in " + s.Source.Namespace
}

// ResourceName names a resource as kubectl accepts it.
func ResourceName(r schema.GroupVersionResource) string {
	if r.Group == "" {
		return r.Resource
	}
	return r.Resource + "." + r.Version + "." + r.Group
}

// covers fails unless the informer would have every object of a namespace or, unless
// it is "", of a name, that its selectors match.
func (s *Spec) covers(namespace, name string) error {
	if s.part.mayExclude(namespace, name) {
		return fmt.Errorf("%s: %q is %w: it is not in shard %s, and may be in another", s, strings.Trim(namespace+"/"+name, "/"), ErrOutOfScope, s.Shard)
	}
	return s.selects(namespace, name)
}

// selects is covers without regard to the shard.
func (s *Spec) selects(namespace, name string) error {
	if own := s.Source.Namespace; own != "" && namespace != own {
		return fmt.Errorf("%s: namespace %q is %w", s, namespace, ErrOutOfScope)
	}
	if s.Fields.Empty() {
		return nil
	}
	if only, ok := s.Fields.RequiresExactMatch("metadata.namespace"); ok && namespace != only {
		return fmt.Errorf("%s: namespace %q is %w (%s)", s, namespace, ErrOutOfScope, s.Fields)
	}
	if only, ok := s.Fields.RequiresExactMatch(metav1.ObjectNameField); ok && name != "" && name != only {
		return fmt.Errorf("%s: name %q is %w (%s)", s, name, ErrOutOfScope, s.Fields)
	}
	return nil
}
