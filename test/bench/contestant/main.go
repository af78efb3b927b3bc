//go:build linux

// Contestant runs one informer for the benchmark and measures its own process.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

func main() {
	var task protocol.Task
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &task) != nil {
		log.Fatal("this program is started by make bench")
	}
	if err := run(context.Background(), task); err != nil {
		log.Fatalf("%s: %v", task.Contestant, err)
	}
}

func run(ctx context.Context, task protocol.Task) error {
	config, err := clientcmd.BuildConfigFromFlags("", task.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	logf.SetLogger(klog.Background())
	out := json.NewEncoder(os.Stdout)

	before := liveMB()
	var c contestant
	first, err := measure(task.Profile, "sync", func() (err error) {
		c, err = contestants[task.Contestant](ctx, config, task)
		return err
	})
	if err != nil {
		return err
	}
	peak, err := peakMB()
	if err != nil {
		return err
	}
	heap := liveMB()
	if err := writeHeapProfile(task.Profile); err != nil {
		return err
	}

	var reads protocol.Reads
	if cached, ok := c.(*controllerCache); ok && task.Streaming && task.Objects <= 10_000 {
		if reads, err = cached.measureReads(ctx); err != nil {
			return err
		}
	}

	var seen atomic.Int64
	all := make(chan struct{})
	finish := sync.OnceFunc(func() { close(all) })
	if err := c.follow(func(isLast bool) {
		if seen.Add(1) == int64(task.Events) && !task.UntilLast || isLast {
			finish()
		}
	}); err != nil {
		return err
	}
	if err := out.Encode(protocol.Sync{WallSeconds: first.wall.Seconds(), CPUSeconds: first.cpu.Seconds(), PeakMB: peak, HeapMB: heap, AddedMB: heap - before, Reads: reads}); err != nil {
		return err
	}

	if task.Events == 0 {
		return out.Encode(protocol.Steady{})
	}
	steady, err := measure(task.Profile, "watch", func() error { <-all; return nil })
	if err != nil {
		return err
	}
	events := float64(seen.Load())
	if int(events) != task.Events {
		log.Printf("%s saw %.0f of %d changes", task.Contestant, events, task.Events)
	}
	defer runtime.KeepAlive(c)
	return out.Encode(protocol.Steady{
		EventMicros: float64(steady.cpu.Microseconds()) / events, EventAllocs: float64(steady.allocs) / events,
		LaterAddedMB: liveMB() - before,
	})
}

func liveMB() float64 {
	runtime.GC()
	runtime.GC() // the second empties each sync.Pool
	return float64(memStats().HeapAlloc) / 1e6
}

type cost struct {
	wall, cpu time.Duration
	allocs    uint64
}

func measure(profile, phase string, f func() error) (cost, error) {
	if profile != "" {
		file, err := os.Create(profile + "-" + phase + ".prof")
		if err != nil {
			return cost{}, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return cost{}, err
		}
		defer pprof.StopCPUProfile()
	}
	allocs, cpu, start := memStats().Mallocs, cpuTime(), time.Now()
	err := f()
	return cost{wall: time.Since(start), cpu: cpuTime() - cpu, allocs: memStats().Mallocs - allocs}, err
}

func writeHeapProfile(profile string) error {
	if profile == "" {
		return nil
	}
	var out bytes.Buffer
	if err := pprof.WriteHeapProfile(&out); err != nil {
		return err
	}
	return os.WriteFile(profile+"-heap.prof", out.Bytes(), 0o644)
}

func memStats() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakMB does not use getrusage, whose peak is inherited from the parent.
func peakMB() (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, err = fmt.Sscan(string(rest), &kib)
	return kib * 1024 / 1e6, err
}
