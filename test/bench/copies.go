package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

// copies are a large collection. Its models are written through the API, which gives
// them defaults and managed fields. Each object is a model with an identity and times
// of its own. It goes straight into etcd, which takes seconds where the API would take minutes.
type copies struct {
	*collection
	models []model
	series int // of changes so far
}

// A model is an object as JSON, in the pieces between its times.
type model struct {
	uid    string
	pieces []string
}

func copiesOf(modelOf func(n int) (*unstructured.Unstructured, error), count int) func(context.Context, *collection) (changer, error) {
	return func(ctx context.Context, in *collection) (changer, error) {
		c := &copies{collection: in, models: make([]model, count)}
		err := each(count, func(n int) error {
			obj, err := modelOf(n)
			if err == nil {
				c.models[n], err = passThrough(ctx, c.client(metav1.NamespaceDefault), obj)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("write the models: %w", err)
		}
		if err := each(c.size, func(i int) error { return c.put(ctx, i) }); err != nil {
			return nil, err
		}
		return c, c.awaitServer(ctx)
	}
}

// write creates obj and then its status, under two field managers.
func write(ctx context.Context, client dynamic.ResourceInterface, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	status := obj.Object["status"]
	obj, err := client.Create(ctx, obj, metav1.CreateOptions{FieldManager: "deployer"})
	if err != nil || status == nil {
		return obj, err
	}
	obj.Object["status"] = status
	return client.UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: "controller"})
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// passThrough returns what the server makes of obj, and leaves none of it there.
func passThrough(ctx context.Context, client dynamic.ResourceInterface, obj *unstructured.Unstructured) (model, error) {
	finalizers := obj.GetFinalizers()
	obj.SetFinalizers(nil)
	obj, err := write(ctx, client, obj)
	if err != nil {
		return model{}, err
	}
	obj.SetFinalizers(finalizers)
	obj.SetNamespace(blanks(0).team)
	obj.SetResourceVersion("")
	text, err := obj.MarshalJSON()
	if err != nil {
		return model{}, err
	}
	return model{string(obj.GetUID()), timestamp.Split(string(text), -1)}, client.Delete(ctx, obj.GetName(), metav1.DeleteOptions{})
}

// object returns the ith object as JSON. Each series of changes is a new release of it.
func (c *copies) object(i int) (identity, string) {
	n, r, release := i%len(c.models), seeded(i), seeded(-1-i-c.series*c.size)
	m, id := c.models[n], r.identity()
	id.version, id.digest = release.version(), release.word(64)
	var text strings.Builder
	for _, piece := range m.pieces[:len(m.pieces)-1] {
		text.WriteString(piece + r.moment().Format(time.RFC3339))
	}
	text.WriteString(m.pieces[len(m.pieces)-1])
	return id, strings.NewReplacer(append(id.fillIn(blanks(n)), m.uid, r.uid())...).Replace(text.String())
}

func (c *copies) put(ctx context.Context, i int) error {
	id, text := c.object(i)
	return c.store(ctx, id.team, id.name, text)
}

func (*copies) expect(task *protocol.Task) { task.Events = *events }

// change writes objects again at a steady rate.
func (c *copies) change(ctx context.Context) error {
	c.series++
	tick := time.NewTicker(time.Second / time.Duration(*rate))
	defer tick.Stop()
	for i := range *events {
		<-tick.C
		if err := c.put(ctx, i%c.size); err != nil {
			return err
		}
	}
	return nil
}
