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

// A variety is a small collection whose objects are each written through the API.
type variety struct {
	create func(ctx context.Context, c *collection, i int) (client.Object, error)
	// update makes the next version of obj, which goes straight into etcd. One
	// series of changes has so many updates of each object.
	update  func(obj client.Object, r random)
	updates int
}

type written struct {
	variety
	*collection
	objects []client.Object
	rounds  int // of updates so far
}

func (v variety) fill(ctx context.Context, c *collection) (changer, error) {
	w := &written{variety: v, collection: c, objects: make([]client.Object, c.size)}
	if err := each(c.size, func(i int) (err error) {
		w.objects[i], err = v.create(ctx, c, i)
		return err
	}); err != nil {
		return nil, err
	}
	others, err := c.client(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=default"})
	if err != nil {
		return nil, err
	}
	c.others = len(others.Items)
	return w, nil
}

func (w *written) expect(task *protocol.Task) { task.Events, task.UntilLast = w.updates*w.size+1, true }

// change writes in bursts, as fast as the API server follows.
func (w *written) change(ctx context.Context) error {
	const burst = 50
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

func (w *written) put(ctx context.Context, i int, generation int64) error {
	obj := w.objects[i]
	w.update(obj, seeded(w.rounds*w.size+i))
	obj.SetGeneration(generation)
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
