package servetest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// A Client is one caller of a running service.
type Client struct {
	URL   string
	HTTP  *http.Client
	Token string
}

// As returns a Client that sends a bearer token.
func (c Client) As(token string) Client {
	c.Token = token
	return c
}

// Open sends a GET. The caller closes the body.
func (c Client) Open(ctx context.Context, target string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+target, nil)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return c.HTTP.Do(request)
}

// An Answer is a whole response.
type Answer struct {
	Code   int
	Header http.Header
	Body   string
}

// Get returns the answer, whatever its code.
func (c Client) Get(t testing.TB, target string) Answer {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), fixture.Timeout)
	defer cancel()
	response, err := c.Open(ctx, target)
	Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Must(t, err)
	return Answer{response.StatusCode, response.Header, string(body)}
}

// Want returns the answer, which must have the given code. A failure must be a Status.
func (c Client) Want(t testing.TB, code int, target string) Answer {
	t.Helper()
	answer := c.Get(t, target)
	if answer.Code != code {
		t.Fatalf("GET %s: %d, want %d: %s", target, answer.Code, code, tail(answer.Body, 2000))
	}
	var status metav1.Status
	if code >= 400 && (json.Unmarshal([]byte(answer.Body), &status) != nil || status.Kind != "Status" || int(status.Code) != code) {
		t.Fatalf("GET %s gave no Status with code %d: %s", target, code, answer.Body)
	}
	return answer
}

// Await waits until the answer has the given code and holds each text.
func (c Client) Await(t testing.TB, code int, target string, texts ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		answer := c.Get(t, target)
		if answer.Code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer.Body, text) }) {
			return fmt.Errorf("GET %s: want %d with %q, got %d: %s", target, code, texts, answer.Code, answer.Body)
		}
		return nil
	})
}

// An Object has the fields of a duck, a Status, a bookmark and a List.
type Object struct {
	Kind     string
	Metadata Metadata
	Code     int
	Message  string
	Details  metav1.StatusDetails

	Items                []Object
	Complete, Restricted bool
	Gaps                 []struct{ Resource, State, Message string }
}

// Metadata is that of an object or of a List.
type Metadata struct {
	metav1.ObjectMeta
	Continue           string
	RemainingItemCount *int64
}

// String gives "namespace/name", or for a Status its code and any name.
func (o Object) String() string {
	if o.Kind == "Status" {
		return strings.TrimSpace(fmt.Sprint(o.Code, " ", o.Details.Name))
	}
	return path.Join(o.Metadata.Namespace, o.Metadata.Name)
}

// WantList returns a List, whose items must be those given, as by [Object.String].
func (c Client) WantList(t testing.TB, target string, want ...string) Object {
	t.Helper()
	var list Object
	Must(t, json.Unmarshal([]byte(c.Want(t, http.StatusOK, target).Body), &list))
	var got []string
	for _, item := range list.Items {
		got = append(got, item.String())
	}
	if diff := cmp.Diff(want, got); diff != "" || list.Kind != "List" {
		t.Fatalf("GET %s gave a %s (-want +got):\n%s", target, list.Kind, diff)
	}
	return list
}

// An Event is one line of a stream.
type Event struct {
	Type   string
	Object Object
	Line   string `json:"-"`
}

// String gives the type and the object. A bookmark is "SYNCED" if it ends the
// current state, and is followed by the state of each gap.
func (e Event) String() string {
	if e.Type != "BOOKMARK" {
		return e.Type + " " + e.Object.String()
	}
	text := e.Type
	if e.Object.Metadata.Annotations[metav1.InitialEventsAnnotationKey] == "true" {
		text = "SYNCED"
	}
	for _, gap := range e.Object.Gaps {
		text += " " + gap.State
	}
	return text
}

// A Stream is an open watch. It reads only when it is asked to.
type Stream struct {
	Close  func()
	reader *bufio.Reader
}

// Watch opens a stream, until the test ends. target must have watch=true.
func (c Client) Watch(t testing.TB, target string) *Stream {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	response, err := c.Open(ctx, target)
	Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		t.Fatalf("GET %s: %s: %s", target, response.Status, body)
	}
	return &Stream{Close: cancel, reader: bufio.NewReader(response.Body)}
}

func (s *Stream) read() (string, error) {
	defer time.AfterFunc(fixture.Timeout, s.Close).Stop()
	return s.reader.ReadString('\n')
}

// Next returns the next event.
func (s *Stream) Next(t testing.TB) Event {
	t.Helper()
	line, err := s.read()
	Must(t, err)
	event := Event{Line: line}
	Must(t, json.Unmarshal([]byte(line), &event))
	return event
}

// Expect reads the given events, as by [Event.String], and returns the last. It
// passes over bookmarks that it is not waiting for, which come with time.
func (s *Stream) Expect(t testing.TB, want ...string) (event Event) {
	t.Helper()
	for _, text := range want {
		deadline := time.Now().Add(fixture.Timeout)
		for event = s.Next(t); event.String() != text; event = s.Next(t) {
			if !strings.HasPrefix(event.String(), "BOOKMARK") || time.Now().After(deadline) {
				t.Fatalf("got %q, want %q: %s", event, text, tail(event.Line, 2000))
			}
		}
	}
	return event
}

// ExpectState reads the current state, which comes in no order, and returns its bookmark.
func (s *Stream) ExpectState(t testing.TB, want ...string) Event {
	t.Helper()
	var got []string
	event := s.Next(t)
	for ; !strings.HasPrefix(event.String(), "SYNCED"); event = s.Next(t) {
		got = append(got, event.String())
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Fatalf("the current state (-want +got):\n%s", diff)
	}
	return event
}

// ExpectEnd reads the given events, after which the stream must end cleanly.
func (s *Stream) ExpectEnd(t testing.TB, want ...string) {
	t.Helper()
	s.Expect(t, want...)
	if line, err := s.read(); !errors.Is(err, io.EOF) || line != "" {
		t.Fatalf("got %q and %v, want the end of the stream", line, err)
	}
}
