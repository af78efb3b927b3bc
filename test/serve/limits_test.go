package serve

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func TestClientLimit(t *testing.T) {
	r := newRig(t)
	r.start(t, "--max-clients=2")
	first := r.Watch(t, watchAll)
	r.Watch(t, watchAll)

	if r.Want(t, 429, watchAll).Header.Get("Retry-After") == "" {
		t.Error("no Retry-After header")
	}
	r.Want(t, 200, "/readyz")
	r.Await(t, 200, "/metrics", `duckwatch_watch_clients{duck="addressable"} 2`)
	first.Close()
	r.Await(t, 200, "/ducks/addressable")
}

func TestConnectionsPastTheCapWait(t *testing.T) {
	r := newRig(t)
	r.start(t, "--max-clients=1")
	ask := func() net.Conn {
		c, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
		must(t, err)
		t.Cleanup(func() { c.Close() })
		_, err = io.WriteString(c, "GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
		return c
	}
	answer := func(c net.Conn, patience time.Duration) error {
		must(t, c.SetReadDeadline(time.Now().Add(patience)))
		_, err := bufio.NewReaderSize(c, 16).ReadString('\n')
		return err
	}
	open := make([]net.Conn, 1001)
	for i := range open {
		open[i] = ask()
	}
	for _, c := range open {
		must(t, answer(c, fixture.Timeout))
	}
	waiting := ask()
	if err := answer(waiting, time.Second); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection past the cap got %v, want it to wait", err)
	}
	open[0].Close()
	must(t, answer(waiting, fixture.Timeout))
}

func TestQuietStreamHasAHeartbeatAndIsNotCut(t *testing.T) {
	r := newRig(t)
	r.start(t, "--heartbeat-interval=1s", "--stall-timeout=500ms")
	stream := r.Watch(t, watchAll)
	stream.ExpectState(t)
	for range 3 {
		if event := stream.Next(t); event.String() != "BOOKMARK" || !strings.Contains(event.Line, `"heartbeatSeconds":1,"complete":true`) {
			t.Fatalf("got %s, want a bookmark", event.Line)
		}
	}
}

// putLarge makes more than the kernel takes before the server's writes begin to wait.
func putLarge(t *testing.T, kind *fixture.Kind, round int) {
	kind.PutMany(t, 60, func(i int) map[string]any {
		annotations := map[string]any{"round": fmt.Sprint(round), "padding": strings.Repeat("x", 200<<10)}
		return map[string]any{"metadata": map[string]any{"name": fmt.Sprint("w", i), "annotations": annotations}}
	})
}

func TestClientThatReadsNothingIsCut(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	putLarge(t, widgets, 0)
	stall := func(target string) *http.Response {
		r.HTTP.Transport.(*http.Transport).DisableCompression = true
		response, err := r.Open(t.Context(), target)
		must(t, err)
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", target, response.Status)
		}
		return response
	}
	wantCut := func(body io.Reader) {
		t.Helper()
		if n, err := io.Copy(io.Discard, body); err == nil {
			t.Errorf("the answer ended well after %d bytes, want it to be cut", n)
		}
	}

	r.start(t, "addressable", "--stall-timeout=1s", "--max-clients=1")
	r.Await(t, 200, "/readyz")
	for _, target := range []string{"/ducks/addressable", watchAll} {
		response := stall(target)
		defer response.Body.Close()
		r.Await(t, 200, "/ducks/addressable?name=none") // its place is free again
		wantCut(response.Body)
	}

	// A list whose moment has been given up must not look whole.
	r.start(t, "addressable", "--max-backlog=1Ki")
	r.Await(t, 200, "/readyz")
	response := stall("/ducks/addressable")
	defer response.Body.Close()
	putLarge(t, widgets, 1)
	putLarge(t, widgets, 2)
	r.Await(t, 200, "/metrics", `duckwatch_events_encoded_total{duck="addressable"} 180`)
	wantCut(response.Body)
	r.Await(t, 200, "/metrics", "duckwatch_slow_clients_cut_total 1")
}
