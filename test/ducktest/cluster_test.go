package ducktest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/ducktest"
)

var brokers = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "brokers"}

const brokerCRD = `
	apiVersion: apiextensions.k8s.io/v1
	kind: CustomResourceDefinition
	metadata: {name: brokers.example.com, labels: {duck.knative.dev/addressable: "true"}}
	spec:
	  group: example.com
	  names: {kind: Broker, plural: brokers}
	  scope: Namespaced
	  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func broker(url string) string {
	return `{apiVersion: example.com/v1, kind: Broker, metadata: {name: b}, status: {address: {url: "` + url + `"}}}`
}

// A reconciler reads one Broker at the start, and again only when it is enqueued.
type reconciler struct {
	t       *testing.T
	tracker *refs.Tracker
	woken   chan struct{}
	answer  string
}

func newReconciler(t *testing.T, resolver *refs.Resolver) *reconciler {
	r := &reconciler{t: t, woken: make(chan struct{}, 100)}
	r.tracker = resolver.NewTracker(func(types.NamespacedName) { r.woken <- struct{}{} })
	r.reconcile()
	return r
}

func (r *reconciler) reconcile() {
	referrer := r.tracker.Begin(types.NamespacedName{Namespace: "default", Name: "me"})
	defer referrer.End()
	b, err := refs.Get[*apis.Addressable](r.t.Context(), referrer, refs.Reference{APIVersion: "example.com/v1", Kind: "Broker", Name: "b"})
	if r.answer = refs.Reason(err); err == nil {
		r.answer = b.Status.Address.URL.String()
	}
}

// want lets half a minute pass in the bubble.
func (r *reconciler) want(answer string) {
	r.t.Helper()
	for range 30 {
		for time.Sleep(time.Second); len(r.woken) > 0; r.reconcile() {
			<-r.woken
		}
	}
	if r.answer != answer {
		r.t.Fatalf("the answer is %q, want %q", r.answer, answer)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACRDComesLateAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := ducktest.NewCluster(t)
		r := newReconciler(t, cluster.Resolver(refs.Options{}))
		r.want("KindNotServed")
		cluster.Put(brokerCRD)
		r.want("NotFound")
		cluster.Put(broker("http://one"))
		r.want("http://one")

		crds := cluster.Client().Resource(kinds.CRDs)
		crd, err := crds.Get(t.Context(), "brokers.example.com", metav1.GetOptions{})
		must(t, errors.Join(err, crds.Delete(t.Context(), "brokers.example.com", metav1.DeleteOptions{})))
		r.want("KindNotServed")
		crd.SetResourceVersion("")
		_, err = crds.Create(t.Context(), crd, metav1.CreateOptions{})
		must(t, err)
		r.want("NotFound")
	})
}

func TestTheFirstReadOfAKindRestsOnNoEarlierSurvey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := ducktest.NewCluster(t)
		resolver := cluster.Resolver(refs.Options{})
		before := newReconciler(t, resolver)
		cluster.Put(brokerCRD, broker("http://one"))
		time.Sleep(time.Millisecond) // the bubble's clock has to tell before from after
		if after := newReconciler(t, resolver); before.answer != "KindNotServed" || after.answer != "http://one" {
			t.Errorf("got %q before the CRD, and %q after it", before.answer, after.answer)
		}
	})
}

func TestInAStormOfUnknownKindsAnAbsenceIsConfirmedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan struct{}, 100)
		tracker := ducktest.NewCluster(t).Resolver(refs.Options{}).NewTracker(func(types.NamespacedName) { woken <- struct{}{} })
		referrer := tracker.Begin(types.NamespacedName{Namespace: "default", Name: "me"})
		read := func(n int) error {
			_, err := refs.Get[*apis.Addressable](t.Context(), referrer, refs.Reference{APIVersion: "example.com/v1", Kind: fmt.Sprint("Ghost", n), Name: "a"})
			return err
		}
		const last = 4
		for n := range last {
			_ = read(n)
			time.Sleep(time.Second / 10) // in the bubble, so that the survey is older than the next read
		}
		if err := read(last); refs.Reason(err) != "KindNotServed" || apierrors.IsNotFound(err) {
			t.Fatalf("got %v, want KindNotServed that is no NotFound yet", err)
		}
		<-woken
		synctest.Wait()
		if err := read(last); !apierrors.IsNotFound(err) {
			t.Errorf("once woken, got %v", err)
		}
	})
}

func TestAHeldWatchDeliversNothingUntilItIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := ducktest.NewCluster(t, brokerCRD, broker("http://one"))
		r := newReconciler(t, cluster.Resolver(refs.Options{}))
		release := cluster.HoldWatches(brokers)
		cluster.Put(broker("http://two"))
		r.want("http://one")
		release()
		r.want("http://two")
	})
}

func TestAnInjectedErrorLastsUntilItIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := ducktest.NewCluster(t, brokerCRD, broker("http://one"))
		undo := cluster.Fail(brokers, apierrors.NewForbidden(brokers.GroupResource(), "", errors.New("no")), "list", "watch")
		resolver := cluster.Resolver(refs.Options{})
		r := newReconciler(t, resolver)
		r.want("Forbidden")
		undo()
		r.want("http://one")

		undo = cluster.Fail(brokers, apierrors.NewServiceUnavailable("later"))
		cluster.Put(broker("http://two"))
		if r.want("http://one"); resolver.Factory().States()[0].Sync.Phase != informerfactory.Stale {
			t.Errorf("the open watch went on: %+v", resolver.Factory().States())
		}
		undo()
		r.want("http://two")
	})
}

func TestNoOptionIsPassedOverInSilence(t *testing.T) {
	ctx, client := t.Context(), ducktest.NewCluster(t, brokerCRD, broker("http://one")).Client().Resource(brokers).Namespace("default")
	unsupported := metav1.ListOptions{FieldSelector: "metadata.name=b,spec.class=x"}
	_, listErr := client.List(ctx, unsupported)
	if _, err := client.Watch(ctx, unsupported); !apierrors.IsBadRequest(listErr) || !apierrors.IsBadRequest(err) {
		t.Errorf("with an unsupported field, List gave %v and Watch %v", listErr, err)
	}
	b, err := client.Get(ctx, "b", metav1.GetOptions{})
	must(t, err)
	for _, unmet := range []*metav1.Preconditions{{UID: new(types.UID("other"))}, {ResourceVersion: new("1")}} {
		if err := client.Delete(ctx, "b", metav1.DeleteOptions{Preconditions: unmet}); !apierrors.IsConflict(err) {
			t.Errorf("Delete with %v gave %v, want a Conflict", unmet, err)
		}
	}
	must(t, client.Delete(ctx, "b", metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(b.GetUID()), ResourceVersion: new(b.GetResourceVersion())}}))
}

func TestAFlockFollowsKindsAsTheyCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := ducktest.NewCluster(t, `{apiVersion: example.com/v1, kind: Mesh, metadata: {name: m}}`)
		flock, err := follow.Start[*apis.Addressable](t.Context(), cluster.Factory(), cluster.Finder(), apis.AddressableDuck, informerfactory.Scope{})
		must(t, err)
		defer flock.Stop()
		for _, want := range []int{0, 1} {
			if items, err := flock.List("", nil); err != nil || len(items) != want {
				t.Errorf("got %v, %v; want %d", items, err, want)
			}
			cluster.Put(brokerCRD, broker("http://one"))
			time.Sleep(5 * time.Second)
		}
		survey, err := cluster.Finder().Survey(t.Context(), 0)
		must(t, err)
		if found := survey.KindsOf(t.Context(), apis.HealthDuck); found.Gaps != nil || !slices.ContainsFunc(found.Kinds, func(k kinds.Kind) bool { return k.Kind == "Mesh" }) {
			t.Errorf("a kind without a CRD may have a status, but got %v", found)
		}
	})
}

func TestAWrappedClientSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fixture := strings.Replace(broker("http://one"), "name: b", "name: b, namespace: default", 1)
		for _, client := range []dynamic.Interface{ducktest.NewClient(t, fixture), ducktest.NewCluster(t, fixture).Client()} {
			wrapped := struct{ dynamic.Interface }{client}
			factory := informerfactory.New(wrapped, informerfactory.Options{})
			defer factory.Close()
			began := time.Now()
			lease, err := informerfactory.Acquire[*apis.Addressable](t.Context(), factory, brokers, informerfactory.Scope{})
			must(t, err)
			ours, err := lease.List("", nil)

			stock := dynamicinformer.NewFilteredDynamicInformer(wrapped, brokers, "", 0, nil, nil).Informer()
			go stock.RunWithContext(t.Context())
			synctest.Wait()
			if got := fmt.Sprint(len(ours), err, len(stock.GetStore().List()), stock.HasSynced(), time.Since(began)); got != "1 <nil> 1 true 0s" {
				t.Errorf("ours has, fails with; client-go's has, has synced; after: %s", got)
			}
		}
	})
}
