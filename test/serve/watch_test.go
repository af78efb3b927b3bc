package serve

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

const watchAll = "/ducks/addressable?watch=true"

func TestWatchOutlivesMalformedObjects(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	put(t, widgets, `name: a`, ready)
	put(t, widgets, `name: b`, malformed)
	r.start(t)

	stream := r.Watch(t, watchAll)
	stream.ExpectState(t, "ADDED default/a", "ERROR 422 b")
	put(t, widgets, `name: a`, malformed)
	put(t, widgets, `name: a`, ready)
	widgets.Delete(t, "", "b")
	if event := stream.Expect(t, "ERROR 422 a", "MODIFIED default/a", "DELETED default/b"); strings.Contains(event.Line, "duckwatch/failure") {
		t.Errorf("the stand-in's mark was sent: %s", event.Line)
	}
	r.Watch(t, watchAll+"&timeoutSeconds=2").ExpectEnd(t, "ADDED default/a", "SYNCED")
}

func TestObjectEntersAndLeavesAFilter(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	put(t, widgets, `name: a`, ready)
	r.start(t)
	byLabel, byState := r.Watch(t, watchAll+"&labelSelector=tier"), r.Watch(t, watchAll+"&state=not-ready,malformed")

	put(t, widgets, `name: a, labels: {tier: web}`, ready)
	put(t, widgets, `name: a, labels: {tier: web}`, notReady)
	put(t, widgets, `name: a`, malformed)
	put(t, widgets, `name: a`, ready)
	widgets.Delete(t, "", "a")
	put(t, widgets, `name: last, labels: {tier: web}`, notReady)
	byLabel.Expect(t, "SYNCED", "ADDED default/a", "MODIFIED default/a", "DELETED default/a", "ADDED default/last")
	byState.Expect(t, "SYNCED", "ADDED default/a", "ERROR 422 a", "DELETED default/a", "ADDED default/last")
}

func TestKindComesTurnsStaleAndGoes(t *testing.T) {
	r := newRig(t)
	r.start(t)
	stream := r.Watch(t, watchAll)
	stream.ExpectState(t)

	widgets := r.install(t)
	put(t, widgets, `name: a`, ready)
	stream.Expect(t, "ADDED default/a")
	r.Await(t, 200, "/ducks/addressable", `"complete":true`)

	outage := r.proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Fault: faultproxy.Status(500)})
	r.proxy.CutConnections()
	stream.Expect(t, "BOOKMARK stale")
	if r.WantList(t, "/ducks/addressable", "default/a").Complete {
		t.Error("a stale list is marked as complete")
	}
	put(t, widgets, `name: a`, notReady)
	outage.Remove()
	stream.Expect(t, "MODIFIED default/a")
	r.Await(t, 200, "/ducks/addressable", `"complete":true`)

	widgets.Uninstall(t)
	stream.Expect(t, "DELETED default/a")
	r.awaitDescribed(t, `"kinds":[]`)
}

func TestKindLeavesOnceNoVersionImplementsTheDuck(t *testing.T) {
	r := newRig(t)
	statusInV1Only := func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
		crd.Spec.Versions[1].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{Type: "object"}
	}
	widgets := fixture.Install(t, api.Config(), fixture.AlsoServing("v2"), statusInV1Only)
	put(t, widgets, `name: a`, ready)
	r.start(t)
	target := "/ducks/health?resource=" + widgets.GVR().GroupResource().String()
	r.Await(t, 200, target, `"complete":true`, `"name":"a"`)
	widgets.SetServed(t, false)
	r.Await(t, 404, target)
}

func TestListingAgainSendsOnlyWhatChanged(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	put(t, widgets, `name: a, labels: {tier: web, team: shop}`, ready)
	put(t, widgets, `name: b`, notReady)
	put(t, widgets, `name: c`, malformed)
	r.start(t)
	stream := r.Watch(t, watchAll)
	stream.ExpectState(t, "ADDED default/a", "ADDED default/b", "ERROR 422 c")

	r.proxy.SilenceStreams()
	put(t, widgets, `name: d`, ready)
	expiry := r.proxy.Add(faultproxy.Rule{Resource: widgets.GVR(), Verbs: faultproxy.Watch, Times: 1, Fault: faultproxy.ErrorEvent(410)})
	r.proxy.CutConnections()
	stream.Expect(t, "ADDED default/d")
	put(t, widgets, `name: last`, ready)
	if stream.Expect(t, "ADDED default/last"); expiry.Hits() != 1 {
		t.Error("the watch never expired")
	}
}

