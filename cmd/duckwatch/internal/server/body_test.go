package server

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeWriter is a response that waits for its client as a full socket does.
type pipeWriter struct {
	*httptest.ResponseRecorder
	net.Conn
}

func (w pipeWriter) Write(data []byte) (int, error) { return w.Conn.Write(data) }

func TestStalledAnswersAreBoundedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cut, open atomic.Int32
		var running sync.WaitGroup
		o := &outlet{stallTimeout: time.Minute, onCut: func() { cut.Add(1) }}
		stall := func(data []byte) {
			ours, _ := net.Pipe()
			open.Add(1)
			running.Go(func() {
				defer open.Add(-1)
				r := httptest.NewRequestWithContext(withConnection(t.Context(), ours), http.MethodGet, "/", nil)
				o.send(pipeWriter{httptest.NewRecorder(), ours}, r, head{code: http.StatusOK}, data)
			})
			time.Sleep(time.Millisecond)
		}
		large := make([]byte, maxHeld/8)
		for range 20 {
			stall(large)
			stall(large[:smallHold])
		}
		if time.Sleep(2 * holdGrace); cut.Load() != 12 || open.Load() != 28 || o.held.Load() != maxHeld {
			t.Errorf("%d were cut, and %d hold %d bytes; want 8 large ones and all the small ones to be left", cut.Load(), open.Load(), o.held.Load())
		}
		if running.Wait(); o.held.Load() != 0 {
			t.Errorf("%d bytes are counted after the last has timed out", o.held.Load())
		}
	})
}

func TestGzipCanBeReadAsItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var wire bytes.Buffer
	var reader *gzip.Reader
	w := &gzipWriter{to: &wire}
	for range 50 {
		want := make([]byte, 1+random.IntN(1<<random.IntN(17)))
		for i := range want {
			want[i] = byte(random.IntN(4))
		}
		_, err := w.Write(want)
		if reader == nil && err == nil {
			reader, err = gzip.NewReader(&wire)
		}
		wantError(t, err, "")
		got := make([]byte, len(want))
		if _, err := io.ReadFull(reader, got); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("a write of %d bytes does not read back: %v", len(want), err)
		}
	}
	wantError(t, w.Close(), "")
	if rest, err := io.ReadAll(reader); err != nil || len(rest) > 0 {
		t.Errorf("at the end: %d more bytes, and %v", len(rest), err)
	}
}

func TestAcceptsGzip(t *testing.T) {
	for header, want := range map[string]bool{
		"": false, "identity": false, "br": false, "gzip;q=0": false, "br, gzip; q=0.0": false,
		"gzip": true, "GZIP": true, "deflate, gzip, br": true, "br;q=1, gzip;q=0.5": true,
	} {
		if got := acceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {header}}}); got != want {
			t.Errorf("%q: got %t", header, got)
		}
	}
}
