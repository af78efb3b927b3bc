// Bench compares duckwatch with other informers on a real kube-apiserver, and
// prints the medians and their ratios as Markdown. It runs on Linux.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

var (
	sizes       = pflag.IntSlice("objects", []int{10_000}, "sizes of the collections of ducks")
	rounds      = pflag.IntSlice("rounds", []int{3, 1}, "rounds for each size; the last number covers any further sizes")
	chosen      = pflag.StringSlice("workloads", slices.DeleteFunc(workloadNames(), func(name string) bool { return name == mostPods.name }), "workloads; also "+mostPods.name)
	modes       = pflag.StringSlice("modes", []string{streaming, "list"}, "list modes; changes are watched only after a streaming list")
	contestants = pflag.StringSlice("contestants", nil, "contestants (default all)")
	events      = pflag.Int("events", 1000, "changes to watch in each run, except of Pods and ConfigMaps")
	rate        = pflag.Int("rate", 500, "those changes a second")
	chart       = pflag.String("chart", "docs/images/benchmark.svg", "where to draw the chart, if anywhere")
	profiles    = pflag.String("profiles", "", "a folder for CPU and heap profiles, which slow the runs")
)

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return append(names, shardsName)
}

const (
	streaming  = "streaming"
	runTimeout = 15 * time.Minute
)

func main() {
	pflag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if len(*rounds) == 0 || slices.Min(slices.Concat(*sizes, *rounds, []int{*events, *rate})) < 1 {
		return errors.New("objects, rounds, events and rate must be positive")
	}
	for _, name := range *chosen {
		if !slices.Contains(workloadNames(), name) {
			return fmt.Errorf("the workload %q is none of %q", name, workloadNames())
		}
	}
	work, err := os.MkdirTemp("", "duckwatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	b := &bench{work: work}
	for _, tag := range []string{"", internedTag} {
		if tag != "" && (!slices.Contains(*chosen, pods.name) || !isChosen(protocol.StockCacheInterned)) {
			continue
		}
		build := exec.CommandContext(ctx, "go", "build", "-tags", tag, "-o", b.binary(tag), "github.com/duckwatch/duckwatch/test/bench/contestant")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build the contestants: %w\n%s", err, output)
		}
	}

	// What was measured is printed even if a later run fails.
	err = b.measureAll(ctx)
	b.results.print(os.Stdout)
	if err == nil && slices.Contains(*chosen, shardsName) {
		err = measureShards(ctx, os.Stdout)
	}
	if err != nil || *chart == "" || !slices.Contains(*chosen, custom.name) {
		return err
	}
	return b.results.draw(*chart)
}

type bench struct {
	work    string
	results results
}

// internedTag has apimachinery keep one copy of equal managedFields.
const internedTag = "fieldsv1string"

func (b *bench) binary(tag string) string { return filepath.Join(b.work, "contestant"+tag) }

func isChosen(contestant string) bool {
	return len(*contestants) == 0 || slices.Contains(*contestants, contestant)
}

func (b *bench) measureAll(ctx context.Context) error {
	for i, size := range *sizes {
		for _, w := range workloads {
			if !slices.Contains(*chosen, w.name) || (w.fixedSize > 0 && i > 0) {
				continue
			}
			if err := b.measure(ctx, w, size, (*rounds)[min(i, len(*rounds)-1)]); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return nil
}

// measure gives the workload a server of its own, and interleaves the
// contestants so that a drift in the machine's speed touches them alike.
func (b *bench) measure(ctx context.Context, w *workload, size, rounds int) error {
	c, err := load(ctx, w, size, b.work)
	if err != nil {
		return err
	}
	defer c.close()
	for round := range rounds {
		names := slices.DeleteFunc(slices.Concat(w.contestants, w.peers), func(name string) bool {
			return (round > 0 && slices.Contains(w.peers, name)) || !isChosen(name)
		})
		together := 1
		if w.together {
			together = len(w.contestants)
		}
		for _, mode := range *modes {
			for heat := range slices.Chunk(names, together) {
				if err := b.runHeat(ctx, c, heat, mode); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// runHeat has contestants sync one after another, and then watch the same changes.
func (b *bench) runHeat(ctx context.Context, c *collection, names []string, mode string) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	samples, answers := make([]sample, len(names)), make([]*json.Decoder, len(names))
	for i, name := range names {
		cmd, stdout, err := b.start(ctx, c, name, mode)
		if err == nil {
			running.Go(func() {
				<-ctx.Done()
				_ = cmd.Wait() // a failure shows as missing output
			})
			answers[i] = json.NewDecoder(stdout)
			err = answers[i].Decode(&samples[i].Sync)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if mode == streaming {
		if err := c.changes.change(ctx); err != nil {
			return err
		}
	}
	for i, name := range names {
		if err := answers[i].Decode(&samples[i].Steady); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		log.Printf("%s %d %s %s: %.3f", c.name, c.size, mode, name, samples[i])
		b.results.add(setting{workload: c.workload, size: c.size, mode: mode}, name, samples[i])
	}
	return nil
}

func (b *bench) start(ctx context.Context, c *collection, name, mode string) (*exec.Cmd, io.Reader, error) {
	task := protocol.Task{
		Contestant: name, Kubeconfig: c.kubeconfig, Resource: c.resource, Kind: c.kind,
		Streaming: mode == streaming, Objects: c.size + c.others,
	}
	if task.Streaming {
		c.changes.expect(&task)
	}
	if *profiles != "" {
		task.Profile = filepath.Join(*profiles, fmt.Sprint(c.name, "-", c.size, "-", mode, "-", name))
	}
	arg, err := json.Marshal(task)
	if err != nil {
		return nil, nil, err
	}
	binary := b.binary("")
	if name == protocol.StockCacheInterned {
		binary = b.binary(internedTag)
	}
	cmd := exec.CommandContext(ctx, binary, string(arg))
	cmd.Env = append(os.Environ(), fmt.Sprint("KUBE_FEATURE_WatchListClient=", task.Streaming))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return cmd, stdout, cmd.Start()
}
