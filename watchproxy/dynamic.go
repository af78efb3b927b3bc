package watchproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/clients"
)

func (s *Source) resource() dynamic.ResourceInterface {
	resource := s.Client.Resource(s.Resource)
	if s.Namespace == "" {
		return resource
	}
	return resource.Namespace(s.Namespace)
}

func (s *Source) listDynamic(ctx context.Context, opts metav1.ListOptions) (*List, error) {
	page, err := s.resource().List(ctx, opts)
	if err != nil {
		return nil, err
	}
	list := &List{
		ListMeta: metav1.ListMeta{
			ResourceVersion:    page.GetResourceVersion(),
			Continue:           page.GetContinue(),
			RemainingItemCount: page.GetRemainingItemCount(),
		},
		Items: make([]duck.Object, len(page.Items)),
	}
	c := newConverter(s)
	for i := range page.Items {
		list.Items[i] = c.fromMap(page.Items[i].Object)
	}
	fillKinds(list.Items, s.kindInList(page.GetKind()))
	return list, nil
}

func (s *Source) watchDynamic(ctx context.Context, opts metav1.ListOptions) (*Stream, error) {
	ctx, cancel := context.WithCancel(ctx)
	upstream, err := s.resource().Watch(ctx, opts)
	if err == nil && s.neverConnected(upstream) {
		err = errNeverConnected
	}
	if err != nil {
		cancel()
		return nil, err
	}
	c := newConverter(s)
	return &Stream{
		next: func() (Event, error) {
			select {
			case event, open := <-upstream.ResultChan():
				if open && ctx.Err() == nil {
					return c.fromEvent(event)
				}
			case <-ctx.Done():
			}
			return Event{}, io.EOF
		},
		close: sync.OnceFunc(func() {
			upstream.Stop()
			cancel()
		}),
	}, nil
}

var errNeverConnected = errors.New("the connection kept breaking before the server answered")

// neverConnected recognises the empty watch that client-go returns in place of
// an error when it runs out of retries. From a fake, it is only an empty watch.
func (s *Source) neverConnected(w watch.Interface) bool {
	return reflect.TypeOf(w) == reflect.TypeOf(watch.NewEmptyWatch()) && !clients.IsFake(s.Client)
}

func (c *converter) fromEvent(event watch.Event) (Event, error) {
	if event.Type == watch.Error {
		if isCut(event) {
			return Event{}, io.EOF
		}
		return Event{}, apierrors.FromObject(event.Object)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event.Object)
	if err != nil {
		return Event{}, fmt.Errorf("read a %s event: %w", event.Type, err)
	}
	return c.event(event.Type, content), nil
}

func (c *converter) event(eventType watch.EventType, content map[string]any) Event {
	if eventType == watch.Bookmark {
		// The rest of a bookmark is a zero value, which need not fit the duck.
		return Event{Type: eventType, Object: c.metadataFromMap(content)}
	}
	return Event{Type: eventType, Object: c.fromMap(content)}
}

// isCut recognises a reset HTTP/2 stream. client-go closes a watch quietly when
// its connection breaks, but reports this as an Error event of its own making.
func isCut(event watch.Event) bool {
	status, ok := event.Object.(*metav1.Status)
	return ok && apierrors.HasStatusCause(&apierrors.StatusError{ErrStatus: *status}, "ClientWatchDecoding") &&
		(strings.Contains(status.Message, "stream error: ") || strings.Contains(status.Message, "http2: "))
}
