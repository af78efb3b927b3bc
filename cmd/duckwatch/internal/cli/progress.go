package cli

import (
	"fmt"
	"time"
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
	isTerminal  bool
	began, last time.Time
	told        map[string]bool
}

func newProgress(a *app) *progress {
	return &progress{app: a, isTerminal: terminalWidth(a.ErrOut) > 0, began: time.Now(), last: time.Now()}
}

func summary(s standing) string {
	done, blockers := len(s.with(met)), s.with(waiting, failed)
	if len(blockers) > 1 {
		return fmt.Sprintf("%d done; waiting for %d, among them %s", done, len(blockers), blockers[0])
	}
	return fmt.Sprintf("%d done; waiting for %s", done, few(mapped(blockers, entry.String), 1))
}

func (p *progress) show(s standing) {
	if p.isTerminal {
		p.showProgress(summary(s))
	}
}

func (p *progress) tell(s standing) {
	if !s.isRead && len(s.unread) == 0 && p.told == nil && time.Since(p.began) < slowReading {
		return
	}
	var lines []string
	told := map[string]bool{}
	add := func(key, line string) {
		if told[key] = true; !p.told[key] {
			lines = append(lines, line)
		}
	}
	for _, trouble := range s.unread {
		add(trouble.gist, "warning: "+trouble.text)
	}
	if !p.isTerminal {
		for _, e := range s.with(waiting) {
			if !e.isUnread {
				add(e.String(), "waiting for "+e.String())
			}
		}
		for _, e := range s.with(left, skipped, met) {
			add(e.String(), e.String())
		}
		if len(lines) == 0 && (p.told == nil || time.Since(p.last) >= heartbeat) {
			lines = []string{summary(s)}
		}
	}
	if more := len(lines) - progressLines; more > 1 {
		lines = append(lines[:progressLines], fmt.Sprintf("and %d more changes; %d done, %d to go", more, len(s.with(met)), len(s.with(waiting))))
	}
	for _, line := range lines {
		p.notef("[%v] %s", time.Since(p.began).Round(time.Second), line)
		p.last = time.Now()
	}
	p.told = told
}
