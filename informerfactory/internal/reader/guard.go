package reader

import (
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/duckwatch/duckwatch/internal/revision"
)

// bookmarkPeriod is a little longer than the minute between a watch cache's bookmarks.
const bookmarkPeriod = 65 * time.Second

// period is how long evidence lasts, and window how much longer a reader waits for another
// to renew it. With the time that a doubt takes, they add up to at most Silence.
func (r *Reader) period() time.Duration { return r.Silence * 3 / 4 }
func (r *Reader) window() time.Duration { return r.Silence / 12 }

// A guard interrupts a watch that has gone too long without evidence, so that its reader checks.
//
// An open watch is no evidence. Some resources get no bookmarks, a connection can die without
// a sign, and a server that has lost etcd keeps its watches open and sends them bookmarks. A
// change is evidence, and so is a check or a list. Each holds for all watches on its connection,
// so one of them checks for the rest.
type guard struct {
	reader *Reader
	watch  *openWatch
	conn   *connection
	from   string // the version that the watch began at
	// early spreads the checks over the watches of a connection.
	early time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	contact time.Time
	version string
	// nextBookmark is set once the watch has shown that it gets them.
	nextBookmark           time.Time
	stopped, isInterrupted bool
}

func (r *Reader) startGuard(w *openWatch, version string) *guard {
	g := &guard{
		reader: r, watch: w, conn: r.group.join(w.conn), from: version, version: version,
		contact: r.contact, early: rand.N(r.period()/16 + 1),
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = time.AfterFunc(max(time.Until(g.contact.Add(r.period()-g.early)), r.window()), g.look)
	if r.isFake {
		g.timer.Stop()
	}
	return g
}

// saw notes an event, after which the watch is at version.
func (g *guard) saw(eventType watch.EventType, version string) {
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case eventType != watch.Bookmark:
		g.contact, g.nextBookmark = now, time.Time{} // a server drops bookmarks for a busy watch
		g.conn.prove(now, version, g.reader.period())
	// A watch cache sends them only while it is ahead of where the watch began.
	case revision.IsOlder(g.from, version):
		g.nextBookmark = now.Add(bookmarkPeriod)
		// Progress may be a minute old by now. It has to do where no check can be shared.
		if revision.IsOlder(g.version, version) && !isMultiplexed(g.watch.conn) {
			g.contact = now
		}
	}
	g.version = version
}

func (g *guard) look() {
	g.mu.Lock()
	wait := time.Duration(0)
	if !g.stopped {
		if wait = g.patience(); wait > 0 {
			g.timer.Reset(wait)
		}
		g.isInterrupted = wait <= 0
	}
	g.mu.Unlock()
	if wait <= 0 {
		g.watch.stream.Close()
	}
}

// patience returns how much longer the watch may stay open before the next look.
func (g *guard) patience() time.Duration {
	period, window := g.reader.period(), g.reader.window()
	own := time.Until(g.watch.due.Add(window))
	if !g.nextBookmark.IsZero() {
		own = min(own, time.Until(g.nextBookmark))
	}
	g.contact = later(g.contact, g.conn.provenFor(g.from))
	left := time.Until(g.contact.Add(period))
	switch {
	case left > g.early:
		return min(own, left-g.early)
	case left > -window && !g.conn.volunteer(window/2):
		return min(own, window/8)
	}
	return 0
}

// stop returns the time of the last evidence, and whether the guard closed the watch.
func (g *guard) stop() (contact time.Time, wasInterrupted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.timer.Stop()
	defer g.reader.group.leave(g.conn)
	return later(g.contact, g.conn.provenFor(g.from)), g.isInterrupted
}
