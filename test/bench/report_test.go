package main

import (
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/bench/internal/protocol"
)

func TestReportTakesMediansAndMarksMisses(t *testing.T) {
	var r results
	small, large := setting{custom, 10, streaming}, setting{custom, 100, streaming}
	for _, seconds := range []float64{1, 50, 2} {
		r.add(small, protocol.OursDirect, sample{Sync: protocol.Sync{CPUSeconds: seconds}})
	}
	r.add(small, protocol.Knative, sample{Sync: protocol.Sync{CPUSeconds: 60}})
	r.add(large, protocol.OursDirect, sample{Sync: protocol.Sync{CPUSeconds: 24}})
	r.add(large, protocol.Knative, sample{Sync: protocol.Sync{CPUSeconds: 120}})

	var out strings.Builder
	r.print(&out)
	for _, want := range []string{
		"| Knative ÷ direct, CPU | ≥ 25 | 30.00 | **5.00, a miss** |",
		"| Direct ÷ direct on a tenth, CPU | ≤ 11 |  | **12.00, a miss** |",
		"| duckwatch-direct | 2.00 |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
