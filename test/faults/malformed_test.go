package faults

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func (r *rig) usePagedLists(size int) {
	r.proxy.Add(faultproxy.Rule{Fault: faultproxy.RefuseStreamingLists()})
	r.proxy.Add(faultproxy.Rule{Fault: faultproxy.ForcePaging(size)})
}

func TestOneMalformedAmongAThousand(t *testing.T) {
	kind := fixture.Install(t, server.Config())
	kind.PutMany(t, 999, func(i int) map[string]any { return widget(fmt.Sprint("w", i), "a") })
	kind.Put(t, widget("broken", malformed))

	for mode, wantLists := range map[string]int{"streaming": 0, "paged": 4} {
		t.Run(mode, func(t *testing.T) {
			everyWayOn(t, server.Config(), func(r *rig) {
				r.Kind = kind
				if mode == "paged" {
					r.usePagedLists(250)
				}
				v := r.open()
				if n, err := v.list(); n != 999 || !apierrors.IsInvalid(err) {
					r.Errorf("listed %d objects and %v, want 999 and a 422", n, err)
				}
				if err := v.get("default", "broken"); !apierrors.IsInvalid(err) {
					r.Errorf("Get of the malformed object: %v, want a 422", err)
				}
				r.converges(v)
				if lists, streams := r.count(faultproxy.List), r.count(faultproxy.StreamingList); lists != wantLists || streams != 1 {
					r.Errorf("the collection must be sent once: %v", r.proxy.Requests())
				}
			})
		})
	}
}

func TestAnObjectTurnsMalformedRecoversAndIsDeleted(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"streaming", "paged"} {
		t.Run(mode, func(t *testing.T) {
			everyWay(t, func(r *rig) {
				if mode == "paged" {
					r.usePagedLists(2)
				}
				r.standIns = true
				r.seed()
				v := r.open()
				r.proxy.ResetRequests()
				step := func(host string, wantErr func(error) bool) {
					r.Helper()
					r.put("changes", host)
					r.put("stays", "after-"+host)
					r.converges(v)
					if err := v.get("default", "changes"); !wantErr(err) {
						r.Errorf("Get after %s: %v", host, err)
					}
				}
				step(malformed, apierrors.IsInvalid)
				step("recovered", func(err error) bool { return err == nil })
				step(malformed, apierrors.IsInvalid)
				if n := v.mirrors[0].deleted(); n != 0 {
					r.Errorf("malformation caused %d deletes", n)
				}
				r.remove("changes")
				r.converges(v)
				if err := v.get("default", "changes"); !apierrors.IsNotFound(err) {
					r.Errorf("Get after deletion: %v", err)
				}
				if requests := r.proxy.Requests(); len(requests) > 0 {
					r.Errorf("the watch was disturbed: %v", requests)
				}
				if logs := r.logs.All(); len(logs) != 3 || strings.Contains(fmt.Sprint(logs), "hunter2") {
					r.Errorf("want a line without values for each of 3 malformed versions: %v", logs)
				}
			})
		})
	}
}

