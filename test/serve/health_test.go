package serve

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/duck"
)

const (
	stalled = `{address: {url: "http://a"}, conditions: [{type: Ready, status: "False", reason: GaveUp}, {type: Stalled, status: "True", reason: GaveUp, lastTransitionTime: "2020-01-02T03:04:05Z"}]}`
	erring  = `{conditions: [{type: Ready, status: "False", reason: SyncError, lastTransitionTime: "2020-01-01T00:00:00Z"}]}`
)

func TestRowsAndFiltersHaveHealth(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	put(t, widgets, `name: a, labels: {team: shop}`, stalled)
	put(t, widgets, `name: b`, erring)
	put(t, widgets, `name: c`, ready)
	put(t, widgets, `name: c, namespace: two`, pending)
	started := time.Now()
	r.start(t)

	r.WantList(t, "/ducks/addressable?health=failed,degraded", "default/a", "default/b")
	r.WantList(t, "/ducks/addressable?name=c,nothing", "default/c", "two/c")
	r.WantList(t, "/ducks/addressable?name=c&health=healthy", "default/c")
	r.Await(t, 200, "/ducks/addressable?as=rows&name=a", `"labels":{"team":"shop"}`, `"health":"failed","since":"2020-01-02T03:04:05Z"`)
	// An object that does not say since when is dated by when it was first seen.
	var undated struct{ Items []duck.Judgement }
	must(t, json.Unmarshal([]byte(r.Want(t, 200, "/ducks/addressable?as=rows&namespace=two").Body), &undated))
	if rows := undated.Items; len(rows) != 1 || rows[0].Health != "unknown" || rows[0].Since.Unix() < started.Unix() || rows[0].Since.After(time.Now()) {
		t.Errorf("got %+v, want one that is unknown since %s or later", rows, started)
	}

	byHealth, byName := r.Watch(t, watchAll+"&health=failed"), r.Watch(t, watchAll+"&name=b")
	put(t, widgets, `name: a`, ready)
	put(t, widgets, `name: b`, stalled)
	byHealth.Expect(t, "ADDED default/a", "SYNCED", "DELETED default/a", "ADDED default/b")
	byName.Expect(t, "ADDED default/b", "SYNCED", "MODIFIED default/b")
}

func TestObjectMetricsNameTheWorstAndCountTheRest(t *testing.T) {
	r := newRig(t)
	widgets := r.install(t)
	put(t, widgets, `name: fine`, ready)
	put(t, widgets, `name: z`, stalled)
	put(t, widgets, `name: long, namespace: two`, strings.Replace(erring, "SyncError", `"Error \" x`+strings.Repeat("é", 500)+`"`, 1))
	r.start(t, "addressable")
	r.Await(t, 200, "/metrics",
		`duckwatch_objects_by_health{duck="addressable",health="healthy",namespace="default"} 1`,
		`duckwatch_objects_by_health{duck="addressable",health="degraded",namespace="two"} 1`)
	const metric = "duckwatch_unhealthy_object_since_seconds{"
	wantSeries := func(n int) {
		t.Helper()
		if body := r.Want(t, 200, "/metrics").Body; strings.Count(body, metric) != n {
			t.Errorf("want %d series that name an object:\n%s", n, body)
		}
	}
	wantSeries(0)

	r.start(t, "addressable", "--object-metrics", "--max-object-metrics=2")
	failed := fmt.Sprintf(metric+`duck="addressable",group=%q,health="failed",kind="Widget",name="z",namespace="default",reason="GaveUp"} 1.577934245e+09`, widgets.GVR().Group)
	degraded := `name="long",namespace="two",reason="Error \" x` + strings.Repeat("é", 59) + `"} 1.5778368e+09`
	r.Await(t, 200, "/metrics", failed, degraded, `duckwatch_unhealthy_objects_omitted{duck="addressable"} 0`)
	put(t, widgets, `name: a`, pending)
	put(t, widgets, `name: b`, malformed)
	r.Await(t, 200, "/metrics", failed, degraded, `duckwatch_unhealthy_objects_omitted{duck="addressable"} 2`)
	wantSeries(2)

	put(t, widgets, `name: z`, ready)
	widgets.Delete(t, "", "a")
	r.Await(t, 200, "/metrics", `health="unknown",kind="Widget",name="b",namespace="default",reason="Invalid"}`, `duckwatch_unhealthy_objects_omitted{duck="addressable"} 0`)
	wantSeries(2)
}
