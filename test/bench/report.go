package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

type sample struct {
	protocol.Sync
	protocol.Steady
}

type metric struct {
	title, format string
	of            func(sample) float64
}

// cell is empty for what was not measured.
func (m metric) cell(value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(m.format, value)
}

var (
	wall        = metric{"Wall, s", "%.2f", func(s sample) float64 { return s.WallSeconds }}
	cpu         = metric{"CPU, s", "%.2f", func(s sample) float64 { return s.CPUSeconds }}
	peak        = metric{"Peak RSS, MB", "%.0f", func(s sample) float64 { return s.PeakMB }}
	heap        = metric{"Live heap, MB", "%.0f", func(s sample) float64 { return s.HeapMB }}
	eventCPU    = metric{"CPU per event, µs", "%.0f", func(s sample) float64 { return s.EventMicros }}
	eventAllocs = metric{"Allocations per event", "%.0f", func(s sample) float64 { return s.EventAllocs }}
	added       = metric{"Added heap, MB", "%.1f", func(s sample) float64 { return s.AddedMB }}
	laterAdded  = metric{"After the events, MB", "%.1f", func(s sample) float64 { return s.LaterAddedMB }}
	metrics     = []metric{wall, cpu, peak, heap, eventCPU, eventAllocs, added, laterAdded}
)

// A setting is what the contestants of one table have in common.
type setting struct {
	workload *workload
	size     int
	mode     string
}

type results struct {
	settings []setting
	samples  map[setting]map[string][]sample
}

func (r *results) add(at setting, contestant string, s sample) {
	if r.samples == nil {
		r.samples = map[setting]map[string][]sample{}
	}
	if r.samples[at] == nil {
		r.settings = append(r.settings, at)
		r.samples[at] = map[string][]sample{}
	}
	r.samples[at][contestant] = append(r.samples[at][contestant], s)
}

