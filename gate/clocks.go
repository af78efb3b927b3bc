package gate

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/why"
)

// MaxDegraded and StableFor go by what the wait has seen itself, on this machine's
// clock. So they need no clock in step with the cluster's, and count no earlier release.

// podClocks has each pod of a current revision.
type podClocks map[types.UID]*podClock

type podClock struct {
	restarts    int32
	restartedAt time.Time
	// degradedSince outlasts a short spell of health that ends in a restart, as in a crash loop.
	degradedSince, degradedAt time.Time
	restartsWhenDegraded      int32
	isDegraded                bool
}

// degradedFor notes how the pod is now, and returns how long it has been degraded.
func (c *podClock) degradedFor(now time.Time, isDegraded bool, limit time.Duration) time.Duration {
	isLoop := c.restarts > c.restartsWhenDegraded && now.Sub(c.degradedAt) < limit
	if isDegraded && !c.isDegraded && !isLoop {
		c.degradedSince = now
	}
	if c.isDegraded = isDegraded; !isDegraded {
		return 0
	}
	c.degradedAt, c.restartsWhenDegraded = now, c.restarts
	return now.Sub(c.degradedSince)
}

// applyClocks fails what has been degraded for too long, and holds what has not been stable for long enough.
func (l *look) applyClocks() {
	if l.MaxDegraded == 0 && l.StableFor == 0 {
		return
	}
	restarted, isStarting := l.timePods()
	for _, c := range l.counted {
		if (isStarting[c.GetNamespace()] || !l.isRead) && !c.degradedSince.IsZero() && builtin.LacksReadyPods(c.kind, c.item.Reason) {
			c.degradedSince = l.now
			continue
		}
		// A pod under a controller is timed as that one's, if it is of the current revision.
		isTimed := l.MaxDegraded > 0 && !c.degradedSince.IsZero() && (c.isRoot || c.kind != pods)
		if item := &l.items[c.index]; isTimed && item.Outcome == Waiting && l.now.Sub(c.degradedSince) >= l.MaxDegraded {
			item.Outcome, item.Detail = Failed, fmt.Sprintf("for %v it has been %s", l.MaxDegraded, item.Detail)
		}
	}
	if !l.isOver() {
		l.metSince = time.Time{}
		return
	}
	if l.metSince.IsZero() {
		l.metSince = l.now
	}
	for _, c := range l.counted {
		if c.metSince.After(l.metSince) { // it lapsed between two looks
			l.metSince = c.metSince
		}
	}
	for index, p := range restarted {
		l.items[index].blame(p, Waiting, fmt.Sprintf("pod %s has restarted within the last %v", p.Name, l.StableFor))
	}
	if l.StableFor > 0 && l.now.Sub(l.metSince) < l.StableFor && !l.troubles.isAllRefused() {
		l.add(Item{Outcome: Waiting, Detail: fmt.Sprintf("all to stay as they are for %v", l.StableFor)})
	}
}

// timePods fails each item whose pod has been degraded for too long. It returns a
// pod for each that has had a restart too lately, and the namespaces in which a server's pod is starting.
func (l *look) timePods() (restarted map[int]*pod, isStarting map[string]bool) {
	restarted, isStarting = map[int]*pod{}, map[string]bool{}
	last := l.pods
	l.pods = podClocks{}
	for _, x := range l.lineages() {
		health := map[types.UID]duck.Object{}
		if l.MaxDegraded > 0 {
			for _, obj := range x.podsAs(l.healthDuck()) {
				health[obj.GetUID()] = obj
			}
		}
		x.ownersOf(replicaSets, false) // so that a missing right shows before there is a pod
		for _, obj := range x.podsAs(podShape) {
			p := obj.(*pod)
			root, ok := x.rootOf(p)
			if !ok || p.DeletionTimestamp != nil {
				continue
			}
			clock := last[p.UID]
			if clock == nil {
				clock = &podClock{restarts: p.restarts()}
			}
			l.pods[p.UID] = clock
			if p.restarts() > clock.restarts {
				clock.restarts, clock.restartedAt = p.restarts(), l.now
			}
			if other := restarted[root.index]; l.now.Sub(clock.restartedAt) < l.StableFor && (other == nil || other.Name < p.Name) {
				restarted[root.index] = p
			}
			if health[p.UID] == nil {
				continue
			}
			j := l.healthDuck().Judge(health[p.UID])
			if j.Health == duck.Progressing && root.kind != jobs && j.Reason != "Running" {
				isStarting[p.Namespace] = true
			}
			// A pod that has ended is replaced. One that can never start is not.
			isDegraded := j.Health == duck.Degraded || j.Health == duck.Failed && !j.Finished
			if item := &l.items[root.index]; clock.degradedFor(l.now, isDegraded, l.MaxDegraded) >= l.MaxDegraded && item.Outcome != Failed {
				item.blame(p, Failed, fmt.Sprintf("for %v pod %s has been %s", l.MaxDegraded, p.Name, healthGrounds(j)))
			}
		}
	}
	return restarted, isStarting
}

// blame gives an item the outcome that one of its pods brings about.
func (i *Item) blame(p *pod, outcome Outcome, detail string) {
	if i.Outcome == Met { // and so it leads to no cause itself
		i.suspect = &why.Ref{Kind: pods.Kind, Namespace: p.Namespace, Name: p.Name}
	}
	i.Outcome, i.Detail = outcome, detail
}

// healthDuck is the one with the user's rules, if there are any.
func (g *gate) healthDuck() *duck.Definition {
	if isHealth(g.Duck) {
		return g.Duck
	}
	return apis.HealthDuck
}
