package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
)

type picker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Selector map[string]string `json:"selector"`
	} `json:"spec"`
}

var (
	isRed  = labels.Set{"team": "red"}.AsSelector()
	scopes = map[string]informerfactory.Scope{
		"all":                {},
		"namespaces":         {Namespaces: []string{"shop", "bank"}},
		"labels":             {Labels: isRed},
		"fields":             {Fields: fields.OneTermNotEqualSelector("metadata.name", "w0")},
		"full":               {Full: isRed},
		"shard":              {Shard: informerfactory.Shard{Index: 1, Count: 2}},
		"shard by namespace": {Shard: informerfactory.Shard{Index: 1, Count: 2, ByNamespace: true}},
		"all together":       {Namespaces: []string{"shop", "bank"}, Full: isRed, Shard: informerfactory.Shard{Count: 2}},
	}
	mark = informerfactory.Transform(func(p *picker) *picker {
		p.Annotations = map[string]string{"transformed": "yes"}
		return p
	})
	acquireOptions = map[string][]informerfactory.AcquireOption{
		"plain":        nil,
		"NoWait":       {informerfactory.NoWait()},
		"AllowMissing": {informerfactory.AllowMissing()},
		"Transform":    {mark},
		"ForKind":      {informerfactory.ForKind(kinds.Kind{Namespaced: true, Watchable: true})},
	}
)

// A crossing is a lease with one scope and one option.
type crossing struct {
	*informerfactory.Lease[*picker]
	name, option string
	scope        informerfactory.Scope

	mu      sync.Mutex
	initial []string
	isLate  bool // an addition has come that was not initial
}

func (c *crossing) has(u *unstructured.Unstructured) bool {
	s := c.scope
	return (s.Namespaces == nil || slices.Contains(s.Namespaces, u.GetNamespace())) && s.Shard.Contains(u) &&
		(s.Labels == nil || s.Labels.Matches(labels.Set(u.GetLabels()))) && (s.Fields == nil || u.GetName() != "w0")
}

func (c *crossing) isStub(u *unstructured.Unstructured) bool {
	return c.scope.Full != nil && !c.scope.Full.Matches(labels.Set(u.GetLabels()))
}

func isBroken(u *unstructured.Unstructured) bool { return u.GetName() == "w3" }

func keysOf[T metav1.Object](objects []T) string {
	var keys []string
	for _, obj := range objects {
		keys = append(keys, obj.GetNamespace()+"/"+obj.GetName())
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func where(objects []*unstructured.Unstructured, keep func(*unstructured.Unstructured) bool) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(u *unstructured.Unstructured) bool { return !keep(u) })
}

func TestEveryScopeAndOptionWithEveryCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, server.Config(), "direct", faultproxy.Options{HTTP2: true})
	var crossings []*crossing
	cross := func(option string) {
		f := informerfactory.New(r.client, informerfactory.Options{ShareEqualParts: option != "plain"})
		t.Cleanup(f.Close)
		for name, scope := range scopes {
			c := &crossing{name: name + " with " + option, option: option, scope: scope}
			var err error
			if c.Lease, err = informerfactory.Acquire[*picker](t.Context(), f, r.GVR(), scope, acquireOptions[option]...); err == nil {
				_, err = c.Subscribe(c.note)
			}
			if crossings = append(crossings, c); err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
		}
	}
	put := func(namespace string, n int) *unstructured.Unstructured {
		selector := map[bool]string{true: "7", false: "{app: web}"}[n == 3]
		return r.PutYAML(t, fmt.Sprintf("{metadata: {namespace: %s, name: w%d, labels: {team: %s}}, spec: {selector: %s}}", namespace, n, []string{"blue", "red"}[n%2], selector))
	}

	cross("AllowMissing")
	held := r.proxy.Add(faultproxy.Rule{Resource: r.GVR(), Fault: faultproxy.Status(503)})
	cross("NoWait")
	r.Install(t)
	var stored []*unstructured.Unstructured
	namespaces := []string{"shop", "bank", "mail", "search"}
	for _, namespace := range namespaces {
		for n := range 5 {
			stored = append(stored, put(namespace, n))
		}
	}
	held.Remove()
	for _, option := range []string{"plain", "Transform", "ForKind"} {
		cross(option)
	}
	for _, c := range crossings {
		r.eventually(c.Err)
		r.eventually(func() error { return c.checkInitial(stored) })
		t.Run(c.name, func(t *testing.T) { c.checkReads(t, stored) })
	}

	// The watches are held, so that a WaitFor that returns too soon is sure to show.
	r.proxy.SilenceStreams()
	var written []*unstructured.Unstructured
	for _, namespace := range namespaces {
		written = append(written, put(namespace, 5), put(namespace, 6))
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range crossings {
		for _, u := range where(written, c.has) {
			if err := c.WaitFor(ended, u); !errors.Is(err, informerfactory.ErrNotSynced) {
				t.Errorf("%s: WaitFor a write that has not arrived: %v", c.name, err)
			}
		}
	}
	r.proxy.CutConnections()
	for _, c := range crossings {
		for _, u := range written {
			err := c.WaitFor(t.Context(), u)
			if _, getErr := c.Get(t.Context(), u.GetNamespace(), u.GetName()); err != nil || (getErr == nil) != c.has(u) {
				t.Errorf("%s: WaitFor gave %v, and then Get %v", c.name, err, getErr)
			}
		}
	}
}

