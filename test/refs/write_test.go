package refs

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	kapis "knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

type channel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Subscribers []subscriber `json:"subscribers"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase,omitempty"`
	} `json:"status"`
}

type subscriber struct {
	Name string `json:"name"`
}

const threeSubscribers = `{metadata: {name: c}, spec: {x: 1, subscribers: [{name: a, x: 2}, {name: b, x: null}, {name: c, x: 4}]}}`

func asChannel(u *unstructured.Unstructured) *channel {
	return duck.Convert(duck.ShapeOf(&channel{}), u).(*channel)
}

func unsubscribe(name string) func(*channel) error {
	return func(c *channel) error {
		c.Spec.Subscribers = slices.DeleteFunc(c.Spec.Subscribers, func(s subscriber) bool { return s.Name == name })
		return nil
	}
}

func markReady(c *channel) error {
	c.Status.Phase = "Ready"
	return nil
}

func changed(t *testing.T, before *channel, changes ...func(*channel) error) *channel {
	t.Helper()
	after, err := duck.Copy(before)
	for _, change := range changes {
		err = errors.Join(err, change(after))
	}
	if err != nil {
		t.Fatal(err)
	}
	return after
}

func wantStored(t *testing.T, kind *fixture.Kind, field, want string) {
	t.Helper()
	if diff := cmp.Diff(fixture.YAML(t, want), kind.Get(t, "", "c").Object[field]); diff != "" {
		t.Errorf("stored %s (-want +got):\n%s", field, diff)
	}
}

func TestPatchKeepsUnknownFieldsAndRefusesAStaleCopy(t *testing.T) {
	t.Parallel()
	kind, resolver := fixture.Install(t, server.Config()), newResolver(t, server.Config(), refs.Options{})
	before := asChannel(kind.PutYAML(t, threeSubscribers))
	before.ManagedFields = nil
	written, err := refs.Patch(t.Context(), resolver, before, changed(t, before, unsubscribe("a")))
	if err != nil {
		t.Fatal(err)
	}
	if _, err = refs.Patch(t.Context(), resolver, before, changed(t, before, unsubscribe("b"))); !apierrors.IsConflict(err) {
		t.Errorf("from a stale copy: got %v, want a Conflict", err)
	}
	wantStored(t, kind, "spec", "{x: 1, subscribers: [{name: b, x: null}, {name: c, x: 4}]}")
	if _, err = refs.Patch(t.Context(), resolver, written, changed(t, written, unsubscribe("b"))); err != nil {
		t.Errorf("from what Patch returned: %v", err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAWriteBetweenTheReadAndThePatchIsAConflict(t *testing.T) {
	t.Parallel()
	kind, config := fixture.Install(t, server.Config()), server.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPatch {
				if _, err := kind.TryPut(r.Context(), map[string]any{"metadata": map[string]any{"name": "c"}}); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(r)
		})
	})
	before := asChannel(kind.PutYAML(t, threeSubscribers))
	if _, err := refs.Patch(t.Context(), newResolver(t, config, refs.Options{}), before, changed(t, before, unsubscribe("c"))); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a Conflict", err)
	}
}

