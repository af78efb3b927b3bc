package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

const (
	panelWidth = 440
	labelWidth = 150
	barWidth   = 230
	rowHeight  = 22
)

// draw charts the CPU and peak memory of the initial sync, for the first size
// and list mode of each duck.
func (r *results) draw(path string) error {
	var body bytes.Buffer
	y := 0
	for _, at := range r.settings {
		if at.workload.fixedSize > 0 || at.size != r.settings[0].size || at.mode != r.settings[0].mode {
			continue
		}
		fmt.Fprintf(&body, `<text x="16" y="%d" font-size="15" font-weight="bold">Syncing %d %s (%s)</text>`+"\n", y+28, at.size, at.workload.title, at.mode)
		for column, m := range []metric{cpu, peak} {
			r.drawPanel(&body, at, m, column*panelWidth, y+52)
		}
		y += 70 + rowHeight*len(r.contestants(at))
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`
	return os.WriteFile(path, fmt.Appendf(nil, frame, 2*panelWidth, y+8, &body), 0o644)
}

func (r *results) drawPanel(out *bytes.Buffer, at setting, m metric, x, y int) {
	largest := 0.0
	for _, name := range r.contestants(at) {
		largest = max(largest, r.median(at, name, m))
	}
	x += labelWidth
	fmt.Fprintf(out, `<text x="%d" y="%d" fill="#59636e">%s</text>`+"\n", x, y, m.title)
	for _, name := range r.contestants(at) {
		y += rowHeight
		value, colour := r.median(at, name, m), "#afb8c1"
		if strings.HasPrefix(name, "duckwatch") {
			colour = "#0969da"
		}
		length := int(barWidth * value / largest)
		fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">%s</text>`, x-8, y, name)
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="15" fill="%s"/>`, x, y-12, length, colour)
		fmt.Fprintf(out, `<text x="%d" y="%d">%s</text>`+"\n", x+length+6, y, fmt.Sprintf(m.format, value))
	}
}
