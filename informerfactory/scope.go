package informerfactory

import (
	"cmp"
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
	"github.com/duckwatch/duckwatch/informerfactory/internal/hosted"
	"github.com/duckwatch/duckwatch/internal/share"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A Scope says which objects a lease caches. The zero value covers them all.
// Leases share a namespace's informer when their duck, resource and selectors
// are equal.
type Scope struct {
	// Namespaces has one informer run in each of these, which needs only a Role
	// there. Leave it empty for all namespaces, and for cluster-scoped kinds.
	Namespaces []string
	// Labels and Fields are applied by the server. An object that they exclude
	// is NotFound, and one that stops matching is deleted from the cache.
	Labels labels.Selector
	Fields fields.Selector
	// Full splits the cache. Objects that it matches are cached whole. The rest
	// are cached as stubs (see duck.IsStub), which Get replaces with a live
	// read. It saves memory only: the server still sends every object whole.
	Full labels.Selector
	// Shard keeps one part of the objects. List gives that part. Get gives
	// ErrOutOfScope, and never NotFound, for what may be in another.
	Shard Shard
}

// namespaces returns a sorted set, or only metav1.NamespaceAll.
func (s Scope) namespaces() []string {
	if len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, metav1.NamespaceAll) {
		return []string{metav1.NamespaceAll}
	}
	return slices.Compact(slices.Sorted(slices.Values(s.Namespaces)))
}

// A spec is all that decides how one informer runs.
type spec struct {
	source  watchproxy.Source
	labels  labels.Selector
	fields  fields.Selector
	part    part
	resync  time.Duration
	poll    time.Duration // between lists, for a resource that cannot be watched
	silence time.Duration
	logger  *zap.Logger
	hooks   hosted.Hooks
	parts   *share.Table // nil unless they are shared
	owner   *byte        // set if the informer is for one lease alone
}

// defaultSilence is longer than the minute between a server's bookmarks, and
// than the minute that it allows a list.
const defaultSilence = 90 * time.Second

// normalize fills in defaults and refuses what cannot work.
func (s *spec) normalize() error {
	if s.source.Shape == nil || !reflect.ValueOf(s.source.Shape).Comparable() {
		return errors.New("the duck's Shape must be a comparable value")
	}
	s.source.FailFast = true
	if s.labels == nil {
		s.labels = labels.Everything()
	}
	if s.fields == nil {
		s.fields = fields.Everything()
	}
	// These print as "", which the server would read as everything.
	if (!s.labels.Empty() && s.labels.String() == "") || (!s.fields.Empty() && s.fields.String() == "") {
		return errors.New("the selector matches nothing, which the server cannot be asked for")
	}
	if s.source.Full != nil && s.source.Full.Empty() {
		s.source.Full = nil
	}
	if s.silence <= 0 {
		s.silence = defaultSilence
	}
	return s.part.normalize()
}

// A key decides sharing within one factory.
type key struct {
	shape                           duck.Shape
	resource                        schema.GroupVersionResource
	namespace, labels, fields, full string
	shard                           Shard
	poll                            time.Duration
	scale                           bool
	owner                           *byte
}

func (s *spec) key() key {
	k := key{
		shape: s.source.Shape, resource: s.source.Resource, namespace: s.source.Namespace,
		labels: s.labels.String(), fields: s.fields.String(), shard: s.part.Shard, poll: s.poll, scale: s.source.Scale, owner: s.owner,
	}
	if s.source.Full != nil {
		k.full = cmp.Or(s.source.Full.String(), "<nothing>")
	}
	return k
}

// String names the resource as kubectl accepts it, and the namespace.
func (s *spec) String() string {
	name := resourceName(s.source.Resource)
	if s.source.Namespace != "" {
		name += " in " + s.source.Namespace
	}
	return name
}

func resourceName(r schema.GroupVersionResource) string {
	if r.Group == "" {
		return r.Resource
	}
	return r.Resource + "." + r.Version + "." + r.Group
}

// covers fails if the scope rules out a namespace or, unless it is "", a name.
func (s *spec) covers(namespace, name string) error {
	if own := s.source.Namespace; own != "" && namespace != own {
		return fmt.Errorf("%s: namespace %q is %w", s, namespace, ErrOutOfScope)
	}
	if s.part.mayExclude(namespace, name) {
		return fmt.Errorf("%s: %q is %w: it is not in shard %s, and may be in another", s, strings.Trim(namespace+"/"+name, "/"), ErrOutOfScope, s.part.Shard)
	}
	if s.fields.Empty() {
		return nil
	}
	if only, ok := s.fields.RequiresExactMatch("metadata.namespace"); ok && namespace != only {
		return fmt.Errorf("%s: namespace %q is %w (%s)", s, namespace, ErrOutOfScope, s.fields)
	}
	if only, ok := s.fields.RequiresExactMatch(metav1.ObjectNameField); ok && name != "" && name != only {
		return fmt.Errorf("%s: name %q is %w (%s)", s, name, ErrOutOfScope, s.fields)
	}
	return nil
}
