package informerfactory_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

type scope = informerfactory.Scope

func newFactory(t *testing.T, client dynamic.Interface) *informerfactory.Factory {
	f := informerfactory.New(client, informerfactory.Options{})
	t.Cleanup(f.Close)
	return f
}

func acquire[T duck.Object](t *testing.T, f *informerfactory.Factory, s scope, opts ...informerfactory.AcquireOption) *informerfactory.Lease[T] {
	t.Helper()
	lease, err := informerfactory.Acquire[T](t.Context(), f, widgets, s, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

func names[T duck.Object](objects []T) string {
	var all []string
	for _, obj := range objects {
		all = append(all, obj.GetName())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestLeasesShareUntilTheLastRelease(t *testing.T) {
	f := newFactory(t, shopClient())
	first := acquire[*Addressed](t, f, scope{Namespaces: []string{"shop", "bank", "shop"}})
	second := acquire[*Addressed](t, f, scope{Namespaces: []string{"shop"}, Labels: labels.Everything(), Full: labels.Everything()})
	wantRunning := func(want int) {
		t.Helper()
		if states := f.States(); len(states) != want {
			t.Errorf("running: %+v, want %d", states, want)
		}
	}
	wantRunning(2)
	first.Release()
	first.Release()
	wantRunning(1)
	if _, err := first.Get(t.Context(), "shop", "front"); !errors.Is(err, informerfactory.ErrStopped) {
		t.Errorf("Get on a released lease: %v", err)
	}
	if _, err := second.Get(t.Context(), "shop", "front"); err != nil {
		t.Errorf("Get on the other lease: %v", err)
	}

	inShop := []string{"shop"}
	acquire[*duckv1.KResource](t, f, scope{Namespaces: inShop})
	acquire[*Addressed](t, f, scope{Namespaces: inShop, Labels: labels.Set{"a": "b"}.AsSelector()})
	acquire[*Addressed](t, f, scope{Namespaces: inShop, Fields: fields.OneTermEqualSelector("metadata.name", "x")})
	acquire[*Addressed](t, f, scope{Namespaces: inShop, Full: labels.Nothing()})
	wantRunning(5)

	f.Close()
	wantRunning(0)
	_, err := informerfactory.Acquire[*Addressed](t.Context(), f, widgets, scope{})
	if !errors.Is(err, informerfactory.ErrStopped) || !errors.Is(second.Err(), informerfactory.ErrStopped) {
		t.Errorf("after Close, Acquire gives %v and Err gives %v", err, second.Err())
	}
}

func TestHandlerMayReleaseWhileTheFactoryCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFactory(t, shopClient())
		lease := acquire[*Addressed](t, f, scope{})
		calls, finished := 0, false
		subscription, err := lease.Subscribe(func(informerfactory.Event[*Addressed]) {
			calls++
			time.Sleep(time.Minute)
			lease.Release()
			finished = true
		})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		f.Close()
		if calls != 1 || !finished {
			t.Errorf("Close returned after %d calls; finished: %v", calls, finished)
		}
		if _, err := lease.Subscribe(func(informerfactory.Event[*Addressed]) {}); !errors.Is(err, informerfactory.ErrStopped) {
			t.Errorf("Subscribe after Release: %v", err)
		}
		subscription.Cancel()
	})
}

func TestAllowMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failure := failOn(client, apierrors.NewNotFound(widgets.GroupResource(), ""))
		f := newFactory(t, client)
		lease := acquire[*Addressed](t, f, scope{}, informerfactory.AllowMissing())
		for range 5 {
			time.Sleep(time.Minute)
			if n := len(client.Actions()); n > 10 || n < 5 {
				t.Errorf("%d requests in a minute", n)
			}
			client.ClearActions()
		}
		if _, err := informerfactory.Acquire[*Addressed](t.Context(), f, widgets, scope{}); !errors.Is(err, informerfactory.ErrNotServed) {
			t.Errorf("a strict Acquire of the shared informer: %v", err)
		}

		// The informer has not looked yet, but a strict caller must not be told old news.
		failure.Store(nil)
		started := time.Now()
		for _, l := range []*informerfactory.Lease[*Addressed]{acquire[*Addressed](t, f, scope{}), lease} {
			if got, _ := l.List("", nil); names(got) != "front vault" || l.Err() != nil || time.Since(started) > time.Second {
				t.Errorf("after %s: %q, %v", time.Since(started), names(got), l.Err())
			}
		}
	})
}

func TestWaitForSyncEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := acquire[*Addressed](t, newFactory(t, shopClient()), scope{})
		subscription, err := lease.Subscribe(func(informerfactory.Event[*Addressed]) { <-t.Context().Done() })
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := subscription.WaitForSync(ctx); !errors.Is(err, context.DeadlineExceeded) || subscription.HasSynced() {
			t.Errorf("with a blocked handler: %v", err)
		}
		subscription.Cancel()
		if err := subscription.WaitForSync(t.Context()); !errors.Is(err, informerfactory.ErrStopped) {
			t.Errorf("after Cancel: %v", err)
		}
	})
}

func byScheme(obj *Addressed) []string {
	if scheme, _, ok := strings.Cut(obj.Status.Address.URL, ":"); ok {
		return []string{scheme}
	}
	return []string{"none"}
}

func TestIndex(t *testing.T) {
	f := newFactory(t, shopClient())
	for range 2 {
		lease := acquire[*Addressed](t, f, scope{Namespaces: []string{"shop", "bank"}})
		index, err := lease.Index("scheme", byScheme)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := index.List("http"); names(got) != "front" || err != nil {
			t.Errorf("http: %q, %v", names(got), err)
		}
		if got, err := index.List("none"); names(got) != "vault" || !apierrors.IsInvalid(err) {
			t.Errorf("none: %q, %v; want vault and the stand-in's 422", names(got), err)
		}
		if _, err := lease.Index("scheme", func(*Addressed) []string { return nil }); err == nil {
			t.Error("another function was accepted under the same name")
		}
	}
}

func byField(field func(*Addressed) string) func(*Addressed) []string {
	return func(obj *Addressed) []string { return []string{field(obj)} }
}

func TestClosuresOfOneFunctionEachGetTheirOwnKeys(t *testing.T) {
	lease := acquire[*Addressed](t, newFactory(t, shopClient()), scope{Namespaces: []string{"bank"}})
	for n := range 12 { // more than get an index in the store
		suffix := strconv.Itoa(n)
		index, err := lease.Index("name", byField(func(obj *Addressed) string { return obj.Name + suffix }))
		if err != nil {
			t.Fatal(err)
		}
		own, err := index.List("vault" + suffix)
		others, _ := index.List("vault" + strconv.Itoa(n-1))
		if names(own) != "vault" || len(others) > 0 || err != nil {
			t.Errorf("closure %d: %q by its own key and %q by another's, %v", n, names(own), names(others), err)
		}
	}
}

func TestALeaseThatDoesNotWaitHealsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := shopClient()
		failure := failOn(client, apierrors.NewForbidden(widgets.GroupResource(), "", errors.New("no role")))
		lease := acquire[*Addressed](t, newFactory(t, client), scope{Namespaces: []string{"bank"}}, informerfactory.NoWait())
		heard := make(chan string, 10)
		_, err := lease.SubscribeWithSync(func(e informerfactory.Event[*Addressed]) {
			if e.Type != informerfactory.SyncChanged {
				heard <- e.Object.Name
			} else if e.Sync.Phase != informerfactory.Syncing {
				heard <- string(e.Sync.Phase)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if _, err := lease.Get(t.Context(), "bank", "vault"); !apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			t.Errorf("Get without the right: %v", err)
		}
		for _, err := range []*apierrors.StatusError{apierrors.NewNotFound(widgets.GroupResource(), ""), nil} {
			failure.Store(err)
			time.Sleep(15 * time.Second)
		}
		var got []string
		for len(heard) > 0 {
			got = append(got, <-heard)
		}
		if want := "failed missing vault synced"; strings.Join(got, " ") != want {
			t.Errorf("heard %q, want %q", got, want)
		}
	})
}
