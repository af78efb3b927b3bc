package faults

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// exclaim shows how often it has been applied. It panics on a stand-in or a stub.
var exclaim = informerfactory.Transform(func(obj addressable) addressable {
	obj.Status.Address.URL.Host += "!"
	return obj
})

func (r *rig) awaitHost(lease *informerfactory.Lease[addressable], name, want string) {
	r.Helper()
	r.eventually(func() error {
		obj, err := lease.Get(r.Context(), "default", name)
		if err == nil && obj.Status.Address.URL.Host != want {
			err = fmt.Errorf("%s is at %s, want %s", name, obj.Status.Address.URL.Host, want)
		}
		return err
	})
}

func TestATransformAppliesOnceAndToItsOwnLease(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		r.Install(r.T)
		r.put("stays", "a")
		var j journal
		transformed := r.acquire(f, informerfactory.Scope{}, j.write, exclaim)
		plain := r.acquire(f, informerfactory.Scope{}, func(event) {})
		r.put("broken", malformed)
		r.put("changes", "a")
		r.eventually(j.next("ADDED default/stays initial", "ADDED default/broken is malformed", "ADDED default/changes"))

		r.expireWhile(func() { r.put("changes", "b") })
		r.awaitHost(plain, "changes", "b")
		plain.Release()
		r.eventually(j.next("MODIFIED default/changes"))
		r.expireWhile(func() { r.put("comes", "c") })
		r.eventually(j.next("ADDED default/comes"))
		for name, host := range map[string]string{"stays": "a!", "changes": "b!", "comes": "c!"} {
			r.awaitHost(transformed, name, host)
		}
		if _, err := transformed.Get(r.Context(), "default", "broken"); !apierrors.IsInvalid(err) {
			r.Errorf("Get of the malformed object: %v", err)
		}
	})
}

func TestATransformAppliesToTheLiveReadOfAStub(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		r.Install(r.T)
		r.put("a", "a")
		var stubs atomic.Int32
		lease := r.acquire(f, informerfactory.Scope{Full: labels.Nothing()}, func(e event) {
			if duck.IsStub(e.Object) {
				stubs.Add(1)
			}
		}, exclaim)
		if r.awaitHost(lease, "a", "a!"); stubs.Load() != 1 {
			r.Errorf("%d stubs were cached", stubs.Load())
		}
	})
}

func TestATransformMustFitItsLease(t *testing.T) {
	withFactory(t, func(r *rig, f *informerfactory.Factory) {
		for _, option := range []informerfactory.AcquireOption{exclaim, informerfactory.Transform[*duckv1.KResource](nil)} {
			_, err := informerfactory.Acquire[*duckv1.KResource](r.Context(), f, r.GVR(), informerfactory.Scope{}, option)
			if !strings.Contains(fmt.Sprint(err), "func(*v1.KResource) *v1.KResource") || len(f.States()) > 0 {
				r.Errorf("got %v, with the informers %v", err, f.States())
			}
		}
	})
}

func TestAFlockTransformsEachKind(t *testing.T) {
	s := newShepherd(t)
	s.put("a", "a")
	s.put("broken", malformed)
	finder, err := kinds.NewFinder(s.proxy.Config())
	if err != nil {
		t.Fatal(err)
	}
	label := follow.Transform(func(target follow.Target) func(*apis.Addressable) *apis.Addressable {
		return func(obj *apis.Addressable) *apis.Addressable {
			obj.Labels = map[string]string{"group": target.Resource.Group}
			return obj
		}
	})
	if _, err := follow.Start[duck.Object](t.Context(), s.factory, finder, apis.AddressableDuck, informerfactory.Scope{}, label); !strings.Contains(fmt.Sprint(err), "the Transform is for") {
		t.Errorf("with a Transform of another type: %v", err)
	}
	flock, err := follow.Start[*apis.Addressable](t.Context(), s.factory, finder, apis.AddressableDuck, informerfactory.Scope{}, label)
	if err != nil {
		t.Fatal(err)
	}
	defer flock.Stop()
	items, err := flock.List("", nil)
	if len(items) != 1 || items[0].Object.Labels["group"] != s.GVR().Group || !apierrors.IsInvalid(err) {
		t.Errorf("List() = %v, %v; want the good object with its label, and a 422", items, err)
	}
}