func (c *crossing) note(e informerfactory.Event[*picker]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Initial {
		c.initial = append(c.initial, e.Object.Namespace+"/"+e.Object.Name)
	}
	c.isLate = c.isLate || (e.Type == watch.Added && !e.Initial)
}

func (c *crossing) checkInitial(stored []*unstructured.Unstructured) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if got, want := strings.Join(slices.Sorted(slices.Values(c.initial)), " "), keysOf(where(stored, c.has)); got != want || c.isLate {
		return fmt.Errorf("%s: the initial events were %q, want %q and no others", c.name, got, want)
	}
	return nil
}

func (c *crossing) checkReads(t *testing.T, stored []*unstructured.Unstructured) {
	for _, u := range stored {
		obj, err := c.Get(t.Context(), u.GetNamespace(), u.GetName())
		var isRight bool
		switch {
		case c.has(u) && isBroken(u):
			isRight = apierrors.IsInvalid(err)
		case c.has(u):
			isRight = err == nil && !duck.IsStub(obj) && obj.Spec.Selector["app"] == "web" && (len(obj.Annotations) > 0) == (c.option == "Transform")
		case c.scope.Labels != nil || c.scope.Fields != nil:
			isRight = apierrors.IsNotFound(err)
		default:
			isRight = errors.Is(err, informerfactory.ErrOutOfScope) && !apierrors.IsNotFound(err)
		}
		if !isRight {
			t.Errorf("Get of %s/%s gave %+v and %v", u.GetNamespace(), u.GetName(), obj, err)
		}
	}

	own := where(stored, c.has)
	broken := where(own, isBroken)
	good := where(own, func(u *unstructured.Unstructured) bool { return !isBroken(u) })
	index, err := c.Index("all", func(*picker) []string { return []string{"key"} })
	if err != nil {
		t.Fatal(err)
	}
	listed, listErr := c.List("", nil)
	indexed, indexErr := index.List("key")
	if keysOf(listed) != keysOf(good) || keysOf(indexed) != keysOf(good) || keysOf(c.Failures()) != keysOf(broken) ||
		apierrors.IsInvalid(listErr) != (len(broken) > 0) || apierrors.IsInvalid(indexErr) != (len(broken) > 0) {
		t.Errorf("listed %q and %v, by index %q and %v; want %q without %q", keysOf(listed), listErr, keysOf(indexed), indexErr, keysOf(good), keysOf(broken))
	}
	counted := 0
	for _, state := range c.States() {
		counted += state.Objects
	}
	if counted != len(own) {
		t.Errorf("the States count %d objects, want %d", counted, len(own))
	}

	for _, namespace := range []string{"shop", "bank"} {
		here := where(good, func(u *unstructured.Unstructured) bool { return u.GetNamespace() == namespace })
		whole := where(here, func(u *unstructured.Unstructured) bool { return !c.isStub(u) })
		isPartial := len(whole) < len(here) || (c.scope.Shard.ByNamespace && len(here) == 0)
		got, err := c.Selecting(&metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{"app": "web"}})
		if keysOf(got) != keysOf(whole) || errors.Is(err, informerfactory.ErrOutOfScope) != isPartial {
			t.Errorf("Selecting in %s gave %q and %v, want %q and, if %v, ErrOutOfScope", namespace, keysOf(got), err, keysOf(whole), isPartial)
		}
	}
}

func TestAcquiresThatTimeOutLeaveNoMoreThanTheFirst(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		r.proxy.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
		ended, cancel := context.WithCancel(r.Context())
		cancel()
		var running []int
		for range 3 {
			for _, scope := range scopes {
				for option, opts := range acquireOptions {
					lease, err := informerfactory.Acquire[*picker](ended, f, r.GVR(), scope, opts...)
					if option == "NoWait" && err == nil {
						r.Cleanup(lease.Release)
					} else if !errors.Is(err, context.Canceled) {
						r.Errorf("%s: %v", option, err)
					}
				}
			}
			running = append(running, len(f.States()))
		}
		if len(slices.Compact(slices.Clone(running))) != 1 {
			r.Errorf("the informers after each round: %v", running)
		}
	})
}
