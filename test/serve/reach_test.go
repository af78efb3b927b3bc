package serve

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var (
	reachObjects = flag.Int("reach.objects", 50_000, "the objects in BenchmarkReach")
	reachClients = flag.Int("reach.clients", 200, "its watching clients")
	reachRate    = flag.Int("reach.rate", 100, "its changes a second")
	reachChanges = flag.Int("reach.changes", 3000, "its changes in all")
)

// BenchmarkReach runs the built command with many objects and clients. All the
// clients take the whole state at once, and then the changes begin. It reports
// the process's peak resident memory, and the time from just before a change is
// sent to the informer until a client has read it. It fails if a client misses a
// change or ends with the wrong state.
//
//	go test ./test/serve -run '^$' -bench Reach -benchtime 1x
func BenchmarkReach(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("memory is read from /proc")
	}
	for range b.N {
		reach(b, *reachObjects, *reachClients, *reachChanges)
	}
}

func reach(b *testing.B, objects, clients, changes int) {
	source := servetest.NewSource(b, api.Config(), objects)
	service := servetest.Start(b, source.Kubeconfig, "addressable", fmt.Sprint("--max-clients=", clients+10))
	service.Await(b, 200, "/readyz")
	ctx, cancel := context.WithTimeout(b.Context(), 10*time.Minute)
	defer cancel()

	run := &reachRun{start: time.Now(), objects: objects, sent: make([]atomic.Int64, changes)}
	watchers := make([]*reachClient, clients)
	var synced, done sync.WaitGroup
	for i := range watchers {
		watchers[i] = &reachClient{reachRun: run, state: make([]int32, objects)}
		synced.Add(1)
		done.Go(func() {
			onSynced := sync.OnceFunc(synced.Done)
			defer onSynced()
			if err := watchers[i].watch(ctx, service.Client, onSynced); err != nil && !errors.Is(err, context.Canceled) {
				b.Errorf("client %d: %v", i, err)
				cancel()
			}
		})
	}
	synced.Wait()
	b.ReportMetric(time.Since(run.start).Seconds(), "s-to-sync-clients")
	want := run.change(ctx, source)
	done.Wait()

	var delays []time.Duration
	for i, watcher := range watchers {
		if !slices.Equal(want, watcher.state) {
			b.Fatalf("replaying the stream of client %d does not give the final state", i)
		}
		delays = append(delays, watcher.delays...)
	}
	slices.Sort(delays)
	for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(delays[int(share*float64(len(delays)-1))].Seconds()*1000, unit)
	}
	b.ReportMetric(service.PeakMegabytes(b), "peak-RSS-MB")
	encoded := numberAfter(b, `duckwatch_events_encoded_total\{duck="addressable"\}`, service.Want(b, 200, "/metrics").Body)
	b.ReportMetric(encoded/float64(objects+changes), "encodings/event")
	b.ReportMetric(0, "ns/op")
	must(b, service.Stop())
}

func cpuSeconds(b *testing.B, service servetest.Client) float64 {
	return numberAfter(b, `\nprocess_cpu_seconds_total`, service.Want(b, 200, "/metrics").Body)
}

func numberAfter(b *testing.B, pattern, text string) float64 {
	b.Helper()
	match := regexp.MustCompile(pattern + `\s+(\S+)`).FindStringSubmatch(text)
	if match == nil {
		b.Fatalf("no %s in:\n%s", pattern, text)
	}
	n, err := strconv.ParseFloat(match[1], 64)
	must(b, err)
	return n
}

// In a reachRun, change n has the resourceVersion objects+1+n.
type reachRun struct {
	start   time.Time
	objects int
	sent    []atomic.Int64 // when each change was, since start
}

// change makes the changes and returns the version of each object, or 0 if it is deleted.
func (r *reachRun) change(ctx context.Context, source *servetest.Source) []int32 {
	state := make([]int32, r.objects)
	for i := range state {
		state[i] = int32(i + 1)
	}
	random, begun := rand.New(rand.NewPCG(1, 2)), time.Now()
	for n := range r.sent {
		c := servetest.Change{Type: "MODIFIED", Object: random.IntN(r.objects), Version: r.objects + 1 + n}
		if state[c.Object] == 0 {
			c.Type = "ADDED"
		}
		if state[c.Object] = int32(c.Version); c.Type == "MODIFIED" && n%10 == 0 {
			c.Type, state[c.Object] = "DELETED", 0
		}
		time.Sleep(time.Until(begun.Add(time.Duration(n) * time.Second / time.Duration(*reachRate))))
		r.sent[n].Store(int64(time.Since(r.start)))
		select {
		case source.Changes <- c:
		case <-ctx.Done():
		}
	}
	return state
}

type reachClient struct {
	*reachRun
	state  []int32
	delays []time.Duration
}

// watch picks out two fields of each line, because parsing gigabytes of JSON
// would take the processor from the service.
func (c *reachClient) watch(ctx context.Context, service servetest.Client, onSynced func()) error {
	response, err := service.Open(ctx, watchAll)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := bufio.NewReaderSize(response.Body, 64<<10); len(c.delays) < len(c.sent); {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return err
		}
		if bytes.HasPrefix(line, []byte(`{"type":"BOOKMARK"`)) {
			onSynced()
			continue
		}
		object, version := digitsAfter(line, `"name":"o`), digitsAfter(line, `"resourceVersion":"`)
		if version == 0 {
			return fmt.Errorf("got %s", line)
		}
		if c.state[object] = int32(version); bytes.HasPrefix(line, []byte(`{"type":"DELETED"`)) {
			c.state[object] = 0
		}
		if n := version - c.objects - 1; n >= 0 {
			if n != len(c.delays) {
				return fmt.Errorf("got change %d, want %d", n, len(c.delays))
			}
			c.delays = append(c.delays, time.Since(c.start)-time.Duration(c.sent[n].Load()))
		}
	}
	return nil
}

func digitsAfter(line []byte, marker string) int {
	_, rest, _ := bytes.Cut(line, []byte(marker))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	n, _ := strconv.Atoi(string(digits)) // 0 stands for none
	return n
}
