//go:build e2e

package dropin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/tcprelay"
	"github.com/duckwatch/duckwatch/watchproxy"
)

var idle = flag.Duration("idle", 10*time.Minute, "how long BenchmarkManyKinds counts requests")

// A tally counts requests by the second.
type tally struct {
	mu       sync.Mutex
	bySecond map[int64]int
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// counting returns a copy of config with client-go's default rate limit.
func (t *tally) counting(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, t.bySecond = 0, 0, map[int64]int{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			t.mu.Lock()
			t.bySecond[time.Now().Unix()]++
			t.mu.Unlock()
			return next.RoundTrip(r)
		})
	})
	return config
}

// take returns the requests since the last call, and the most in one second.
func (t *tally) take() (all, peak float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range slices.Collect(maps.Values(t.bySecond)) {
		all, peak = all+float64(n), max(peak, float64(n))
	}
	clear(t.bySecond)
	return all, peak
}

// BenchmarkManyKinds watches 327 kinds beside client-go, half of them empty. It counts the
// requests while nothing happens, and then the seconds that all take to resume after a cut.
func BenchmarkManyKinds(b *testing.B) {
	server := cluster.New(b)
	all := make([]*fixture.Kind, 327)
	for n := range all {
		all[n] = fixture.NewKind(b, server.Config())
	}
	b.Cleanup(func() { _ = server.Stop() }) // first, which spares deleting the kinds
	for chunk := range slices.Chunk(all, 32) {
		var installing sync.WaitGroup
		for _, kind := range chunk {
			installing.Go(func() { kind.Install(b) })
		}
		installing.Wait()
	}
	for _, kind := range all[:len(all)/2] {
		kind.PutYAML(b, "metadata: {name: early}")
	}
	config := server.Config()
	relay := tcprelay.New(b, strings.TrimPrefix(config.Host, "https://"))
	config.Host = "https://" + relay.Addr()

	var ourRequests, theirRequests tally
	ctx, cancel := context.WithCancel(b.Context())
	ours := informerfactory.New(must(watchproxy.NewClient(ourRequests.counting(config))), informerfactory.Options{})
	theirs := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(theirRequests.counting(config)), 0)
	defer theirs.Shutdown()
	defer cancel()
	defer ours.Close()
	var wasStale atomic.Int64
	var leases []*informerfactory.Lease[*unstructured.Unstructured]
	var stores []toolscache.Store
	for _, kind := range all {
		lease := must(informerfactory.Acquire[*unstructured.Unstructured](ctx, ours, kind.GVR(), informerfactory.Scope{}))
		must(lease.SubscribeWithSync(func(e informerfactory.Event[*unstructured.Unstructured]) {
			if e.Sync.Phase == informerfactory.Stale {
				wasStale.Add(1)
			}
		}))
		leases, stores = append(leases, lease), append(stores, theirs.ForResource(kind.GVR()).Informer().GetStore())
	}
	theirs.Start(ctx.Done())
	theirs.WaitForCacheSync(ctx.Done())

	ourRequests.take()
	theirRequests.take()
	time.Sleep(*idle)
	for name, requests := range map[string]*tally{"ours": &ourRequests, "client-go": &theirRequests} {
		count, peak := requests.take()
		b.ReportMetric(count, name+"-idle-requests")
		b.ReportMetric(peak, name+"-most-in-a-second")
	}
	b.ReportMetric(float64(wasStale.Load()), "stale-while-idle")

	relay.Freeze()
	for _, kind := range all {
		kind.PutYAML(b, "metadata: {name: late}")
	}
	relay.Cut()
	relay.Thaw()
	cut := time.Now()
	var waiting sync.WaitGroup
	took := map[string]*time.Duration{"ours": new(time.Duration), "client-go": new(time.Duration)}
	for name, has := range map[string]func(n int) error{
		"ours": func(n int) error {
			_, err := leases[n].Get(ctx, "default", "late")
			return errors.Join(err, leases[n].Err())
		},
		"client-go": func(n int) error {
			if _, found, _ := stores[n].GetByKey("default/late"); !found {
				return fmt.Errorf("kind %d lacks it", n)
			}
			return nil
		},
	} {
		waiting.Go(func() {
			for n := range all {
				fixture.Within(b, 5*time.Minute, func() error { return has(n) })
			}
			*took[name] = time.Since(cut)
		})
	}
	waiting.Wait()
	for name, d := range took {
		b.ReportMetric(d.Seconds(), name+"-s-to-resume")
	}
}
