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
	get         = metric{"Get, µs", "%.1f", func(s sample) float64 { return s.Get }}
	byNamespace = metric{"List by namespace, µs", "%.0f", func(s sample) float64 { return s.ByNamespace }}
	byLabel     = metric{"List by label, µs", "%.0f", func(s sample) float64 { return s.ByLabel }}
	byIndex     = metric{"List by index, µs", "%.0f", func(s sample) float64 { return s.ByIndex }}
	metrics     = []metric{wall, cpu, peak, heap, eventCPU, eventAllocs, added, laterAdded, get, byNamespace, byLabel, byIndex}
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
		measured := slices.DeleteFunc(slices.Clone(metrics), func(m metric) bool {
			return !slices.ContainsFunc(r.contestants(at), func(name string) bool { return r.median(at, name, m) != 0 })
		})
		for _, m := range measured {
			header = append(header, m.title)
		}
		printHeader(w, fmt.Sprintf("%d %s, %s", at.size, at.workload.title, at.mode), header...)
		for _, name := range r.contestants(at) {
			row := []string{name}
			for _, m := range measured {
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
	{title: "Knative ÷ direct, CPU", metric: cpu, above: protocol.Knative, over: protocol.OursDirect, atLeast: 25},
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
	stripped.targets(pods, 0.12, added, laterAdded), stripped.targets(pods, 1.3, cpu, eventCPU), stripped.targets(pods, 1.7, get, byNamespace, byLabel),
	controllers.targets(pods, 1.7, byIndex), controllers.targets(pods, 1.2, eventCPU),
	whole.targets(pods, 0.12, added), whole.targets(pods, 1.3, cpu, eventCPU), interned.targets(pods, 0.12, added),
	stripped.targets(manyPods, 0.3, peak), stripped.targets(manyPods, 0.12, added), stripped.targets(manyPods, 1.3, cpu),
	stripped.targets(mostPods, 0.3, peak), stripped.targets(mostPods, 0.12, added), stripped.targets(mostPods, 1.3, cpu),
	stripped.targets(lone, 0.47, added, laterAdded), stripped.targets(lone, 1.3, cpu, eventCPU),
	stripped.targets(unrelated, 1, added, laterAdded), stripped.targets(unrelated, 1.3, cpu, eventCPU), stripped.targets(unrelated, 2, get),
	stripped.targets(typed, 0.58, added), stripped.targets(typed, 1, cpu, eventCPU), stripped.targets(typed, 2, get, byNamespace),
	untyped.targets(typed, 0.58, added), untyped.targets(typed, 1, cpu, eventCPU), untyped.targets(typed, 2, get, byNamespace),
)...)

// A rivalry is ctrlcache and the stock cache, set up alike.
type rivalry struct{ title, ours, stock string }

var (
	stripped    = rivalry{"ctrlcache ÷ stock", protocol.OursCache, protocol.StockCache}
	whole       = rivalry{"With managedFields", protocol.OursCacheWhole, protocol.StockCacheWhole}
	interned    = rivalry{"With managedFields, which the stock cache interns", protocol.OursCacheWhole, protocol.StockCacheInterned}
	untyped     = rivalry{"Unstructured", protocol.OursUnstructured, protocol.StockUnstructured}
	controllers = rivalry{"As a controller that lists by owner", protocol.OursController, protocol.StockController}
)

func (r rivalry) targets(w *workload, atMost float64, metrics ...metric) (list []target) {
	for _, m := range metrics {
		name, _, _ := strings.Cut(m.title, ",")
		list = append(list, target{title: r.title + ": " + name, only: w, metric: m, above: r.ours, over: r.stock, atMost: atMost})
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
