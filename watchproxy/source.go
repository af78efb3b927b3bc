package watchproxy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/duck"
)

// A Source reads one resource as one duck.
//
// Each object that it yields is the duck, with apiVersion and kind filled in,
// or the stand-in of a malformed object (see duck.Failure). The server's
// errors are returned as client-go returns them. A Source is safe for
// concurrent use.
type Source struct {
	// Client may be any dynamic.Interface. A *Client is the cheapest.
	Client   dynamic.Interface
	Resource schema.GroupVersionResource
	// Namespace limits the Source to one namespace. The default is all of them.
	Namespace string
	// Shape is the duck. For metav1.PartialObjectMetadata, a *Client has the
	// server send only metadata, and one whole object to learn the kind from.
	Shape duck.Shape
	// Full, if set, makes stubs of the objects whose labels it does not match
	// (see duck.IsStub). That saves memory here, and no work on the server.
	Full labels.Selector
	// KeepManagedFields keeps metadata.managedFields, which is often half of an
	// object. By default it is passed over here; the server still sends it.
	KeepManagedFields bool
	// FailFast is for a caller with a backoff of its own. A *Client then returns
	// a refusal at once, where client-go obeys Retry-After ten times in silence.
	FailFast bool
	// Scale is for a *duck.Definition that reads spec.replicas, and a kind that
	// keeps its replicas elsewhere. Each object that would be pending gets
	// spec.replicas and status.replicas from /scale, at one request a version.
	Scale bool
}

// A List is one page of a collection.
type List struct {
	metav1.ListMeta
	Items []duck.Object
}

// An Event is one change. A bookmark's Object is a *metav1.PartialObjectMetadata.
type Event struct {
	Type   watch.EventType
	Object duck.Object
}

// A Stream is an open watch, for one goroutine to read.
type Stream struct {
	next  func() (Event, error)
	close func()
	err   error
}

// Next waits for an event. It returns io.EOF once the watch is closed or cut,
// or its context has ended. An Error event from the server is returned as an
// *apierrors.StatusError. Any error ends the stream.
func (s *Stream) Next() (Event, error) {
	if s.err != nil {
		return Event{}, s.err
	}
	var event Event
	event, s.err = s.next()
	return event, s.err
}

// Close ends the request. It may be called more than once, and from any goroutine.
func (s *Stream) Close() { s.close() }

// List reads one page, or everything if opts has no Limit. A response that is
// cut short is an error.
func (s *Source) List(ctx context.Context, opts metav1.ListOptions) (*List, error) {
	return s.list(ctx, opts, nil)
}

// ListEach is List for a caller that keeps less than it is given. It hands take each
// item in order, where it can as soon as that is decoded, and so perhaps before an error.
func (s *Source) ListEach(ctx context.Context, opts metav1.ListOptions, take func(duck.Object)) (metav1.ListMeta, error) {
	early := take
	if s.Scale {
		early = nil
	}
	page, err := s.list(ctx, opts, early)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	for _, item := range page.Items {
		take(item)
	}
	return page.ListMeta, nil
}

// list may give the first items to take, unless that is nil, and returns the others.
func (s *Source) list(ctx context.Context, opts metav1.ListOptions, take func(duck.Object)) (list *List, err error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	if d, ok := s.derivation(); ok {
		return d.list(ctx, opts)
	}
	if client, ok := s.Client.(*Client); ok {
		list, err = s.listDirect(ctx, client, opts, take)
	} else {
		list, err = s.listDynamic(ctx, opts)
	}
	if err == nil {
		err = s.addScales(ctx, list.Items...)
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Watch opens a watch, which lasts until ctx ends or the Stream is closed.
// With opts.SendInitialEvents it is a streaming list.
func (s *Source) Watch(ctx context.Context, opts metav1.ListOptions) (stream *Stream, err error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	if d, ok := s.derivation(); ok {
		return d.watch(ctx, opts)
	}
	if client, ok := s.Client.(*Client); ok {
		stream, err = s.watchDirect(ctx, client, opts)
	} else {
		stream, err = s.watchDynamic(ctx, opts)
	}
	if err != nil {
		return nil, err
	}
	return s.withScales(ctx, stream), nil
}

// Get reads one object in the Source's namespace. It is never a stub.
func (s *Source) Get(ctx context.Context, name string) (duck.Object, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	if d, ok := s.derivation(); ok {
		return d.get(ctx, name)
	}
	if client, ok := s.Client.(*Client); ok && s.wantsOnlyMetadata() && protobufKinds[s.Resource] != nil {
		return s.getMetadata(ctx, client, name)
	}
	obj, err := s.resource().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	c := newConverter(s)
	c.full = nil
	read := c.fromMap(obj.Object)
	if err := s.addScales(ctx, read); err != nil {
		return nil, err
	}
	return read, nil
}

func (s *Source) validate() error {
	if s.Client == nil {
		return errors.New("no client was given")
	}
	if s.Resource.Version == "" || s.Resource.Resource == "" {
		return fmt.Errorf("resource %q needs a version and a plural name", s.Resource)
	}
	for _, segment := range []string{s.Resource.Group, s.Resource.Version, s.Resource.Resource, s.Namespace} {
		if reasons := rest.IsValidPathSegmentName(segment); len(reasons) > 0 {
			return fmt.Errorf("invalid name %q: %s", segment, strings.Join(reasons, ", "))
		}
	}
	return checkShape(s.Shape)
}
