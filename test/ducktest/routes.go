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
	client, err := r.client(&rest.Config{Host: "http://ducktest.invalid", Transport: oneObject(obj), QPS: -1})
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

// oneObject answers every list and watch, in memory, with the bytes that a server would send.
type oneObject map[string]any

func (o oneObject) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := map[string]any{"apiVersion": o["apiVersion"], "kind": fmt.Sprint(o["kind"], "List"), "metadata": struct{}{}, "items": []any{o}}
	if request.URL.Query().Get("watch") == "true" {
		answer = map[string]any{"type": "ADDED", "object": o}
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
