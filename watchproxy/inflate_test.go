package watchproxy_test

import (
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// gzipped sends body, compressed if that is asked for. Only the first of the gzip
// stream's parts is sent unless it is whole, and a watch then stays open.
func gzipped(body string, isWhole bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept-Encoding") != "gzip" {
			_, _ = io.WriteString(w, emptyList)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = io.WriteString(z, body)
		if _ = z.Flush(); isWhole {
			_ = z.Close()
		}
		if _ = http.NewResponseController(w).Flush(); r.FormValue("watch") != "" {
			<-r.Context().Done()
		}
	}
}

type onResponse struct {
	http.RoundTripper
	see func(*http.Response)
}

func (t onResponse) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		t.see(response)
	}
	return response, err
}

func TestGzip(t *testing.T) {
	const start = `{"kind":"WidgetList","apiVersion":"example.com/v1","items":[{` + typeMeta + good + `}`
	// With a Dial, watches go the way of lists, and client-go heeds DisableCompression without TLS.
	dial := (&net.Dialer{}).DialContext
	bothSources(t, func(t *testing.T, connect connect) {
		for _, isOn := range []bool{true, false} {
			config, wasInflated := serve(t, gzipped(start+"]}", true)), false
			config.DisableCompression, config.Dial = !isOn, dial
			config.Wrap(func(base http.RoundTripper) http.RoundTripper {
				return onResponse{base, func(r *http.Response) { wasInflated = r.Uncompressed && r.Header.Get("Content-Encoding") == "" }}
			})
			if list, err := connect(t, config).List(t.Context(), metav1.ListOptions{}); err != nil || (len(list.Items) == 1) != isOn || wasInflated != isOn {
				t.Errorf("with compression %v: %v, %v; inflated below the wrapper: %v", isOn, list, err, wasInflated)
			}
		}
		if list, err := connect(t, serve(t, gzipped(start, false))).List(t.Context(), metav1.ListOptions{}); err == nil {
			t.Errorf("a list that is cut gave %v", list)
		}

		config := serve(t, gzipped(`{"type":"ADDED","object":{`+typeMeta+good+"}}\n", false))
		config.Dial = dial
		stream, err := connect(t, config).Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		if event, err := stream.Next(); err != nil || event.Object.GetName() != "good" {
			t.Errorf("a watch that stays open gave %v, %v", event, err)
		}
	})
}
