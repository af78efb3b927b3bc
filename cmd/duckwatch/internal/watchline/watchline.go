// Package watchline encodes ducks for other programs: the {"type","object"}
// lines of a watch, and the items of a list. The command line and the service
// both write through it, so the mark of a stand-in is never printed.
package watchline

import (
	"bytes"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/internal/secret"
)

// An Event is a change as it is written. Its Object is a duck, metadata or a Status.
type Event struct {
	Type   watch.EventType `json:"type"`
	Object any             `json:"object"`
}

// For returns the Event for a change to obj. A stand-in is an ERROR that holds
// its 422 Status, and its deletion is a plain DELETED with its metadata.
func For(eventType watch.EventType, obj duck.Object) Event {
	switch {
	case !duck.IsStandIn(obj):
		return Event{eventType, Item(obj)}
	case eventType == watch.Deleted:
		return Event{eventType, Metadata(obj)}
	}
	return Error(duck.Failure(obj))
}

// Error returns the ERROR Event that holds status.
func Error(status *metav1.Status) Event {
	typed := *status
	typed.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return Event{watch.Error, &typed}
}

// InitialEventsEnd returns the BOOKMARK that follows the current state.
func InitialEventsEnd() Event {
	return Event{watch.Bookmark, &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"},
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
	}}
}

// Line returns the Event as one line of JSON, with its newline.
func (e Event) Line() ([]byte, error) { return Marshal(e) }

// Item returns what stands for obj in a list: itself, or a stand-in's 422 Status.
// Of a Secret, only a duck that reads the data shows the annotations' values.
func Item(obj duck.Object) any {
	if status := duck.Failure(obj); status != nil {
		return status
	}
	if duck.IsStub(obj) {
		return Metadata(obj)
	}
	return secret.ToPrint(obj)
}

// Metadata is duck.Metadata, without the values of a Secret's annotations.
func Metadata(obj duck.Object) duck.Object { return secret.ToPrint[duck.Object](duck.Metadata(obj)) }

// Marshal returns value as one line of JSON, with its newline, that holds no
// control character. Pass a duck through [Item] first.
func Marshal(value any) ([]byte, error) { return MarshalIn(nil, value) }

// MarshalIn is Marshal, but overwrites room with the line if it fits.
func MarshalIn(room []byte, value any) ([]byte, error) {
	line := bytes.NewBuffer(room[:0])
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	return printable.JSON(line.Bytes()), nil
}