func TestWorkersThatEachRemoveAnEntryAllSucceed(t *testing.T) {
	t.Parallel()
	const workers = 8
	kind, resolver := fixture.Install(t, server.Config()), newResolver(t, server.Config(), refs.Options{})
	var all, kept []string
	for n := range workers {
		kept = append(kept, fmt.Sprintf("{name: keep%d, x: %[1]d}", n))
		all = append(all, fmt.Sprintf("{name: drop%d, x: gone}", n), kept[n])
	}
	cached := asChannel(kind.PutYAML(t, "metadata: {name: c}\nspec: {subscribers: ["+strings.Join(all, ",")+"]}"))
	var running, haveRead sync.WaitGroup
	haveRead.Add(workers)
	for n := range workers {
		meet := sync.OnceFunc(func() { // so that all start from one version
			haveRead.Done()
			haveRead.Wait()
		})
		running.Go(func() {
			defer meet()
			_, err := refs.Edit(t.Context(), resolver, cached, func(c *channel) error {
				meet()
				return unsubscribe(fmt.Sprintf("drop%d", n))(c)
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	wantStored(t, kind, "spec", "subscribers: ["+strings.Join(kept, ",")+"]")
}

func TestStatusIsWrittenWithOrWithoutASubresource(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]fixture.Option{"with": {fixture.StatusSubresource()}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			kind, resolver := fixture.Install(t, server.Config(), opts...), newResolver(t, server.Config(), refs.Options{})
			before := asChannel(kind.PutYAML(t, threeSubscribers))
			_, err := refs.PatchStatus(t.Context(), resolver, before, changed(t, before, markReady, unsubscribe("a")))
			if err == nil || !strings.Contains(err.Error(), "cannot change /spec") {
				t.Errorf("a status write that changes spec: %v", err)
			}
			if _, err := refs.PatchStatus(t.Context(), resolver, before, changed(t, before, markReady)); err != nil {
				t.Fatal(err)
			}
			wantStored(t, kind, "status", "phase: Ready")

			kind.PutYAML(t, "metadata: {name: c}\nstatus: {x: 1}")
			if _, err := refs.EditStatus(t.Context(), resolver, before, markReady); err != nil {
				t.Fatal(err)
			}
			wantStored(t, kind, "status", "{phase: Ready, x: 1}")
		})
	}
}

func TestAnEditAgainstADefaultIsWrittenOrIgnored(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		must(t, yaml.Unmarshal([]byte(`properties: {spec: {type: object, properties: {
  enabled: {type: boolean, default: true},
  lines: {type: array, items: {type: string}, default: [a]}}}}`), crd.Spec.Versions[0].Schema.OpenAPIV3Schema))
	})
	resolver := newResolver(t, server.Config(), refs.Options{})
	for name, tc := range map[string]struct {
		stored       string
		change       func(*switchboard)
		want, reason string
	}{
		"a false":                      {"{}", func(s *switchboard) { s.Spec.Enabled = false }, "{enabled: false, lines: [a]}", ""},
		"a list that comes back":       {"{}", func(s *switchboard) { s.Spec.Lines = nil }, "{enabled: true, lines: [a]}", "Ignored"},
		"a list that gets its default": {"{lines: [b]}", func(s *switchboard) { s.Spec.Lines = nil }, "{enabled: true, lines: [a]}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			kind.PutYAML(t, "metadata: {name: c}\nspec: "+tc.stored)
			_, err := refs.Edit(t.Context(), resolver, switchboardOf(kind), func(s *switchboard) error { tc.change(s); return nil })
			if refs.Reason(err) != tc.reason {
				t.Errorf("got %v, want the reason %q", err, tc.reason)
			}
			wantStored(t, kind, "spec", tc.want)
		})
	}
}

type errand struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image   string             `json:"image"`
		Timeout metav1.Duration    `json:"timeout,omitempty"`
		Size    resource.Quantity  `json:"size,omitempty"`
		Port    intstr.IntOrString `json:"port,omitempty"`
		URL     kapis.URL          `json:"url"`
		Delay   metav1.Duration    `json:"delay"`
		Grace   *metav1.Duration   `json:"grace,omitempty"`
	} `json:"spec"`
}

func TestAnApplyLeavesOutTheZeroOfAStructThatEncodesItself(t *testing.T) {
	t.Parallel()
	kind, partial := fixture.Install(t, server.Config()), &errand{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "c"}}
	kind.PutYAML(t, "{metadata: {name: c}, spec: {timeout: 5m, size: 10Gi, port: 8080, url: 'http://a', delay: 1s, grace: 1s}}")
	partial.SetGroupVersionKind(kind.GVK())
	partial.Spec.Image, partial.Spec.Grace = "new", &metav1.Duration{}
	resolver := newResolver(t, server.Config(), refs.Options{}).With(refs.FieldManager("me"), refs.Force())
	must(t, errOf(refs.Apply(t.Context(), resolver, partial)))
	wantStored(t, kind, "spec", "{image: new, timeout: 5m, size: 10Gi, port: 8080, url: 'http://a', delay: 0s, grace: 0s}")
}

