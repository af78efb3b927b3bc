// Package faults runs informers against a real API server while a proxy and the
// server itself break what they can.
package faults

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/pond"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var server *pond.Server

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	if err := utilfeature.DefaultMutableFeatureGate.Set("ShardedListAndWatch=true"); err != nil {
		log.Fatal(err)
	}
	var err error
	if server, err = pond.Start(context.Background(), pond.Options{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
}

type addressable = *duckv1.AddressableType

// A rig is one kind, seen through a proxy by one API from one source.
type rig struct {
	*testing.T
	*fixture.Kind
	proxy  *faultproxy.Proxy
	client dynamic.Interface
	logs   *observer.ObservedLogs
	api    api
	// These are read when the first informer starts.
	silence  time.Duration
	standIns bool
}

// everyWay runs test through both APIs and from both sources, all at once.
func everyWay(t *testing.T, test func(*rig)) {
	t.Parallel()
	everyWayOn(t, server.Config(), test)
}

func everyWayOn(t *testing.T, upstream *rest.Config, test func(*rig)) {
	var wg sync.WaitGroup
	for apiName, newAPI := range map[string]func(*rig, *zap.Logger) api{"knative": newKnativeAPI, "lease": newLeaseAPI} {
		for _, source := range []string{"direct", "dynamic"} {
			wg.Go(func() {
				t.Run(apiName+"/"+source, func(t *testing.T) {
					// Each source meets both protocols, which break in different ways.
					r := newRig(t, upstream, source, faultproxy.Options{HTTP2: apiName == "lease"})
					core, logs := observer.New(zap.InfoLevel)
					r.logs, r.api = logs, newAPI(r, zap.New(core))
					defer r.stopAndCheckForLeaks()
					test(r)
				})
			})
		}
	}
	wg.Wait()
}

func newRig(t *testing.T, upstream *rest.Config, source string, options faultproxy.Options) *rig {
	r := &rig{T: t, Kind: fixture.NewKind(t, upstream), proxy: faultproxy.New(t, upstream, options)}
	var err error
	if source == "direct" {
		r.client, err = watchproxy.NewClient(r.proxy.Config())
	} else {
		r.client, err = dynamic.NewForConfig(r.proxy.Config())
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// labelled marks the goroutines that f starts, and theirs, as this rig's.
func (r *rig) labelled(f func()) {
	pprof.Do(context.Background(), pprof.Labels("rig", r.Name()), func(context.Context) { f() })
}

func (r *rig) stopAndCheckForLeaks() {
	r.api.stop()
	r.eventually(func() error {
		for _, request := range r.proxy.Requests() {
			if !request.Done {
				return fmt.Errorf("%v is still open", request)
			}
		}
		return nil
	})
	r.proxy.Close() // idle connections have goroutines too
	r.eventually(func() error {
		var profile bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return err
		}
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, fmt.Sprintf(`"rig":%q`, r.Name())) {
				return fmt.Errorf("leaked:\n%s", stack)
			}
		}
		return nil
	})
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	fixture.Eventually(r.T, check)
}

func (r *rig) try(gvr schema.GroupVersionResource) (v *view, err error) {
	r.labelled(func() { v, err = r.api.open(gvr) })
	return v, err
}

// open starts the informer, with one handler.
func (r *rig) open() *view {
	r.Helper()
	v, err := r.try(r.GVR())
	if err != nil {
		r.Fatal(err)
	}
	r.follow(v)
	return v
}

func (r *rig) follow(v *view) *mirror {
	m := &mirror{objects: map[string]string{}}
	r.labelled(func() { v.subscribe(m.apply) })
	v.mirrors = append(v.mirrors, m)
	return m
}

const malformed = "malformed"

// widget has an address that does not fit if host is malformed.
func widget(name, host string) map[string]any {
	url := "http://" + host
	if host == malformed {
		url = "http://user:hunter2@not a host"
	}
	return map[string]any{"metadata": map[string]any{"name": name}, "status": map[string]any{"address": map[string]any{"url": url}}}
}

func (r *rig) put(name, host string) { r.Helper(); r.Put(r.T, widget(name, host)) }
func (r *rig) remove(name string)    { r.Helper(); r.Delete(r.T, "", name) }

// seed installs the kind with three good objects and a malformed one.
func (r *rig) seed() {
	r.Install(r.T)
	for name, host := range map[string]string{"stays": "a", "changes": "a", "goes": "a", "broken": malformed} {
		r.put(name, host)
	}
}

