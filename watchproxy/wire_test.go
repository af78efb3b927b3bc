package watchproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
)

const (
	seedItem  = `{"metadata":{"name":"a","labels":{"k":"\u00e9"}},"spec":[1.5e3,null,true],"status":{"address":{"url":"http://a"}}}`
	seedBad   = `{"metadata":{"name":"b"},"status":{"address":7}}`
	seedList  = `{"apiVersion":"v1","items":[` + seedItem + `,` + seedBad + `],"kind":"XList","metadata":{"resourceVersion":"9"}}`
	seedWatch = `{"type":"ADDED","object":` + seedItem + "}\n" + `{"object":` + seedBad + `,"type":"MODIFIED"}` + `{"type":"BOOKMARK","object":{"status":1}}`
)

func addressableConverter() *converter {
	return newConverter(&Source{Shape: duck.ShapeOf(&duckv1.AddressableType{})})
}

func readEvents(body io.Reader) (events []Event, err error) {
	for r := newEventReader(body, addressableConverter()); ; {
		event, err := r.next()
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

func TestListCutAtAnyByteIsAnError(t *testing.T) {
	for n := range len(seedList) {
		if list, _, err := readList(strings.NewReader(seedList[:n]), addressableConverter()); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v, %v", n, list, err)
		}
	}
}

func TestWatchCutAtAnyByteClosesQuietly(t *testing.T) {
	whole, _ := readEvents(strings.NewReader(seedWatch))
	if len(whole) != 3 {
		t.Fatalf("%d events, want 3", len(whole))
	}
	ends := []int{strings.Index(seedWatch, "\n"), strings.Index(seedWatch, `{"type":"BOOKMARK"`)}
	for n := range len(seedWatch) {
		var want []Event
		for i, end := range ends {
			if n >= end {
				want = whole[:i+1]
			}
		}
		got, err := readEvents(io.MultiReader(strings.NewReader(seedWatch[:n]), iotest.ErrReader(errors.New("reset"))))
		if diff := cmp.Diff(want, got); diff != "" || !errors.Is(err, io.EOF) {
			t.Fatalf("cut at %d: %v\n%s", n, err, diff)
		}
	}
}

// FuzzListReader checks that no input panics, that only valid JSON is accepted,
// and that the result does not depend on how the bytes arrive.
func FuzzListReader(f *testing.F) {
	for _, seed := range []string{seedList, `{"items":null}`, `{"items":[1]}`, `{"items":{}}`, `{"metadata":7}`, `<html>`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		whole, _, err := readList(bytes.NewReader(body), addressableConverter())
		trickled, _, _ := readList(iotest.OneByteReader(bytes.NewReader(body)), addressableConverter())
		if diff := cmp.Diff(whole, trickled); diff != "" {
			t.Fatal(diff)
		}
		if err == nil && json.NewDecoder(bytes.NewReader(body)).Decode(&json.RawMessage{}) != nil {
			t.Fatalf("accepted %q", body)
		}
	})
}

// FuzzWatchReader is FuzzListReader for watches.
func FuzzWatchReader(f *testing.F) {
	for _, seed := range []string{seedWatch, `{"type":"ERROR","object":{"code":410}}`, `{"type":"ADDED"}`, `{"type":"ODD","object":{}}`, `[]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		whole, _ := readEvents(bytes.NewReader(body))
		trickled, _ := readEvents(iotest.OneByteReader(bytes.NewReader(body)))
		if diff := cmp.Diff(whole, trickled); diff != "" {
			t.Fatal(diff)
		}
		frames := json.NewDecoder(bytes.NewReader(body))
		for _, event := range whole {
			if frames.Decode(&json.RawMessage{}) != nil || event.Object == nil || event.Type == "" {
				t.Fatalf("%q gave %+v", body, event)
			}
		}
	})
}
