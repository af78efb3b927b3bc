// Package gate_test runs package gate against a real API server. The rules are
// tested through the command, in test/cli and test/e2e/cli.
package gate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
)

const (
	healthy = `status: {conditions: [{type: Ready, status: "True"}]}`
	failed  = `status: {conditions: [{type: Stalled, status: "True", reason: Stuck}]}`
)

type objects = []*unstructured.Unstructured

// waitAnd runs a wait, and calls act once an item's text has had cue in it.
func waitAnd(t *testing.T, config *rest.Config, applied objects, options gate.Options, cue string, act func()) (*gate.Result, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), fixture.Timeout)
	defer cancel()
	options.Progress = func(r *gate.Result) {
		if act != nil && strings.Contains(fmt.Sprint(r.Items), cue) {
			act()
			act = nil
		}
	}
	result, err := gate.Wait(ctx, config, applied, options)
	if act != nil {
		t.Errorf("the progress never had %q; the wait gave %v, %v", cue, result, err)
	}
	return result, err
}

// An expiring context meets its deadline when it is cancelled.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestWait(t *testing.T) {
	server := pond.New(t)
	run := func(name string, test func(*testing.T, *fixture.Kind, *faultproxy.Proxy)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fixture.Install(t, server.Config(), fixture.StatusSubresource()), faultproxy.New(t, server.Config(), faultproxy.Options{}))
		})
	}

	for _, old := range []string{healthy, failed} {
		run("an older generation is not judged", func(t *testing.T, widgets *fixture.Kind, proxy *faultproxy.Proxy) {
			applied := widgets.PutYAML(t, `{metadata: {name: a}, `+old+`}`)
			applied.SetGeneration(2) // as a server that is ahead of ours would return it
			_, err := waitAnd(t, proxy.Config(), objects{applied}, gate.Options{}, "generation 2 was applied", func() {
				widgets.PutYAML(t, `{metadata: {name: a}, `+healthy+`}`)
				widgets.PutYAML(t, `{metadata: {name: a}, spec: {size: 2}, `+healthy+`}`)
			})
			if err != nil {
				t.Error(err)
			}
		})
	}

	run("the error says what the result says", func(t *testing.T, widgets *fixture.Kind, proxy *faultproxy.Proxy) {
		broken, unseen := widgets.PutYAML(t, `{metadata: {name: a}, `+failed+`}`), widgets.PutYAML(t, `{metadata: {name: b}}`)
		result, err := gate.Wait(t.Context(), proxy.Config(), objects{broken}, gate.Options{})
		if err == nil || result.Outcome != gate.Failed || len(result.Causes) != 1 || !strings.Contains(err.Error(), "Cause: "+broken.GetKind()+"/a") {
			t.Errorf("a failure gave %+v, %v", result, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cancelling := gate.Options{Progress: func(r *gate.Result) {
			if r.Items[0].Judgement != nil {
				cancel()
			}
		}}
		result, err = gate.Wait(ctx, proxy.Config(), objects{unseen}, cancelling)
		if !errors.Is(err, context.Canceled) || result.Outcome != gate.Timeout || result.Causes != nil {
			t.Errorf("a cancellation gave %+v, %v", result, err)
		}

		ctx, cancel = context.WithCancel(t.Context())
		defer cancel()
		result, err = gate.Wait(expiring{ctx}, proxy.Config(), objects{unseen}, cancelling)
		if !errors.Is(err, context.DeadlineExceeded) || result.Outcome != gate.Timeout || len(result.Causes) != 1 {
			t.Errorf("a deadline gave %+v, %v", result, err)
		}
	})

	run("what cannot be waited for is refused", func(t *testing.T, _ *fixture.Kind, proxy *faultproxy.Proxy) {
		type custom struct{ metav1.PartialObjectMetadata }
		_, none := gate.Wait(t.Context(), proxy.Config(), objects{}, gate.Options{})
		_, kindless := gate.Wait(t.Context(), proxy.Config(), []*custom{{}}, gate.Options{})
		_, nameless := gate.Wait(t.Context(), proxy.Config(), []*corev1.Pod{{}}, gate.Options{})
		_, null := gate.Wait(t.Context(), proxy.Config(), []*corev1.Pod{nil}, gate.Options{})
		for want, err := range map[string]error{"no object": none, "Options.Scheme": kindless, "a Pod, has no name": nameless, "is nil": null} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})

	for _, tc := range []struct {
		name              string
		namespaces, each  int
		refusals, watches int
	}{
		{"a small release reads nothing but its own", 1, 3, 0, 3},
		{"a namespace shares a watch", 1, 40, 0, 1},
		{"many namespaces share a watch", 130, 1, 0, 1},
		{"a refusal narrows the watch", 130, 1, 1, 130},
	} {
		run(tc.name, func(t *testing.T, widgets *fixture.Kind, proxy *faultproxy.Proxy) {
			var applied objects
			widgets.PutMany(t, tc.namespaces*tc.each, func(i int) map[string]any {
				obj := &unstructured.Unstructured{Object: fixture.YAML(t, fmt.Sprintf(`{metadata: {name: o%d, namespace: n%d}, %s}`, i, i/tc.each, healthy))}
				obj.SetGroupVersionKind(widgets.GVK())
				applied = append(applied, obj)
				return obj.Object
			})
			widgets.PutYAML(t, `{metadata: {name: unnamed, namespace: n0}, `+failed+`}`)
			if tc.refusals > 0 {
				proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Times: tc.refusals, Fault: faultproxy.Status(http.StatusForbidden)})
			}
			config := proxy.Config()
			config.QPS = 0
			result, err := waitAnd(t, config, applied, gate.Options{}, "", nil)
			if err != nil || len(result.Items) != len(applied) {
				t.Fatalf("got %v, %v", result, err)
			}
			scopes := map[string]bool{}
			for _, request := range proxy.RequestsFor(faultproxy.AnyWatch, widgets.GVR()) {
				if request.Code == http.StatusOK {
					scopes[request.Namespace+" "+request.Query.Get("fieldSelector")] = true
				}
			}
			if len(scopes) != tc.watches {
				t.Errorf("it watched %v, want %d scopes", scopes, tc.watches)
			}
		})
	}
}