func TestToKnativeAMalformedVersionHasNotArrived(t *testing.T) {
	t.Parallel()
	r := newRig(t, server.Config(), "direct", faultproxy.Options{})
	r.Install(t)
	r.put("was-good", "a")
	r.PutYAML(t, `{metadata: {name: never-good, labels: {tier: db}}, status: {address: 7}}`)
	factory := &informerfactory.TypedInformerFactory{Client: r.client, Type: &duckv1.AddressableType{}, StopChannel: t.Context().Done(), Logger: zap.NewNop()}
	informer, lister, err := factory.Get(t.Context(), r.GVR())
	if err != nil || informer.LastSyncResourceVersion() == "" {
		t.Fatalf("got %v, or no version", err)
	}
	// These would panic on a stand-in.
	host := func(obj any) string { return obj.(addressable).Name + "=" + obj.(addressable).Status.Address.URL.Host }
	var j journal
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { j.add("add " + host(obj)) },
		UpdateFunc: func(old, obj any) { j.add("update " + host(old) + " " + host(obj)) },
		DeleteFunc: func(obj any) {
			if unseen, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = unseen.Obj
			}
			j.add("delete " + host(obj))
		},
	})
	if err = errors.Join(err, informer.AddIndexers(cache.Indexers{"host": func(obj any) ([]string, error) { return []string{host(obj)}, nil }})); err != nil {
		t.Fatal(err)
	}
	r.eventually(j.next("add was-good=a"))
	reads := func(wantMalformed int) {
		t.Helper()
		r.eventually(func() error {
			if state := factory.States()[0]; state.Malformed != wantMalformed || state.Sync.Err != nil {
				return fmt.Errorf("the state is %+v", state)
			}
			return nil
		})
		last, lastErr := lister.ByNamespace("default").Get("was-good")
		_, neverErr := lister.ByNamespace("default").Get("never-good")
		if lastErr != nil || host(last) != "was-good=a" || !apierrors.IsInvalid(neverErr) {
			t.Errorf("Get gave %v and %v; want the last good version and a 422", lastErr, neverErr)
		}
		notDB, _ := labels.Parse("tier!=db") // a constant
		all, allErr := lister.List(labels.Everything())
		narrow, narrowErr := lister.List(notDB)
		_, elsewhereErr := lister.ByNamespace("other").List(labels.Everything())
		if len(all) != 1 || !apierrors.IsInvalid(allErr) || len(narrow) != 1 || narrowErr != nil || elsewhereErr != nil {
			t.Errorf("listed %d and %v, by label %d and %v, elsewhere %v", len(all), allErr, len(narrow), narrowErr, elsewhereErr)
		}
	}
	reads(1)
	r.put("was-good", malformed)
	reads(2)
	r.expireWhile(func() { r.put("comes", "a") })
	r.eventually(j.next("add comes=a"))
	r.remove("comes")
	r.eventually(j.next("delete comes=a"))
	reads(2)

	r.put("was-good", "b")
	r.put("never-good", "b")
	r.put("never-good", malformed)
	r.remove("never-good")
	r.eventually(j.next("update was-good=a was-good=b", "add never-good=b", "delete never-good=b"))

	// Another object of the same name does not inherit the last good version.
	r.expireWhile(func() {
		r.remove("was-good")
		r.put("was-good", malformed)
	})
	r.eventually(j.next("delete was-good=b"))
	if _, err := lister.ByNamespace("default").Get("was-good"); !apierrors.IsInvalid(err) || factory.States()[0].ConversionFailures != 4 {
		t.Errorf("Get gave %v, in %+v", err, factory.States())
	}
}

func TestStructuredWatcherReportsAndGoesOn(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.Install(r.T)
		from := r.Put(r.T, widget("w", "a")).GetResourceVersion()
		var w watch.Interface
		var err error
		r.labelled(func() {
			open := watchproxy.AsStructuredWatcher(r.client.Resource(r.GVR()).Watch, &duckv1.AddressableType{})
			w, err = open(r.Context(), metav1.ListOptions{ResourceVersion: from})
		})
		if err != nil {
			r.Fatal(err)
		}
		defer w.Stop()
		for _, host := range []string{malformed, "b", malformed} {
			r.put("w", host)
		}
		r.remove("w")
		var got []string
		for range 4 {
			event := <-w.ResultChan()
			switch obj := event.Object.(type) {
			case *metav1.Status:
				got = append(got, fmt.Sprintf("%s %d %s %s", event.Type, obj.Code, obj.Details.Name, obj.Details.Causes[0].Field))
			case addressable:
				got = append(got, fmt.Sprintf("%s %s %v", event.Type, obj.Name, obj.Annotations))
			}
		}
		const failure = "ERROR 422 w status.address.url"
		if diff := cmp.Diff([]string{failure, "MODIFIED w map[]", failure, "DELETED w map[]"}, got); diff != "" {
			r.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestASecondMetadataChangesNoKey(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.Install(r.T)
		v := r.open()
		var names []string
		for _, host := range []string{"a", malformed} {
			for i, lookalike := range []any{"a note", map[string]any{"name": "other", "resourceVersion": "1"}} {
				for j, key := range []string{"Metadata", "metadatA"} {
					name := fmt.Sprintf("%s-%d-%d", host, i, j)
					obj := widget(name, host)
					obj[key], obj["KIND"] = lookalike, "Other"
					if r.Put(r.T, obj).Object[key] == nil {
						r.Fatalf("the server pruned %s", key)
					}
					names = append(names, name)
				}
			}
		}
		r.converges(v)
		for _, name := range names {
			if err := v.get("default", name); apierrors.IsInvalid(err) != strings.HasPrefix(name, malformed) || apierrors.IsNotFound(err) {
				r.Errorf("Get of %s: %v", name, err)
			}
			r.remove(name)
		}
		r.converges(v)
		for _, name := range append(names, "other", "") {
			if err := v.get("default", name); !apierrors.IsNotFound(err) {
				r.Errorf("Get of %q after deletion: %v", name, err)
			}
		}
	})
}
