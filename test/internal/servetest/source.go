package servetest

import (
	"bufio"
	_ "embed" // for the sample object
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

//go:embed service.yaml
var serviceYAML string

// A Source stands in front of an API server and answers the watch of one
// addressable kind itself, for tests of size that should not wait for etcd.
//
// Object i is named as o000042 is, and starts at resourceVersion i+1.
type Source struct {
	Kubeconfig string
	// Changes are sent to the one watch that is open.
	Changes chan Change

	objects, namespaces int
	template            string
	version             atomic.Int64 // the last that was sent
}

// A Change is a watch event for the object with the given number.
type Change struct {
	Type            string
	Object, Version int
}

// NewSource starts a Source that closes when the test ends. Its objects are in 50 namespaces.
func NewSource(t testing.TB, config *rest.Config, objects int) *Source {
	t.Helper()
	return NewSourceIn(t, config, objects, 50)
}

// NewSourceIn is [NewSource] with a number of namespaces.
func NewSourceIn(t testing.TB, config *rest.Config, objects, namespaces int) *Source {
	t.Helper()
	kind := fixture.Install(t, config, fixture.Labels(map[string]string{"duck.knative.dev/addressable": "true"}))
	obj := unstructured.Unstructured{Object: fixture.YAML(t, serviceYAML)}
	obj.SetGroupVersionKind(kind.GVK())
	obj.SetNamespace("NAMESPACE")
	obj.SetResourceVersion("VERSION")
	obj.SetUID("IDENTITY")
	obj.SetGeneration(1)
	Must(t, unstructured.SetNestedField(obj.Object, "2026-01-01T00:00:00Z", "metadata", "creationTimestamp"))
	template, err := json.Marshal(obj.Object)
	Must(t, err)
	s := &Source{objects: objects, namespaces: namespaces, template: string(template), Changes: make(chan Change), Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}

	target, err := url.Parse(config.Host)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	Must(t, err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("/apis/"+kind.GVR().Group+"/v1/"+kind.GVR().Resource, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.FormValue("watch") == "true":
			s.stream(w, r, kind.GVK().GroupVersion().String())
		case r.FormValue("limit") == "1": // an informer that has heard nothing for a while checks the version
			fmt.Fprintf(w, `{"kind":"WidgetList","metadata":{"resourceVersion":"%d"},"items":[]}`, s.version.Load())
		default:
			t.Errorf("the source serves no plain list, such as %s", r.URL)
		}
	})
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	Must(t, serving.WriteKubeconfig(s.Kubeconfig, "source", &rest.Config{Host: front.URL}))
	return s
}

func (s *Source) stream(w http.ResponseWriter, r *http.Request, apiVersion string) {
	out := bufio.NewWriter(w)
	var timeout <-chan time.Time
	if r.FormValue("sendInitialEvents") == "true" {
		for i := range s.objects {
			s.write(out, Change{"ADDED", i, i + 1})
		}
		fmt.Fprintf(out, `{"type":"BOOKMARK","object":{"apiVersion":%q,"kind":"Widget","metadata":{"resourceVersion":"%d","annotations":{"k8s.io/initial-events-end":"true"}}}}`+"\n", apiVersion, s.objects)
	} else if length, err := time.ParseDuration(r.FormValue("timeoutSeconds") + "s"); err == nil {
		timeout = time.After(length)
	}
	for out.Flush() == nil && http.NewResponseController(w).Flush() == nil {
		select {
		case c := <-s.Changes:
			s.write(out, c)
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (s *Source) write(w io.Writer, c Change) {
	s.version.Store(int64(c.Version))
	object := strings.ReplaceAll(s.template, "NAMESPACE", fmt.Sprint("team-", c.Object%s.namespaces))
	object = strings.ReplaceAll(object, "NAME", fmt.Sprintf("o%06d", c.Object))
	object = strings.Replace(object, "IDENTITY", uuid.NewMD5(uuid.Nil, fmt.Append(nil, c.Object)).String(), 1)
	fmt.Fprintf(w, `{"type":%q,"object":%s}`+"\n", c.Type, strings.Replace(object, "VERSION", strconv.Itoa(c.Version), 1))
}