// median returns 0 for what was not measured.
func (r *results) median(at setting, contestant string, m metric) float64 {
	var values []float64
	for _, s := range r.samples[at][contestant] {
		values = append(values, m.of(s))
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func (r *results) contestants(at setting) []string {
	return slices.DeleteFunc(slices.Concat(at.workload.contestants, at.workload.peers), func(name string) bool { return r.samples[at][name] == nil })
}

func printRow(w io.Writer, cells ...string) {
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

func printHeader(w io.Writer, title string, cells ...string) {
	fmt.Fprintf(w, "\n### %s\n\n", title)
	printRow(w, cells...)
	fmt.Fprintf(w, "|---%s|\n", strings.Repeat("|--:", len(cells)-1))
}

func (r *results) print(w io.Writer) {
	r.printTargets(w)
	for _, at := range r.settings {
		header := []string{"Contestant"}
		for _, m := range metrics {
			header = append(header, m.title)
		}
		printHeader(w, fmt.Sprintf("%d %s, %s", at.size, at.workload.title, at.mode), header...)
		for _, name := range r.contestants(at) {
			row := []string{name}
			for _, m := range metrics {
				row = append(row, m.cell(r.median(at, name, m)))
			}
			printRow(w, row...)
		}
	}
}

// A target is a ratio between two medians of one run.
type target struct {
	title       string
	only        *workload
	metric      metric
	above, over string // the contestants above and below the line
	// tenth takes the median below the line from a tenth of the objects.
	tenth           bool
	atLeast, atMost float64
}

var targets = append([]target{
	{title: "Knative ÷ direct, CPU", metric: cpu, above: protocol.Knative, over: protocol.OursDirect, atLeast: 15},
	{title: "Direct ÷ floor, CPU per event", metric: eventCPU, above: protocol.OursDirect, over: protocol.Floor, atMost: 1.3},
	{title: "Knative ÷ direct, peak RSS", metric: peak, above: protocol.Knative, over: protocol.OursDirect, atLeast: 8},
	{title: "Knative ÷ direct, live heap", metric: heap, above: protocol.Knative, over: protocol.OursDirect, atLeast: 2},
	{title: "Knative ÷ direct, CPU per event", metric: eventCPU, above: protocol.Knative, over: protocol.OursDirect, atLeast: 4},
	{title: "Direct ÷ floor, wall", only: custom, metric: wall, above: protocol.OursDirect, over: protocol.Floor, atMost: 1.2},
	{title: "Typed cache ÷ direct, CPU", metric: cpu, only: deployments, above: protocol.ControllerRuntime, over: protocol.OursDirect, atLeast: 1},
	{title: "Typed cache ÷ direct, peak RSS", metric: peak, only: deployments, above: protocol.ControllerRuntime, over: protocol.OursDirect, atLeast: 1},
	{title: "Typed cache ÷ direct, live heap", metric: heap, only: deployments, above: protocol.ControllerRuntime, over: protocol.OursDirect, atLeast: 1},
	{title: "Knative ÷ dynamic, CPU", metric: cpu, above: protocol.Knative, over: protocol.OursDynamic, atLeast: 2},
	{title: "Direct ÷ direct on a tenth, CPU", metric: cpu, above: protocol.OursDirect, over: protocol.OursDirect, tenth: true, atMost: 11},
	{title: "Direct ÷ direct on a tenth, peak RSS", metric: peak, above: protocol.OursDirect, over: protocol.OursDirect, tenth: true, atMost: 11},
	{title: "Direct ÷ direct on a tenth, live heap", metric: heap, above: protocol.OursDirect, over: protocol.OursDirect, tenth: true, atMost: 11},
}, slices.Concat(
	cacheTargets(typed, 0.4, 0.4, cpu),
	cacheTargets(pods, 1.3, 1, cpu, eventCPU),
	cacheTargets(pods, 0.4, 0, added, laterAdded),
	cacheTargets(lone, 1.1, 1.1, cpu, eventCPU, added, laterAdded),
	cacheTargets(unrelated, 1.1, 1.1, cpu, eventCPU, added, laterAdded),
)...)

// cacheTargets bounds ctrlcache by the stock cache, with a transform and, unless whole is 0, without.
func cacheTargets(w *workload, stripped, whole float64, metrics ...metric) (list []target) {
	for _, m := range metrics {
		name, _, _ := strings.Cut(m.title, ",")
		list = append(list, target{title: "ctrlcache ÷ stock: " + name, only: w, metric: m, above: protocol.OursCache, over: protocol.StockCache, atMost: stripped})
		if whole > 0 {
			list = append(list, target{title: "The same, whole", only: w, metric: m, above: protocol.OursCacheWhole, over: protocol.StockCacheWhole, atMost: whole})
		}
	}
	return list
}

func (t target) goal() string {
	if t.atMost > 0 {
		return fmt.Sprintf("≤ %g", t.atMost)
	}
	return fmt.Sprintf("≥ %g", t.atLeast)
}

// cell gives the ratio and marks a miss, or is empty where there is no ratio.
func (t target) cell(r *results, at setting) string {
	base := at
	if t.tenth {
		base.size /= 10
	}
	above, below := r.median(at, t.above, t.metric), r.median(base, t.over, t.metric)
	if above == 0 || below == 0 || (t.only != nil && t.only != at.workload) {
		return ""
	}
	ratio := above / below
	if ratio < t.atLeast || (t.atMost > 0 && ratio > t.atMost) {
		return fmt.Sprintf("**%.2f, a miss**", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}

func (r *results) printTargets(w io.Writer) {
	for _, workload := range workloads {
		settings := slices.DeleteFunc(slices.Clone(r.settings), func(at setting) bool { return at.workload != workload })
		if len(settings) == 0 || workload == secrets {
			continue
		}
		header := []string{"Ratio", "Target"}
		for _, at := range settings {
			header = append(header, fmt.Sprintf("%d, %s", at.size, at.mode))
		}
		printHeader(w, "Targets for "+workload.title, header...)
		for _, t := range targets {
			var cells []string
			for _, at := range settings {
				cells = append(cells, t.cell(r, at))
			}
			if strings.Join(cells, "") != "" {
				printRow(w, append([]string{t.title, t.goal()}, cells...)...)
			}
		}
	}
}