// replay applies a stream to an empty state until an object named last arrives.
// Each event has to make sense after those before it.
func replay(t *testing.T, stream *servetest.Stream) map[string]string {
	t.Helper()
	state := map[string]string{}
	for synced := false; !synced || state["last"] == ""; {
		event := stream.Next(t)
		name := event.Object.Metadata.Name
		switch _, known := state[name]; {
		case event.Type == "BOOKMARK":
			synced = true
		case event.Type == "ADDED" && !known, event.Type == "MODIFIED" && known:
			state[name] = event.Object.Metadata.ResourceVersion
		case event.Type == "DELETED" && known:
			delete(state, name)
		default:
			t.Fatalf("%s makes no sense here: %s", event, event.Line)
		}
	}
	return state
}

func TestClientsThatJoinDuringChangesMissNothing(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	r.start(t)

	var streams []*servetest.Stream
	random, exists := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for i := range 200 {
		if i%10 == 0 {
			streams = append(streams, r.Watch(t, watchAll+"&labelSelector=side%3D0"))
		}
		name := fmt.Sprint("w", random.IntN(15))
		if exists[name] = !exists[name] || random.IntN(4) > 0; exists[name] {
			put(t, widgets, fmt.Sprintf(`name: %s, labels: {side: "%d", round: "%d"}`, name, random.IntN(2), i), ready)
		} else {
			widgets.Delete(t, "", name)
		}
	}
	put(t, widgets, `name: last, labels: {side: "0"}`, ready)

	want := map[string]string{}
	for _, obj := range widgets.List(t) {
		if obj.GetLabels()["side"] == "0" {
			want[obj.GetName()] = obj.GetResourceVersion()
		}
	}
	for i, stream := range streams {
		if diff := cmp.Diff(want, replay(t, stream)); diff != "" {
			t.Errorf("client %d (-want +got):\n%s", i, diff)
		}
	}
	if n := r.openWatches(widgets); n != 1 {
		t.Errorf("%d upstream watches for %d clients, want 1", n, len(streams))
	}
	r.Await(t, 200, "/metrics", `duckwatch_watch_clients{duck="addressable"} 20`, `duckwatch_events_encoded_total{duck="addressable"} 201`)
}

func TestSlowClientIsToldAndSlowsNobody(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	r.start(t, "--max-backlog=1Mi")
	slow, quick := r.Watch(t, watchAll), r.Watch(t, watchAll)
	quick.ExpectState(t)

	// The kernel takes some megabytes before the server's writes begin to wait.
	padding := strings.Repeat("x", 200<<10)
	for i := 0; !strings.Contains(r.Get(t, "/metrics").Body, `duckwatch_watch_clients{duck="addressable"} 1`); i++ {
		if i == 500 {
			t.Fatal("the client that reads nothing was not dropped")
		}
		widgets.Put(t, map[string]any{"metadata": map[string]any{"name": "a", "annotations": map[string]any{"n": fmt.Sprint(i), "padding": padding}}})
		for quick.Next(t).Object.Metadata.Annotations["n"] != fmt.Sprint(i) {
			continue // past a bookmark
		}
	}

	slow.ExpectState(t)
	event, next := slow.Next(t), 0
	for ; event.Type != "ERROR"; event = slow.Next(t) {
		if event.Type != "BOOKMARK" {
			if got := event.Object.Metadata.Annotations["n"]; got != fmt.Sprint(next) {
				t.Fatalf("got change %s, want %d", got, next)
			}
			next++
		}
	}
	if event.Object.Code != 410 || !strings.Contains(event.Object.Message, "behind") {
		t.Errorf("the last event is %s, want a 410", event.Line)
	}
	slow.ExpectEnd(t)
}

func TestTroubleOutsideAFilterIsNoGap(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t, fixture.Names("Gadget", "gadgets"))
	other := r.install(t)
	r.proxy.Add(faultproxy.Rule{Resource: other.GVR(), Fault: faultproxy.Status(403)})
	put(t, widgets, `name: a, namespace: one`, ready)
	put(t, widgets, `name: b, namespace: two`, ready)
	r.start(t)

	r.Watch(t, watchAll+"&resource=gadgets&namespace=two").Expect(t, "ADDED two/b", "SYNCED")
}
