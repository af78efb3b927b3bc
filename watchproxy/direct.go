package watchproxy

import (
	"bufio"
	"context"
	"io"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
)

// A server may always answer in plain JSON.
const (
	acceptJSON          = "application/json"
	acceptProtobuf      = "application/vnd.kubernetes.protobuf," + acceptJSON
	acceptMetadataList  = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," + acceptJSON
	acceptMetadataWatch = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + acceptJSON
)

// protobufBuffer lets one read fetch many objects.
const protobufBuffer = 64 << 10

func (s *Source) listDirect(ctx context.Context, client *Client, opts metav1.ListOptions, take func(duck.Object)) (*List, error) {
	if !s.wantsOnlyMetadata() {
		list, _, err := s.fetchList(ctx, client, opts, acceptJSON, take)
		return list, err
	}
	list, _, err := s.fetchList(ctx, client, opts, acceptMetadataList, nil)
	if err != nil {
		return nil, err
	}
	restore := s.kindRestorer(ctx, client, opts, opts.Continue == "")
	for _, item := range list.Items {
		if err := restore(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// getMetadata is for the kinds whose Kind is known without reading an object, as a Secret's is.
func (s *Source) getMetadata(ctx context.Context, client *Client, name string) (duck.Object, error) {
	result := client.streams.Get().AbsPath(s.path()...).Name(name).SetHeader("Accept", acceptMetadataWatch).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	raw, _ := result.Raw() // the error is the same
	content, err := parseMap(raw)
	if err != nil {
		return nil, err
	}
	c := newConverter(s)
	c.full = nil
	obj := c.fromMap(content)
	return obj, s.kindRestorer(ctx, client, metav1.ListOptions{}, false)(obj)
}

// A response is a body, and what was agreed for reading it.
type response struct {
	io.ReadCloser
	converter *converter
	protobuf  *protobufReader // nil unless protobuf was asked for
}

// request asks for protobuf in place of plain JSON wherever the duck allows it.
func (s *Source) request(ctx context.Context, client *Client, opts metav1.ListOptions, accept string) (r response, err error) {
	r.converter = newConverter(s)
	if accept == acceptJSON {
		if r.protobuf = newProtobufReader(s, r.converter); r.protobuf != nil {
			accept = acceptProtobuf
		}
	}
	r.ReadCloser, err = client.open(ctx, s, opts, accept)
	return r, err
}

func (s *Source) fetchList(ctx context.Context, client *Client, opts metav1.ListOptions, accept string, take func(duck.Object)) (*List, schema.GroupVersionKind, error) {
	opts.Watch = false
	r, err := s.request(ctx, client, opts, accept)
	if err != nil {
		return nil, schema.GroupVersionKind{}, err
	}
	defer r.Close()
	r.converter.take = take
	list, listKind, err := r.list()
	if err != nil {
		return nil, schema.GroupVersionKind{}, err
	}
	// Reading to the end, a few bytes away, lets the connection be used again.
	_, _ = io.CopyN(io.Discard, r, 512)
	gvk := s.kindInList(listKind)
	fillKinds(list.Items, gvk)
	return list, gvk, nil
}

// list and events tell the format by its first byte, because
// rest.Request.Stream gives no headers.
func (r response) list() (*List, string, error) {
	if r.protobuf == nil {
		return readList(r, r.converter)
	}
	body := bufio.NewReaderSize(r, protobufBuffer)
	if first, _ := body.Peek(1); string(first) != magic[:1] {
		return readList(body, r.converter)
	}
	list, err := r.protobuf.readList(body)
	return list, r.protobuf.gvk.Kind + "List", err
}

func (r response) events(body io.Reader) func() (Event, error) {
	if r.protobuf == nil {
		return newEventReader(body, r.converter).next
	}
	buffered := bufio.NewReaderSize(body, protobufBuffer)
	first, err := buffered.Peek(1)
	switch {
	case err != nil:
		return func() (Event, error) { return Event{}, io.EOF }
	case first[0] < '\t': // the top of a frame's length
		return func() (Event, error) { return r.protobuf.nextEvent(buffered) }
	}
	return newEventReader(buffered, r.converter).next
}

func (s *Source) watchDirect(ctx context.Context, client *Client, opts metav1.ListOptions) (*Stream, error) {
	ctx, cancel := context.WithCancel(ctx)
	isList := opts.SendInitialEvents != nil && *opts.SendInitialEvents
	accept, restore := acceptJSON, func(duck.Object) error { return nil }
	if s.wantsOnlyMetadata() {
		accept, restore = acceptMetadataWatch, s.kindRestorer(ctx, client, opts, isList)
	}
	opts.Watch = true
	r, err := s.request(ctx, client, opts, accept)
	if err != nil {
		cancel()
		return nil, err
	}
	paced := &pacedBody{Reader: r, pacing: isList && client.watches == client.streams}
	var next func() (Event, error)
	return &Stream{
		next: func() (Event, error) {
			if next == nil {
				next = r.events(paced) // waits for the first byte
			}
			event, err := next()
			paced.pacing = paced.pacing && event.Type == watch.Added
			if err == nil && event.Type != watch.Bookmark {
				err = restore(event.Object)
			}
			return event, err
		},
		close: sync.OnceFunc(func() {
			_ = r.Close() // first, as it then waits until HTTP/2 has room for another stream
			cancel()
		}),
	}, nil
}

func (s *Source) wantsOnlyMetadata() bool {
	_, ok := s.Shape.New().(*metav1.PartialObjectMetadata)
	return ok
}