// churn makes one change of each type to what seed made.
func (r *rig) churn() {
	r.put("changes", "b")
	r.put("comes", "a")
	r.remove("goes")
}

// breakWith applies a fault from now on, to the open watch too.
func (r *rig) breakWith(verbs faultproxy.Verb, fault faultproxy.Fault) *faultproxy.ActiveRule {
	rule := r.proxy.Add(faultproxy.Rule{Verbs: verbs, Resource: r.GVR(), Fault: fault})
	r.proxy.CutConnections()
	return rule
}

func (r *rig) met(rule *faultproxy.ActiveRule, times int) {
	r.Helper()
	r.eventually(func() error {
		if rule.Hits() < times {
			return fmt.Errorf("the fault was met %d times, want %d: %v", rule.Hits(), times, r.proxy.Requests())
		}
		return nil
	})
}

func (r *rig) reports(v *view, want error) (got error) {
	r.Helper()
	r.eventually(func() error {
		if got = v.err(); !errors.Is(got, want) {
			return fmt.Errorf("the informer's error is %q, want %q", fmt.Sprint(got), want.Error())
		}
		return nil
	})
	return got
}

// isCheck is true of the requests that only ask for the server's version.
func isCheck(q faultproxy.Request) bool {
	return q.Query.Get("limit") == "1" || strings.Contains(q.Query.Get("fieldSelector"), "duckwatch-probe")
}

// count leaves out the checks.
func (r *rig) count(verbs faultproxy.Verb) int {
	return len(slices.DeleteFunc(r.proxy.RequestsFor(verbs, r.GVR()), isCheck))
}

// converges waits until the cache and every handler agree with the server.
func (r *rig) converges(v *view) { r.Helper(); r.convergesWithin(v, fixture.Timeout) }

func (r *rig) convergesWithin(v *view, timeout time.Duration) {
	r.Helper()
	want := map[string]string{}
	for _, u := range r.List(r.T) {
		want[cache.MetaObjectToName(&u).String()] = digestStored(&u)
	}
	fixture.Within(r.T, timeout, func() error { return errors.Join(v.holds(want), v.err()) })
}

// era is the step by which tests shift resource versions. Digests leave it out.
const era = 1_000_000_000

func digest(obj addressable) string {
	version, _ := strconv.Atoi(obj.ResourceVersion) // a wrong one fails the comparison
	if duck.IsStandIn(obj) {
		return fmt.Sprint(version%era, " ", malformed)
	}
	return fmt.Sprint(version%era, " ", obj.Status.Address.URL)
}

func digestStored(u *unstructured.Unstructured) string {
	url, _, _ := unstructured.NestedString(u.Object, "status", "address", "url")
	if strings.Contains(url, " ") {
		url = malformed
	}
	return u.GetResourceVersion() + " " + url
}

func (v *view) holds(want map[string]string) error {
	cached := map[string]string{}
	for _, obj := range v.informer.GetStore().List() {
		cached[cache.MetaObjectToName(obj.(addressable)).String()] = digest(obj.(addressable))
	}
	if v.keepsLastGood {
		want = v.withLastGood(want, cached)
	}
	if diff := cmp.Diff(want, cached); diff != "" {
		return fmt.Errorf("the cache (-server +ours):\n%s", diff)
	}
	for _, m := range v.mirrors {
		if diff := cmp.Diff(want, m.snapshot()); diff != "" {
			return fmt.Errorf("a handler's view (-server +ours):\n%s", diff)
		}
	}
	return nil
}

// withLastGood replaces each malformed object in want with the earlier version that is
// cached, or leaves it out if there is none and Get gives its 422.
func (v *view) withLastGood(want, cached map[string]string) map[string]string {
	want = maps.Clone(want)
	for key, stored := range want {
		name, _ := cache.ParseObjectName(key) // it was made from one
		switch last := cached[key]; {
		case !strings.HasSuffix(stored, malformed):
		case last != "" && !strings.HasSuffix(last, malformed):
			want[key] = last
		case apierrors.IsInvalid(v.get(name.Namespace, name.Name)):
			delete(want, key)
		}
	}
	return want
}

// A mirror rebuilds the collection from a handler's events alone.
type mirror struct {
	mu      sync.Mutex
	objects map[string]string
	deletes int
}

func (m *mirror) apply(obj addressable, deleted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key := cache.MetaObjectToName(obj).String(); deleted {
		m.deletes++
		delete(m.objects, key)
	} else {
		m.objects[key] = digest(obj)
	}
}

func (m *mirror) snapshot() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects)
}

func (m *mirror) deleted() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.deletes
}