func TestAKindThatLosesItsScaleIsNotAbsent(t *testing.T) {
	t.Parallel()
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		must(t, yaml.Unmarshal([]byte(`scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}`), &crd.Spec.Versions[0].Subresources))
	})
	kind.PutYAML(t, "{metadata: {name: a}, spec: {replicas: 2}}")
	resolver, all := newResolver(t, server.Config(), refs.Options{}), refTo(kind, "")
	referrer := newReferrer(resolver)
	scale, err := refs.Get[*refs.Scale](t.Context(), referrer, refTo(kind, "a"))
	must(t, err)
	patchCRD(t, kind, `[{"op": "remove", "path": "/spec/versions/0/subresources"}]`)
	all.Selector = &metav1.LabelSelector{}
	fixture.Eventually(t, func() error {
		for call, err := range map[string]error{
			"Get":  errOf(refs.Get[*refs.Scale](t.Context(), referrer, refTo(kind, "a"))),
			"List": errOf(refs.List[*refs.Scale](t.Context(), referrer, all)),
			"Edit": errOf(refs.Edit(t.Context(), resolver, scale, func(*refs.Scale) error { return nil })),
		} {
			if refs.Reason(err) != "Malformed" {
				return fmt.Errorf("%s gave %w", call, err)
			}
		}
		return nil
	})
}

func TestAnObjectThatIsItsOwnTemplateTakesChangesToBothSetsOfLabels(t *testing.T) {
	t.Parallel()
	kind, pod := fixture.Install(t, server.Config()), &duckv1.WithPod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "c"}}
	kind.PutYAML(t, "{metadata: {name: c, labels: {old: a}}, spec: {containers: [{name: app}]}}")
	pod.SetGroupVersionKind(kind.GVK())
	written, err := refs.Edit(t.Context(), newResolver(t, server.Config(), refs.Options{}), pod, func(w *duckv1.WithPod) error {
		w.Labels["new"] = "b"
		delete(w.Spec.Template.Labels, "old")
		return nil
	})
	must(t, err)
	if diff := cmp.Diff(map[string]string{"new": "b"}, written.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
}

func TestUnsafeAndEmptyWritesSendNoPatch(t *testing.T) {
	t.Parallel()
	proxy, kind := faultproxy.New(t, server.Config(), faultproxy.Options{}), fixture.Install(t, server.Config(), fixture.StatusSubresource())
	ctx, resolver := t.Context(), newResolver(t, proxy.Config(), refs.Options{})
	good := asChannel(kind.PutYAML(t, threeSubscribers))
	standIn := asChannel(kind.PutYAML(t, "metadata: {name: bad}\nspec: {subscribers: 1}"))
	stub := duck.Stub(duck.ShapeOf(good), good).(*channel)
	with := func(change func(*channel)) *channel {
		return changed(t, good, func(c *channel) error { change(c); return nil })
	}
	for name, tc := range map[string]struct {
		err  error
		want string
	}{
		"no change":            {errOf(refs.Patch(ctx, resolver, good, changed(t, good))), "<nil>"},
		"an edit of nothing":   {errOf(refs.Edit(ctx, resolver, good, unsubscribe("nobody"))), "<nil>"},
		"a stand-in":           {errOf(refs.Patch(ctx, resolver, standIn, standIn)), "only its metadata is known"},
		"a stub":               {errOf(refs.Patch(ctx, resolver, good, stub)), "only its metadata is known"},
		"editing a stub":       {errOf(refs.Edit(ctx, resolver, stub, markReady)), "only its metadata is known"},
		"malformed since":      {errOf(refs.Edit(ctx, resolver, with(func(c *channel) { c.Name, c.UID = "bad", "" }), markReady)), "spec.subscribers: expected"},
		"replaced since":       {errOf(refs.Edit(ctx, resolver, with(func(c *channel) { c.UID = "old" }), markReady)), "another has taken its name"},
		"deleted since":        {errOf(refs.Edit(ctx, resolver, with(func(c *channel) { c.Name = "gone" }), markReady)), "not found"},
		"no kind":              {errOf(refs.Edit(ctx, resolver, with(func(c *channel) { c.Kind = "" }), markReady)), "kind are not set"},
		"status through Patch": {errOf(refs.Patch(ctx, resolver, good, changed(t, good, markReady))), "change it with PatchStatus"},
		"the change fails":     {errOf(refs.Edit(ctx, resolver, good, func(*channel) error { return errors.New("no thanks") })), "no thanks"},
	} {
		if !strings.Contains(fmt.Sprint(tc.err), tc.want) {
			t.Errorf("%s: got %v, want %q", name, tc.err, tc.want)
		}
	}
	if writes := proxy.RequestsFor(faultproxy.Write, kind.GVR()); len(writes) > 0 {
		t.Errorf("sent %v", writes)
	}
}
