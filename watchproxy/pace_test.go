package watchproxy

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// A tickingConn receives one byte at each interval from its start.
type tickingConn struct {
	net.Conn
	start    time.Time
	interval time.Duration
	read     int
}

func (c *tickingConn) dueAt(n int) time.Time { return c.start.Add(time.Duration(n) * c.interval) }

func (c *tickingConn) Read(p []byte) (n int, _ error) {
	time.Sleep(time.Until(c.dueAt(c.read)))
	for ; n < len(p) && !c.dueAt(c.read).After(time.Now()); n++ {
		c.read++
	}
	return n, nil
}

func TestOnlyABusyConnectionIsPaced(t *testing.T) {
	const count = 2000
	for name, c := range map[string]struct {
		interval          time.Duration
		buffer, mostReads int
		longest           time.Duration
	}{
		"quiet":                  {interval: 2 * pause, buffer: 100, mostReads: count},
		"busy":                   {interval: pause / 10, buffer: 100, mostReads: count/10 + unpacedWakes + 2, longest: pause},
		"faster than its reader": {buffer: 4, mostReads: count / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				socket := &tickingConn{start: time.Now(), interval: c.interval}
				conn := newPacedConn(socket)
				var waits []time.Duration // of the first byte of each read
				for socket.read < count {
					due := socket.dueAt(socket.read)
					if _, err := conn.Read(make([]byte, c.buffer)); err != nil {
						t.Fatal(err)
					}
					waits = append(waits, time.Since(due))
				}
				if len(waits) > c.mostReads || slices.Max(waits) > c.longest {
					t.Errorf("%d reads and a wait of %s, want at most %d and %s", len(waits), slices.Max(waits), c.mostReads, c.longest)
				}
			})
		})
	}
}
