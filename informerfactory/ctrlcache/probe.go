package ctrlcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/informerfactory/internal/informer"
	"github.com/duckwatch/duckwatch/internal/apitype"
	"github.com/duckwatch/duckwatch/internal/logbridge"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// controller-runtime works out each informer's namespace and selectors from four
// levels of defaults, and hands over only a ListerWatcher that closes over them.
// So that ListerWatcher is asked for a watch, and its request is read instead of
// being sent. No rule of cache.Options is repeated here.

// A probe, in a request's context, is given the request.
type probe struct{ request *http.Request }

type probeKey struct{}

func answeringProbes(client *http.Client) *http.Client {
	out := *client
	out.Transport = probeTransport{cmp.Or(client.Transport, http.DefaultTransport)}
	return &out
}

type probeTransport struct{ next http.RoundTripper }

func (t probeTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t probeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	p, ok := request.Context().Value(probeKey{}).(*probe)
	if !ok {
		return t.next.RoundTrip(request)
	}
	p.request = request
	// An error would count as a failed request in client-go's metrics.
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody, Request: request}, nil
}

// specOf returns what lw would read, as objects like example.
func (c *wholeCache) specOf(lw toolscache.ListerWatcher, example runtime.Object) (spec informer.Spec, err error) {
	var p probe
	w, err := toolscache.ToListerWatcherWithContext(lw).WatchWithContext(context.WithValue(context.Background(), probeKey{}, &p), metav1.ListOptions{})
	if err == nil {
		w.Stop()
	}
	if p.request == nil {
		return spec, cmp.Or(err, errors.New("its watch did not go through the HTTP client"))
	}
	mapping, namespace, err := c.resourceAt(p.request.URL.Path, example)
	if err != nil {
		return spec, err
	}
	shape, err := shapeOf(example, apitype.Type{
		Kind:     mapping.GroupVersionKind,
		Protobuf: strings.HasPrefix(p.request.Header.Get("Accept"), runtime.ContentTypeProtobuf),
	})
	if err != nil {
		return spec, err
	}
	spec.Logger, spec.KeepsLastGood = logbridge.Zap(c.log), !c.options.StandIns
	spec.Source = watchproxy.Source{
		Client: c.client, Resource: mapping.Resource, Namespace: namespace, Shape: shape, KeepManagedFields: true,
	}
	query := p.request.URL.Query()
	spec.NoBookmarks = query.Get("allowWatchBookmarks") != "true"
	if spec.Labels, err = labels.Parse(query.Get("labelSelector")); err == nil {
		spec.Fields, err = fields.ParseSelector(query.Get("fieldSelector"))
	}
	return spec, err
}

// resourceAt finds which of example's kinds a URL's path is for, and in what namespace.
func (c *wholeCache) resourceAt(urlPath string, example runtime.Object) (_ *meta.RESTMapping, namespace string, _ error) {
	kinds := []schema.GroupVersionKind{example.GetObjectKind().GroupVersionKind()}
	if _, isMetadata := example.(*metav1.PartialObjectMetadata); !isMetadata {
		kinds, _, _ = c.scheme.ObjectKinds(example) // with none, nothing is found below
	}
	parent, resource := path.Dir(urlPath), path.Base(urlPath)
	if above := path.Dir(parent); path.Base(above) == "namespaces" {
		parent, namespace = path.Dir(above), path.Base(parent)
	}
	for _, gvk := range kinds {
		if !strings.HasSuffix(parent, "/"+cmp.Or(gvk.Group, "api")+"/"+gvk.Version) {
			continue
		}
		if mapping, err := c.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil && mapping.Resource.Resource == resource {
			return &meta.RESTMapping{Resource: gvk.GroupVersion().WithResource(resource), GroupVersionKind: gvk}, namespace, nil
		}
	}
	return nil, "", fmt.Errorf("none of its kinds is served at %s", urlPath)
}
