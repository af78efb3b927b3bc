//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// The floor asks for the same JSON as an informer, and only counts its lines.
type floor struct {
	ctx    context.Context
	client rest.Interface
	task   protocol.Task
	frames *bufio.Reader
}

func startFloor(ctx context.Context, config *rest.Config, task protocol.Task) (contestant, error) {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	f := &floor{ctx: ctx, client: client, task: task}
	if !task.Streaming {
		body, err := f.open(metav1.ListOptions{ResourceVersion: "0", Limit: 500})
		if err != nil {
			return nil, err
		}
		defer body.Close()
		_, err = io.Copy(io.Discard, body)
		return f, err
	}
	err = f.watch(metav1.ListOptions{SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
	for n := 0; err == nil && n <= task.Objects; n++ { // and the bookmark
		err = f.skipFrame()
	}
	return f, err
}

func (f *floor) follow(changed func(isLast bool)) error {
	if f.frames == nil {
		list, err := dynamic.New(f.client).Resource(f.task.Resource).List(f.ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		if err := f.watch(metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}); err != nil {
			return err
		}
	}
	go func() {
		for f.skipFrame() == nil {
			changed(false)
		}
	}()
	return nil
}

func (f *floor) open(opts metav1.ListOptions) (io.ReadCloser, error) {
	r, root := f.task.Resource, "apis"
	if r.Group == "" {
		root = "api"
	}
	return f.client.Get().AbsPath(path.Join(root, r.Group, r.Version, r.Resource)).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(f.ctx)
}

func (f *floor) watch(opts metav1.ListOptions) error {
	opts.Watch = true
	body, err := f.open(opts)
	f.frames = bufio.NewReaderSize(body, 64<<10)
	return err
}

func (f *floor) skipFrame() error {
	for {
		if _, err := f.frames.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
