package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/internal/printable"
)

const (
	progressInterval = time.Second
	// heartbeat is the longest silence, as CI systems end a job that prints nothing.
	heartbeat = 30 * time.Second
	// slowReading is how long the first reading may take before that is news.
	slowReading = 5 * time.Second
	// progressLines is the most changes that are told at a time.
	progressLines = 10
)

// A progress tells on stderr how a wait goes. A terminal gets one line that is
// kept current, and a log gets what has changed.
type progress struct {
	*app
	*waitOptions
	isTerminal             bool
	began, compared, wrote time.Time
	told                   map[string]bool
}

func newProgress(a *app, o *waitOptions) *progress {
	now := time.Now()
	return &progress{app: a, waitOptions: o, isTerminal: terminalWidth(a.ErrOut) > 0, began: now, compared: now, wrote: now}
}

func (p *progress) summary(r *gate.Result) string {
	done, blockers := len(r.With(gate.Met)), r.With(gate.Waiting, gate.Failed)
	if len(blockers) == 0 {
		return fmt.Sprintf("%d done; waiting for the other clusters", done)
	}
	if len(blockers) > 1 {
		return fmt.Sprintf("%d done; waiting for %d, among them %s", done, len(blockers), p.line(blockers[0]))
	}
	return fmt.Sprintf("%d done; waiting for %s", done, p.line(blockers[0]))
}

func (p *progress) show(r *gate.Result) {
	if p.isTerminal {
		p.showProgress(p.summary(r))
	}
	isReading := p.told == nil && len(r.Errors) == 0 && slices.ContainsFunc(r.Items, func(item gate.Item) bool { return item.Unread })
	if p.timeout != 0 && time.Since(p.compared) >= progressInterval && (!isReading || time.Since(p.began) >= slowReading) {
		p.compared = time.Now()
		p.tell(r)
	}
}

func (p *progress) tell(r *gate.Result) {
	var lines []string
	told := map[string]bool{}
	add := func(line string) {
		if told[line] = true; !p.told[line] {
			lines = append(lines, line)
		}
	}
	for _, trouble := range r.Errors {
		add("warning: " + printable.Line(trouble))
	}
	waiting := r.With(gate.Waiting)
	if !p.isTerminal {
		for _, item := range waiting {
			if !item.Unread {
				add("waiting for " + p.line(item))
			}
		}
		for _, item := range r.With(gate.Left, gate.Skipped, gate.Met) {
			if item.Outcome != gate.Met || !p.quiet {
				add(p.line(item))
			}
		}
		if len(lines) == 0 && (p.told == nil || time.Since(p.wrote) >= heartbeat) {
			lines = []string{p.summary(r)}
		}
	}
	if more := len(lines) - progressLines; more > 1 {
		lines = append(lines[:progressLines], fmt.Sprintf("and %d more changes; %d done, %d to go", more, len(r.With(gate.Met)), len(waiting)))
	}
	for _, line := range lines {
		p.notef("[%v] %s", time.Since(p.began).Round(time.Second), p.about(line))
		p.wrote = time.Now()
	}
	p.told = told
}
