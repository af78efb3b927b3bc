package serve

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

var millionObjects = flag.Int("million.objects", 1_000_000, "the objects in BenchmarkMillion")

// BenchmarkMillion has the built command sync a tenth of a million objects, and then a
// million. Each time a client lists them all, and every object then changes once. It
// reports the CPU of the sync, and the peak resident memory of that and of the whole run.
//
//	go test ./test/serve -run '^$' -bench Million -benchtime 1x -timeout 30m
func BenchmarkMillion(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("memory is read from /proc")
	}
	for _, objects := range []int{*millionObjects / 10, *millionObjects} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			for range b.N {
				hold(b, objects)
			}
		})
	}
}

func hold(b *testing.B, objects int) {
	ctx, cancel := context.WithTimeout(b.Context(), 15*time.Minute)
	defer cancel()
	source := servetest.NewSource(b, api.Config(), objects)
	service := servetest.Start(b, source.Kubeconfig, "addressable")
	must(b, wait.PollUntilContextCancel(ctx, time.Second/4, true, func(context.Context) (bool, error) {
		return service.Get(b, "/readyz").Code == http.StatusOK, nil
	}))
	b.ReportMetric(service.PeakMegabytes(b), "synced-RSS-MB")
	b.ReportMetric(cpuSeconds(b, service.Client), "sync-CPU-s")

	response, err := service.Open(ctx, watchAll)
	must(b, err)
	defer response.Body.Close()
	lines := bufio.NewReaderSize(response.Body, 64<<10)
	// receive reads until it has had each object at the version that follows since.
	receive := func(since int) {
		for seen := 0; seen < objects; {
			line, err := lines.ReadSlice('\n')
			must(b, err)
			if version := digitsAfter(line, `"resourceVersion":"`); version == since+1+digitsAfter(line, `"name":"o`) {
				seen++
			} else if version != 0 { // which a bookmark lacks
				b.Fatalf("got %s", line)
			}
		}
	}
	receive(0)
	go func() {
		for i := 0; i < objects && ctx.Err() == nil; i++ {
			select {
			case source.Changes <- servetest.Change{Type: "MODIFIED", Object: i, Version: objects + 1 + i}:
			case <-ctx.Done():
			}
		}
	}()
	receive(objects)
	b.ReportMetric(service.PeakMegabytes(b), "peak-RSS-MB")
	b.ReportMetric(0, "ns/op")
	must(b, service.Stop())
}
