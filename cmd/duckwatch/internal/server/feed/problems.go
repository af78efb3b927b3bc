package feed

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/builtin"
	"github.com/duckwatch/duckwatch/kinds"
)

// WorstFirst orders the healths.
var WorstFirst = []duck.Health{duck.Failed, duck.Degraded, duck.Unknown, duck.Terminating, duck.Progressing, duck.Suspended, duck.Healthy}

// An owner is an object's controller, or else the first that owns it.
type owner struct {
	Group, Kind, Name string
	UID               types.UID
}

func ownerRef(obj duck.Object) *metav1.OwnerReference {
	refs := obj.GetOwnerReferences()
	if len(refs) == 0 {
		return nil
	}
	return cmp.Or(metav1.GetControllerOfNoCopy(obj), &refs[0])
}

func ownerOf(obj duck.Object) *owner {
	ref := ownerRef(obj)
	if ref == nil {
		return nil
	}
	return &owner{schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, ref.Kind, ref.Name, ref.UID}
}

// A Problem is all that is wrong under one topmost unhealthy owner. What is intended is not wrong.
type Problem struct {
	// Subject is the topmost that has failed or, if none has, that owner.
	Subject *Record
	// Cause best explains it, and may be the Subject.
	Cause *Record
	// Health is the worst, and Since the earliest UnhealthySince.
	Health duck.Health
	Since  int64
}

// Alone returns the Problem of a record by itself.
func Alone(r *Record) Problem { return Problem{r, r, r.Health, r.UnhealthySince} }

// A member is a record and then its owners, up to the topmost that is unhealthy.
type member []*Record

func (m member) top() *Record { return m[len(m)-1] }

// failure returns the topmost of them that has failed, or nil.
func (m member) failure() *Record {
	for _, r := range slices.Backward(m) {
		if r.Health == duck.Failed {
			return r
		}
	}
	return nil
}

// Problems returns those among the visible records, in no order.
func (f *Feed) Problems(visible func(*Record) bool) []Problem {
	ownerOf := f.owners(visible)
	groups, podTrouble := map[*Record][]member{}, map[string][]int64{}
	for _, r := range f.Unhealthy() {
		if visible(r) && !r.IsIntended {
			m := climb(r, ownerOf)
			groups[m.top()] = append(groups[m.top()], m)
			if r.Kind.GroupKind() == pods && !r.Finished {
				podTrouble[r.Namespace] = append(podTrouble[r.Namespace], r.UnhealthySince, cmp.Or(m.top().UnhealthySince, r.UnhealthySince))
			}
		}
	}
	problems := make([]Problem, 0, len(groups))
	for _, members := range groups {
		problems = append(problems, problemsOf(members)...)
	}
	return slices.DeleteFunc(problems, func(p Problem) bool {
		return p.Subject.goesWithPods() && slices.ContainsFunc(podTrouble[p.Subject.Namespace], func(since int64) bool {
			return max(since-p.Since, p.Since-since) <= together
		})
	})
}

// together is how many seconds apart two troubles may begin, and be taken for one fault.
// A record has no spec, so only the time tells which pods a budget or a claim has to do with.
const together = 5 * 60

var pods, claims = schema.GroupKind{Kind: "Pod"}, schema.GroupKind{Kind: "PersistentVolumeClaim"}

// goesWithPods reports whether it is unwell in a way that brings about, or comes of, trouble in pods that it does not own.
func (r *Record) goesWithPods() bool {
	return builtin.LacksReadyPods(r.Kind.GroupKind(), r.Reason) || r.Kind.GroupKind() == claims && r.Reason == "Pending"
}

// owners returns a function that gives the present owner of a record, or nil.
func (f *Feed) owners(visible func(*Record) bool) func(*Record) *Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	records, byName := f.records.Clone(), map[schema.GroupKind]kinds.Kind{}
	for _, k := range f.coverage.Kinds {
		byName[k.GroupKind()] = k.Kind
	}
	return func(r *Record) *Record {
		if r.Owner == nil {
			return nil
		}
		kind := byName[schema.GroupKind{Group: r.Owner.Group, Kind: r.Owner.Kind}]
		at := Position{Resource: kind.Resource, Name: r.Owner.Name}
		if kind.Namespaced {
			at.Namespace = r.Namespace
		}
		if found, ok := records.Get(at.pivot()); ok && found.uid == r.Owner.UID && visible(found) {
			return found
		}
		return nil
	}
}

// climb looks past a healthy owner, unless r has failed: that owner has moved on.
// Objects that own each other have no topmost, so each is its own.
func climb(r *Record, ownerOf func(*Record) *Record) member {
	chain, top := member{r}, 0
	for o := ownerOf(r); o != nil && (o.Health != duck.Healthy || chain[top].Health != duck.Failed); o = ownerOf(o) {
		if slices.ContainsFunc(chain, func(below *Record) bool { return below.uid == o.uid }) {
			return member{r}
		}
		if chain = append(chain, o); o.Health != duck.Healthy {
			top = len(chain) - 1
		}
	}
	return chain[:top+1]
}

// problemsOf divides the members under one top. What has failed stays on, and its alert must
// not hide a new one. So each run that failed is a problem, all other failures are one, and so
// is the rest, unless that only owns a failure.
func problemsOf(members []member) (problems []Problem) {
	var rest []member
	failures, ownsFailure := map[*Record][]member{}, map[types.UID]bool{}
	for _, m := range members {
		failure := m.failure()
		if failure == nil {
			rest = append(rest, m)
			continue
		}
		isPod := failure.Kind.GroupKind() == pods
		if isReplaced := isPod && failure.Finished && failure.Owner != nil && failure.Owner.Group == appsv1.GroupName; !isReplaced {
			for _, r := range m {
				ownsFailure[r.uid] = true
			}
		}
		if isPod || !failure.Finished {
			failure = nil
		}
		failures[failure] = append(failures[failure], m)
	}
	for _, failed := range failures {
		problems = append(problems, problemOf(failed))
	}
	if slices.ContainsFunc(rest, func(m member) bool { return !ownsFailure[m[0].uid] }) {
		problems = append(problems, problemOf(rest))
	}
	return problems
}

func problemOf(members []member) Problem {
	rank := func(m member) int { return slices.Index(WorstFirst, m[0].Health) }
	mild := func(m member) int { return max(rank(m), slices.Index(WorstFirst, duck.Degraded)) }
	worst := slices.MinFunc(members, func(a, b member) int {
		return cmp.Or(rank(a)-rank(b), len(a)-len(b), cmp.Compare(a[0].UnhealthySince, b[0].UnhealthySince), Compare(a[0], b[0]))
	})
	// What has failed stays on after it was replaced, so at one depth the degraded come first.
	cause := slices.MinFunc(members, func(a, b member) int {
		return cmp.Or(mild(a)-mild(b), len(b)-len(a), rank(b)-rank(a), Compare(a[0], b[0]))
	})
	p := Problem{Subject: cmp.Or(worst.failure(), worst.top()), Cause: cause[0], Health: worst[0].Health, Since: worst[0].UnhealthySince}
	for _, m := range members {
		p.Since = min(p.Since, m[0].UnhealthySince)
	}
	return p
}
