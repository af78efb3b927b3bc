package samples

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/duckwatch/duckwatch/test/pond"
)

// beat is the time between scenes.
const beat = 1250 * time.Millisecond

// scene is one state of one object.
type scene struct {
	kind          kind
	name          string
	spec          fields
	ready, reason string
	url           string
}

// fields is part of an unstructured object.
type fields = map[string]any

const (
	shopURL   = "https://shop.pond.example"
	ordersURL = "http://orders.pond.example:8080"
)

var (
	blue, green = fields{"image": "shop:blue"}, fields{"image": "shop:green"}
	ordersSpec  = fields{"capacity": int64(1000)}
	tickerSpec  = fields{"every": "1m", "sink": fields{"ref": fields{"apiVersion": queue.gvr().GroupVersion().String(), "kind": queue.name, "name": "orders"}}}

	// still is the object that never changes.
	still = scene{website, "blog", fields{"image": "blog:stable"}, "True", "", "https://blog.pond.example"}

	// scenes repeat. Each object starts as its last scene leaves it.
	scenes = []scene{
		{website, "shop", green, "Unknown", "Deploying", ""},
		{website, "shop", green, "Unknown", "AwaitingCertificate", "http://shop.pond.example"},
		{website, "shop", green, "True", "", shopURL},
		// The schema allows this string, but it is no URL: malformed as an addressable.
		{queue, "orders", ordersSpec, "True", "", "http://orders.pond.example:PORT"},
		{ticker, "heartbeat", tickerSpec, "False", "SinkNotResolved", ""},
		{queue, "orders", ordersSpec, "True", "", ordersURL},
		{ticker, "heartbeat", tickerSpec, "True", "", ordersURL},
		{website, "shop", blue, "False", "RevisionMissing", ""},
	}
)

// Story changes the sample objects, in a loop of ten seconds.
type Story struct {
	client dynamic.Interface
	// release has the stages of a release that are still to come.
	release []stage
}

// Install creates the sample kinds, and their objects in the default namespace.
func Install(ctx context.Context, server *pond.Server) (*Story, error) {
	if err := install(ctx, server, website, queue, ticker); err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(server.Config())
	if err != nil {
		return nil, err
	}
	s := &Story{client: client}
	opening := map[string]scene{still.name: still}
	for _, sc := range scenes {
		opening[sc.name] = sc
	}
	for _, sc := range opening {
		if err := s.show(ctx, sc); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Play repeats the story until ctx ends. The pond is the user's to change, so a
// deleted object comes back with its next scene, a deleted kind drops out of
// the story, and any other failure is reported and the story goes on.
func (s *Story) Play(ctx context.Context, report func(error)) {
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for i := 0; ; i = (i + 1) % len(scenes) {
		select {
		case <-ctx.Done():
			return
		case <-beats.C:
		}
		for _, err := range []error{s.show(ctx, scenes[i]), s.advanceRelease(ctx)} {
			if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				report(err)
			}
		}
	}
}

func (s *Story) show(ctx context.Context, sc scene) error {
	obj := sc.kind.object(metav1.NamespaceDefault, sc.name)
	obj.Object["spec"] = sc.spec
	_, err := s.put(ctx, sc.kind, obj, sc.status)
	return err
}

// put applies obj, and then the status for the generation that this gives it.
func (s *Story) put(ctx context.Context, k kind, obj *unstructured.Unstructured, status func(generation int64) fields) (*unstructured.Unstructured, error) {
	client := s.client.Resource(k.gvr()).Namespace(obj.GetNamespace())
	opts := metav1.ApplyOptions{FieldManager: "duckpond", Force: true}
	stored, err := client.Apply(ctx, obj.GetName(), obj, opts)
	if err == nil {
		report := k.object(obj.GetNamespace(), obj.GetName())
		report.Object["status"] = status(stored.GetGeneration())
		_, err = client.ApplyStatus(ctx, obj.GetName(), report, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("update the sample %s %s: %w", k.name, obj.GetName(), err)
	}
	return stored, nil
}

func (k kind) object(namespace, name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(k.gvr().GroupVersion().WithKind(k.name))
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

func (sc scene) status(generation int64) fields {
	condition := fields{"type": "Ready", "status": sc.ready, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339)}
	if sc.reason != "" {
		condition["reason"] = sc.reason
	}
	status := fields{"observedGeneration": generation, "conditions": []any{condition}}
	switch {
	case sc.url == "":
	case sc.kind == ticker:
		status["sinkUri"] = sc.url
	default:
		status["address"] = fields{"url": sc.url}
	}
	return status
}
