package watchproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

// readList decodes a list body, whose members may come in any order, and
// returns the list's own kind with it.
func readList(body io.Reader, c *converter) (*List, string, error) {
	s := jsonscan.New(body)
	list := &List{}
	var kind string
	var hasItems bool
	var err error
	for key := range s.Members() {
		switch string(key) {
		case "kind":
			kind = string(s.String())
		case "metadata":
			if json.Unmarshal(s.Raw(), &list.ListMeta) != nil {
				err = fmt.Errorf("%w: expected list metadata", jsonscan.ErrInvalid)
			}
		case "items":
			hasItems, err = true, readItems(s, c, list)
		default:
			s.Skip()
		}
		if err != nil {
			break
		}
		s.Begin()
	}
	switch {
	case s.Err() != nil:
		err = s.Err()
	case err == nil && !hasItems && list.ResourceVersion == "":
		err = errors.New("the response is not a list")
	}
	if err != nil {
		return nil, "", fmt.Errorf("read list after %d items: %w", c.items, err)
	}
	return list, kind, nil
}

func readItems(s *jsonscan.Scanner, c *converter, list *List) error {
	if s.Peek() == 'n' {
		s.Skip()
		return nil
	}
	for range s.Elements() {
		item, err := c.fromStream(s)
		if err != nil {
			return err
		}
		c.addItem(list, item)
	}
	return nil
}

// An eventReader decodes the frames of a watch body.
type eventReader struct {
	scanner   *jsonscan.Scanner
	converter *converter
}

func newEventReader(body io.Reader, c *converter) *eventReader {
	return &eventReader{scanner: jsonscan.New(body), converter: c}
}

func (r *eventReader) next() (Event, error) {
	s := r.scanner
	var event Event
	var deferred []byte // an object that is not a change, or came before its type
	var err error
	s.Begin()
	for key := range s.Members() {
		switch {
		case string(key) == "type":
			event.Type = eventType(s.String())
		case string(key) != "object":
			s.Skip()
		case isChange(event.Type):
			event.Object, err = r.converter.fromStream(s)
		default:
			s.Begin()
			deferred = bytes.Clone(s.Raw())
		}
		if err != nil {
			break
		}
		s.Begin()
	}
	switch {
	case s.Err() != nil && !errors.Is(s.Err(), jsonscan.ErrInvalid):
		return Event{}, io.EOF // cut: the caller resumes from the last whole event
	case s.Err() != nil:
		err = s.Err()
	case err == nil && (event.Object == nil || !isChange(event.Type)):
		return r.decodeDeferred(event.Type, deferred)
	}
	if err != nil {
		return Event{}, fmt.Errorf("read watch event: %w", err)
	}
	return event, nil
}

func (r *eventReader) decodeDeferred(eventType watch.EventType, raw []byte) (Event, error) {
	if eventType == watch.Error {
		var status metav1.Status
		if json.Unmarshal(raw, &status) != nil {
			return Event{}, fmt.Errorf("read watch event: %w: expected a Status", jsonscan.ErrInvalid)
		}
		return Event{}, &apierrors.StatusError{ErrStatus: status}
	}
	if eventType == "" {
		return Event{}, fmt.Errorf("read watch event: %w: expected a known type", jsonscan.ErrInvalid)
	}
	content, err := parseMap(raw)
	if err != nil {
		return Event{}, fmt.Errorf("read watch event: %w", err)
	}
	return r.converter.event(eventType, content), nil
}

// eventType returns "" for a type that is not known.
func eventType(text []byte) watch.EventType {
	for _, known := range [...]watch.EventType{watch.Added, watch.Modified, watch.Deleted, watch.Bookmark, watch.Error} {
		if string(text) == string(known) {
			return known
		}
	}
	return ""
}

func isChange(t watch.EventType) bool {
	return t == watch.Added || t == watch.Modified || t == watch.Deleted
}
