package serve

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

func TestOutageOfManyKindsIsSummedUp(t *testing.T) {
	r := newRig(t)
	const kinds = 12
	for range kinds {
		r.install(t)
	}
	r.start(t, "--heartbeat-interval=1h")
	r.Await(t, 200, "/ducks/addressable", `"complete":true`)
	stream := r.Watch(t, watchAll)
	stream.ExpectState(t)

	began, bookmarks := time.Now(), 0
	until := func(gaps int) {
		for {
			if bookmarks++; bookmarks > 2*(1+int(time.Since(began).Seconds()))+1 {
				t.Fatalf("%d bookmarks in %s", bookmarks-1, time.Since(began))
			}
			if event := stream.Next(t); strings.Count(event.Line, `"state":"stale"`) == gaps && event.Object.Complete == (gaps == 0) {
				return
			}
		}
	}
	r.proxy.Refuse()
	until(kinds)
	r.Await(t, 200, "/ducks/addressable", `"cause":"the service cannot reach the API server"`)
	must(t, r.proxy.Resume())
	until(0)
}

func TestDroppedPacketsAreNoticedBeforeTheWatchesDo(t *testing.T) {
	r := newRig(t)
	put(t, r.install(t), `name: a`, ready)
	r.start(t)
	r.Await(t, 200, "/ducks/addressable", `"complete":true`)
	hang := r.proxy.Add(faultproxy.Rule{Fault: faultproxy.Hang()})
	r.proxy.SilenceStreams()
	silenced := time.Now()

	r.Await(t, 200, "/ducks/addressable", `"name":"a"`, `"state":"stale"`, `"cause":"the API server does not answer the service"`)
	var list struct {
		Gaps []struct{ LastContact time.Time }
	}
	must(t, json.Unmarshal([]byte(r.Want(t, 200, "/ducks/addressable").Body), &list))
	if last := list.Gaps[0].LastContact; hang.Hits() == 0 || last.IsZero() || last.After(silenced.Add(time.Second)) {
		t.Errorf("the last contact was at %s, want before %s; %d requests hung", last, silenced, hang.Hits())
	}
}

var (
	outageKinds   = flag.Int("outage.kinds", 305, "the kinds in BenchmarkOutage")
	outageStreams = flag.Int("outage.streams", 100, "its streams")
)

// BenchmarkOutage cuts the service off from the API server for five seconds. It
// reports what each stream is sent until all is well again, and the service's CPU time.
//
//	go test ./test/serve -run '^$' -bench Outage -benchtime 1x
func BenchmarkOutage(b *testing.B) {
	var installing errgroup.Group
	installing.SetLimit(32)
	for i := range *outageKinds {
		crd := fixture.NewKind(b, api.Config(), addressable, fixture.Group(fmt.Sprintf("g%d.outage.example.com", i))).CRD()
		installing.Go(func() error { return api.InstallCRD(b.Context(), crd) })
	}
	must(b, installing.Wait())
	proxy := faultproxy.New(b, api.Config(), faultproxy.Options{})
	service := servetest.Start(b, proxy.Kubeconfig(b), "addressable")
	service.Await(b, 200, "/ducks/addressable", `"complete":true`)

	var bookmarks, size atomic.Int64
	var reading sync.WaitGroup
	for range *outageStreams {
		response, err := service.Open(b.Context(), watchAll)
		must(b, err)
		defer response.Body.Close()
		reading.Go(func() {
			lines := bufio.NewReader(response.Body)
			for hasFailed := false; ; {
				line, err := lines.ReadBytes('\n')
				if err != nil {
					b.Error(err)
					return
				}
				isComplete := bytes.Contains(line, []byte(`"complete":true`))
				if hasFailed = hasFailed || !isComplete; hasFailed {
					bookmarks.Add(1)
					if size.Add(int64(len(line))); isComplete {
						return
					}
				}
			}
		})
	}
	before, began := cpuSeconds(b, service.Client), time.Now()
	proxy.Refuse()
	time.Sleep(5 * time.Second)
	must(b, proxy.Resume())
	reading.Wait()
	b.ReportMetric(time.Since(began).Seconds(), "s-until-complete")
	b.ReportMetric(cpuSeconds(b, service.Client)-before, "CPU-s")
	b.ReportMetric(float64(bookmarks.Load())/float64(*outageStreams), "bookmarks/stream")
	b.ReportMetric(float64(size.Load())/float64(*outageStreams)/1e6, "MB/stream")
	b.ReportMetric(0, "ns/op")
}
