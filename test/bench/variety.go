package main

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// written is how many objects of a variety go through the API.
const written = 2250

// A variety is a collection of built-in objects.
type variety struct {
	create func(ctx context.Context, c *collection, i int) (client.Object, error)
	// update makes the next version of obj, which goes straight into etcd. One
	// series of changes has so many updates of each object.
	update  func(obj client.Object, r random)
	updates int
	// copy makes the objects past those that are written, which go straight into etcd.
	copy func(original client.Object, round, i int) (client.Object, error)
}

type varied struct {
	variety
	*collection
	objects []client.Object
	rounds  int // of updates so far
}

func (v variety) fill(ctx context.Context, c *collection) (changer, error) {
	w := &varied{variety: v, collection: c, objects: make([]client.Object, written)}
	if err := each(written, func(i int) (err error) {
		w.objects[i], err = v.create(ctx, c, i)
		return err
	}); err != nil {
		return nil, err
	}
	if err := each(c.size-written, func(i int) error {
		obj, err := v.copy(w.objects[i%written], 1+i/written, written+i)
		if err != nil {
			return err
		}
		return w.encode(ctx, obj)
	}); err != nil {
		return nil, err
	}
	if err := c.awaitServer(ctx); err != nil {
		return nil, err
	}
	others, err := c.client(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=default"})
	if err != nil {
		return nil, err
	}
	c.others = len(others.Items)
	return w, nil
}

func (w *varied) expect(task *protocol.Task) {
	if w.updates > 0 {
		task.Events, task.UntilLast = w.updates*w.size+1, true
	}
}

// change writes in bursts, as fast as the API server follows.
func (w *varied) change(ctx context.Context) error {
	const burst = 50
	if w.updates == 0 {
		return nil
	}
	for range w.updates {
		w.rounds++
		for first := 0; first < w.size; first += burst {
			if err := each(min(burst, w.size-first), func(i int) error { return w.put(ctx, first+i, 1) }); err != nil {
				return err
			}
			if err := w.awaitServer(ctx); err != nil {
				return err
			}
		}
	}
	return w.put(ctx, 0, protocol.LastGeneration)
}

func (w *varied) put(ctx context.Context, i int, generation int64) error {
	obj := w.objects[i]
	w.update(obj, seeded(w.rounds*w.size+i))
	obj.SetGeneration(generation)
	return w.encode(ctx, obj)
}

func (w *varied) encode(ctx context.Context, obj client.Object) error {
	obj.SetResourceVersion("")
	obj.GetObjectKind().SetGroupVersionKind(w.resource.GroupVersion().WithKind(w.kind))
	var stored strings.Builder
	if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(obj, &stored); err != nil {
		return err
	}
	return w.store(ctx, obj.GetNamespace(), obj.GetName(), stored.String())
}

var unrelatedConfigMaps = variety{
	create: func(ctx context.Context, c *collection, i int) (client.Object, error) {
		r := seeded(i)
		return c.server.Client().CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: r.word(20), Labels: r.words(4, 12), Annotations: r.words(3, 40)},
			Data:       r.words(20, 60),
		}, metav1.CreateOptions{})
	},
	update:  func(obj client.Object, r random) { obj.(*corev1.ConfigMap).Data = r.words(20, 60) },
	updates: 2,
}
