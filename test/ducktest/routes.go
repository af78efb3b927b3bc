package ducktest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// A route is one way by which an object becomes a duck.
type route struct {
	name          string
	direct, watch bool
}

var routes = []route{
	{"dynamic list", false, false}, {"dynamic watch", false, true},
	{"direct list", true, false}, {"direct watch", true, true},
}

func (r route) read(ctx context.Context, shape duck.Shape, obj map[string]any) (duck.Object, error) {
	client, err := r.client(inMemory(oneObject(obj)))
	if err != nil {
		return nil, err
	}
	source := watchproxy.Source{Client: client, Shape: shape, Resource: schema.GroupVersionResource{Version: "v1", Resource: "examples"}}
	if r.watch {
		stream, err := source.Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		event, err := stream.Next()
		return event.Object, err
	}
	list, err := source.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	if len(list.Items) != 1 {
		return nil, fmt.Errorf("one object was sent and %d were listed", len(list.Items))
	}
	return list.Items[0], nil
}

func (r route) client(config *rest.Config) (dynamic.Interface, error) {
	if r.direct {
		return watchproxy.NewClient(config)
	}
	return dynamic.NewForConfig(config)
}

// oneObject answers every list and watch.
func oneObject(obj map[string]any) inMemoryServer {
	return func(request *http.Request) (any, error) {
		if request.URL.Query().Get("watch") == "true" {
			return map[string]any{"type": "ADDED", "object": obj}, nil
		}
		return map[string]any{"apiVersion": obj["apiVersion"], "kind": fmt.Sprint(obj["kind"], "List"), "metadata": struct{}{}, "items": []any{obj}}, nil
	}
}

// An inMemoryServer is a transport that sends its answers as the bytes that a server would.
type inMemoryServer func(*http.Request) (answer any, _ error)

func inMemory(server inMemoryServer) *rest.Config {
	return &rest.Config{Host: "http://ducktest.invalid", Transport: server, QPS: -1}
}

func (serve inMemoryServer) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := serve(request)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK, Request: request,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}
