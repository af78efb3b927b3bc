package faults

import (
	"flag"
	"fmt"
	"math/rand"
	"testing"
	"time"

	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
)

var (
	soak = flag.Duration("soak", 0, "keep TestSoak going for this long, instead of for one round")
	seed = flag.Int64("seed", 1, "the seed of TestSoak's steps")
)

// TestSoak mixes writes, malformations and faults. After each round the cache
// and every handler must agree with the server.
func TestSoak(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	everyWay(t, func(r *rig) {
		r.silence = 5 * time.Second
		r.Install(r.T)
		s := &soaker{rig: r, random: rand.New(rand.NewSource(*seed)), exists: map[string]bool{}}
		v := r.open()
		for end := time.Now().Add(*soak); ; {
			for range 5 {
				s.fault()
				for range 30 {
					s.write()
				}
				if len(v.mirrors) < 4 {
					r.follow(v)
				}
			}
			r.proxy.Clear()
			r.converges(v)
			if time.Now().After(end) {
				return
			}
		}
	})
}

type soaker struct {
	*rig
	random *rand.Rand
	exists map[string]bool
}

func (s *soaker) write() {
	name := fmt.Sprint("w", s.random.Intn(25))
	switch roll := s.random.Intn(10); {
	case roll < 3 && s.exists[name]:
		s.remove(name)
		delete(s.exists, name)
		return
	case roll < 5:
		s.put(name, malformed)
	default:
		s.put(name, fmt.Sprint("h", s.random.Int()))
	}
	s.exists[name] = true
}

// fault returns once the informer has run into the fault.
func (s *soaker) fault() {
	n := s.random.Intn(4000)
	faults := []faultproxy.Fault{
		faultproxy.CutAfter(n), faultproxy.EndAfter(n), faultproxy.CutAfter(n / 10), faultproxy.SilenceAfter(n),
		faultproxy.Status(403), faultproxy.Status(404), faultproxy.Status(500), faultproxy.TooManyRequests(1),
		faultproxy.ErrorEvent(410), faultproxy.ErrorEvent(500),
	}
	rule := s.proxy.Add(faultproxy.Rule{Times: 1 + s.random.Intn(2), Fault: faults[s.random.Intn(len(faults))]})
	next := time.Now()
	s.eventually(func() error {
		if rule.Hits() > 0 {
			return nil
		}
		// A request that was on its way when the rule came has to be cut too.
		if time.Now().After(next) {
			s.proxy.CutConnections()
			next = time.Now().Add(3 * time.Second)
		}
		return fmt.Errorf("no request has met the fault: %v", s.proxy.Requests())
	})
}
