package feed

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// WorstFirst orders the healths.
var WorstFirst = []duck.Health{duck.Failed, duck.Degraded, duck.Unknown, duck.Terminating, duck.Progressing, duck.Suspended, duck.Healthy}

// An owner is an object's controller, or else the first that owns it.
type owner struct {
	Group, Kind, Name string
	UID               types.UID
}

func ownerOf(obj duck.Object) *owner {
	refs := obj.GetOwnerReferences()
	if len(refs) == 0 {
		return nil
	}
	ref := cmp.Or(metav1.GetControllerOfNoCopy(obj), &refs[0])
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

// A member is a record, so many owners below the topmost.
type member struct {
	*Record
	depth int
}

// Problems returns those among the visible records, in no order.
func (f *Feed) Problems(visible func(*Record) bool) []Problem {
	ownerOf := f.owners(visible)
	groups, podTrouble := map[*Record][]member{}, map[string][]int64{}
	for _, r := range f.Unhealthy() {
		if visible(r) && !r.IsIntended {
			top, depth := topmost(r, ownerOf)
			groups[top] = append(groups[top], member{r, depth})
			if r.Kind.GroupKind() == pods {
				podTrouble[r.Namespace] = append(podTrouble[r.Namespace], r.UnhealthySince, cmp.Or(top.UnhealthySince, r.UnhealthySince))
			}
		}
	}
	problems := make([]Problem, 0, len(groups))
	for top, members := range groups {
		problems = append(problems, problemsOf(top, members)...)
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

var (
	pods        = schema.GroupKind{Kind: "Pod"}
	claims      = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	budgets     = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	autoscalers = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
)

// goesWithPods reports whether it is unwell in a way that brings about, or comes of, trouble in pods that it does not own.
func (r *Record) goesWithPods() bool {
	kind := r.Kind.GroupKind()
	return kind == budgets && r.Reason == "InsufficientPods" || kind == autoscalers && r.Reason == "FailedGetResourceMetric" || kind == claims && r.Reason == "Pending"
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

// topmost looks past a healthy owner, unless r has failed: that owner has moved on.
// Objects that own each other have no topmost, so each is its own.
func topmost(r *Record, ownerOf func(*Record) *Record) (top *Record, depth int) {
	top = r
	chain := []types.UID{r.uid}
	for o := ownerOf(r); o != nil && (o.Health != duck.Healthy || top.Health != duck.Failed); o = ownerOf(o) {
		if slices.Contains(chain, o.uid) {
			return r, 0
		}
		if o.Health != duck.Healthy {
			top, depth = o, len(chain)
		}
		chain = append(chain, o.uid)
	}
	return top, depth
}

func problemsOf(top *Record, members []member) []Problem {
	rank := func(m member) int { return slices.Index(WorstFirst, m.Health) }
	mild := func(m member) int { return max(rank(m), slices.Index(WorstFirst, duck.Degraded)) }
	worst := slices.MinFunc(members, func(a, b member) int {
		return cmp.Or(rank(a)-rank(b), a.depth-b.depth, cmp.Compare(a.UnhealthySince, b.UnhealthySince), Compare(a.Record, b.Record))
	})
	// What has failed stays on after it was replaced, so at one depth the degraded come first.
	cause := slices.MinFunc(members, func(a, b member) int {
		return cmp.Or(mild(a)-mild(b), b.depth-a.depth, rank(b)-rank(a), Compare(a.Record, b.Record))
	})
	// An evicted pod beside one that crashes is another fault, and its alert must not hide the new one.
	if worst.Health == duck.Failed && cause.Health != duck.Failed && cause.depth == worst.depth {
		hasFailed := func(m member) bool { return m.Health == duck.Failed }
		failed := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !hasFailed(m) })
		return append(problemsOf(top, failed), problemsOf(top, slices.DeleteFunc(members, hasFailed))...)
	}
	p := Problem{Subject: top, Cause: cause.Record, Health: worst.Health, Since: worst.UnhealthySince}
	if p.Health == duck.Failed {
		p.Subject = worst.Record
	}
	for _, m := range members {
		p.Since = min(p.Since, m.UnhealthySince)
	}
	return []Problem{p}
}
