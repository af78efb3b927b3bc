package serve

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestPagesAreOfOneMoment(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	for _, name := range []string{"a", "c", "e", "g", "i"} {
		put(t, widgets, `name: `+name, ready)
	}
	put(t, widgets, `name: b, labels: {tier: web}`, notReady)
	r.start(t)
	replica := r.Client
	r.start(t)
	const list = "/ducks/addressable?state=ready&limit=2&continue="
	remaining := func(n *int64) int64 {
		if n == nil {
			return -1
		}
		return *n
	}

	first := r.WantList(t, list, "default/a", "default/c").Metadata
	widgets.Delete(t, "", "c")
	widgets.Delete(t, "", "e")
	put(t, widgets, `name: d`, ready)
	r.Await(t, 200, "/ducks/addressable", `"name":"d"`)

	r.WantList(t, list+first.Continue, "default/e", "default/g") // a page can be asked for again
	second := r.WantList(t, list+first.Continue, "default/e", "default/g").Metadata
	if warning := r.Get(t, list+first.Continue).Header.Get("Warning"); warning != "" {
		t.Errorf("a page of the same moment has the warning %s", warning)
	}
	last := r.WantList(t, list+second.Continue, "default/i").Metadata
	if remaining(first.RemainingItemCount) != 3 || remaining(second.RemainingItemCount) != 1 || last.RemainingItemCount != nil || last.Continue != "" {
		t.Errorf("the pages have %+v, %+v and %+v", first, second, last)
	}

	other := replica.WantList(t, list+first.Continue, "default/d", "default/g").Metadata
	if !strings.Contains(replica.Get(t, list+first.Continue).Header.Get("Warning"), "later moment") || other.RemainingItemCount != nil {
		t.Errorf("another replica does not say that its page is of another moment: %+v", other)
	}
	replica.WantList(t, list+other.Continue, "default/i")

	if exact := r.WantList(t, "/ducks/addressable?labelSelector=tier&limit=1", "default/b"); exact.Metadata.Continue != "" {
		t.Error("a page with the last item is not the last")
	}
	r.Want(t, 400, list+"nonsense")
	r.Want(t, 400, "/ducks/source?continue="+first.Continue)
}

func TestAnswersAreGzippedOnRequest(t *testing.T) {
	r := newRig(t)
	r.install(t).PutMany(t, 20, func(i int) map[string]any {
		return map[string]any{"metadata": map[string]any{"name": strings.Repeat("w", i+1), "annotations": map[string]any{"padding": strings.Repeat("x", 20<<10)}}}
	})
	r.start(t)
	get := func(target, coding string) (string, int64) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL+target, nil)
		must(t, err)
		request.Header.Set("Accept-Encoding", coding)
		response, err := r.HTTP.Do(request)
		must(t, err)
		defer response.Body.Close()
		wire := &io.LimitedReader{R: response.Body, N: 1 << 30}
		var body io.Reader = wire
		if got := response.Header.Get("Content-Encoding"); (got == "gzip") != (coding == "gzip") {
			t.Fatalf("%s: asked for %s, and got %q", target, coding, got)
		} else if got == "gzip" {
			body, err = gzip.NewReader(wire)
			must(t, err)
		}
		text, err := io.ReadAll(body)
		must(t, err)
		return string(text), 1<<30 - wire.N
	}
	for _, target := range []string{"/ducks/addressable", watchAll + "&as=rows&timeoutSeconds=2", "/"} {
		plain, plainSize := get(target, "identity")
		if zipped, size := get(target, "gzip"); zipped != plain || size > plainSize/2 {
			t.Errorf("%s: %d bytes unzip to %d, want a fraction of %d and the same text", target, size, len(zipped), plainSize)
		}
	}
	for target, want := range map[string]string{"/ducks": `"addressable"`, "/metrics": "duckwatch_objects", "/geese": "NotFound"} {
		if text, _ := get(target, "gzip"); !strings.Contains(text, want) {
			t.Errorf("%s lacks %s: %s", target, want, text)
		}
	}
}
