package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// Explain gives one problem for each cause of the objects that are not healthy, or
// do not exist, and for each of their parts that has one of its own. What cannot be
// read is in the Report, which is never nil. The error is that ctx has ended, and
// the Report then has what was found until then.
func (w *Walker) Explain(ctx context.Context, refs ...Ref) (*Report, error) {
	k, err := w.begin(ctx)
	if err != nil {
		return &Report{Problems: []*Tree{}}, fmt.Errorf("explain: %w", err)
	}
	t := newTally()
	var unread []Ref
	for _, ref := range refs {
		k.lookups, k.sweeps = 0, 0
		switch o, err := k.get(ctx, ref); {
		case o != nil:
			b := k.visit(ctx, o, 0)
			t.gather(b, b.Health != duck.Healthy, k.now)
		case err == nil, errors.Is(err, kinds.ErrNotServed):
			if kind, err := k.find(ref.groupKind()); err == nil && !kind.Namespaced {
				ref.Namespace = metav1.NamespaceNone
			}
			t.add(k.missing(ref, err != nil), true)
		default:
			k.report(ref.String(), err)
			unread = append(unread, ref)
		}
	}
	r := t.report(k)
	r.Unread = unread
	return r, context.Cause(ctx)
}

// ExplainNamespace is [Walker.Explain] for all that is in a namespace or, if that is
// empty, in the cluster. It leaves out what may be as it should be: an object that is
// suspended or has no status, a task that runs, a claim that no pod needs yet, what a
// healthy owner has moved on from, and whatever has been progressing for less than ten
// minutes without a Warning. It also fails if the namespace is known not to exist.
func (w *Walker) ExplainNamespace(ctx context.Context, namespace string) (*Report, error) {
	k, err := w.begin(ctx)
	if err != nil {
		return &Report{Problems: []*Tree{}}, fmt.Errorf("explain: %w", err)
	}
	t := newTally()
	all := slices.Concat(k.everythingIn(ctx, namespace), k.leavingSecrets(ctx, namespace))
	if namespace != "" {
		// Few who may read a namespace's objects may read the namespace, so a failure is passed over.
		if o, err := k.get(ctx, Ref{Kind: namespaces.Kind, Name: namespace}); o == nil && err == nil && len(all) == 0 {
			return t.report(k), apierrors.NewNotFound(corev1.Resource("namespaces"), namespace)
		} else if o != nil && o.Health != duck.Healthy {
			all = append(all, o)
		}
	}
	slices.SortFunc(all, func(a, b *object) int {
		return cmp.Or(trueFirst(len(a.owners) == 0, len(b.owners) == 0), compareRefs(a.Ref, b.Ref))
	})
	branches, isPart := make([]*branch, len(all)), map[Ref]bool{}
	for i, o := range all {
		k.lookups, k.sweeps = 0, 0
		branches[i] = k.visit(ctx, o, 0)
		for _, e := range branches[i].edges {
			isPart[e.Ref] = isPart[e.Ref] || e.link == nil
		}
	}
	for _, b := range branches {
		if !isPart[b.Ref] {
			t.gather(b, b.isProblem(k.now), k.now)
		}
	}
	return t.report(k), context.Cause(ctx)
}

// leavingSecrets returns those that are being deleted, which is all that can be wrong with one.
// Few may list Secrets, so a refusal is passed over.
func (k *walk) leavingSecrets(ctx context.Context, namespace string) []*object {
	all, err := k.list(ctx, secrets, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		k.report("secrets", err)
	}
	return slices.DeleteFunc(slices.Clone(all), func(o *object) bool { return o.deleted.IsZero() })
}

// A tally groups objects by their cause.
type tally struct {
	problems []*problem
	byCause  map[string]*problem
	others   map[duck.Health]int
	seen     map[*branch]bool
}

type problem struct {
	// top is the affected object from which the way to the cause is plainest.
	top      *branch
	affected []Ref
}

func newTally() *tally {
	return &tally{byCause: map[string]*problem{}, others: map[duck.Health]int{}, seen: map[*branch]bool{}}
}

func (t *tally) add(b *branch, isProblem bool) {
	if !isProblem {
		if b.Rule == ownRule { // it only waits for its cause
			b = b.cause
		}
		t.others[b.Health]++
		return
	}
	key := b.cause.identity()
	p := t.byCause[key]
	if p == nil {
		p = &problem{top: b}
		t.byCause[key], t.problems = p, append(t.problems, p)
	} else if b.references() < p.top.references() {
		p.top = b
	}
	p.affected = append(p.affected, b.Ref)
}

// references counts those on the way to the cause.
func (b *branch) references() (n int) {
	for ; b.next != nil; b = b.next.branch {
		if b.next.link != nil {
			n++
		}
	}
	return n
}

// identity is equal for causes that are one: an object, or the parts of one owner that are in the same trouble.
func (b *branch) identity() string {
	if len(b.owners) == 0 || b.holds != nil {
		return fmt.Sprintln(b.groupKind(), b.Namespace, b.Name, b.holds)
	}
	owner := fmt.Sprintln(b.Namespace, ownerRef(b.owners[0], ""), b.groupKind())
	if b.pod == nil || b.pod.stage == scheduling {
		return owner + b.Reason + b.gist()
	}
	// A crash loop has several reasons in turn, and one exit status.
	return owner + fmt.Sprintln(b.pod.stage, b.pod.suspect.name, ptr.Deref(b.pod.suspect.exit, corev1.ContainerStateTerminated{}).ExitCode)
}

// gather adds an object that is nobody's part, and those of its parts that have a problem of their own.
func (t *tally) gather(b *branch, isProblem bool, now time.Time) {
	t.add(b, isProblem)
	// What a route lacks is told with its cause only if that is an absence too.
	for _, e := range b.edges {
		if isProblem && b.isRoute && e.explains && e.isMissing && !b.next.isMissing {
			lacking := *b
			lacking.next, lacking.cause = e, e.cause
			t.add(&lacking, true)
		}
	}
	t.gatherParts(b, isProblem, now)
}

func (t *tally) gatherParts(b *branch, isCovered bool, now time.Time) {
	for _, e := range b.edges {
		if e.link != nil || e.isOld || t.seen[e.branch] || e.isOver() && !isCovered {
			continue
		}
		t.seen[e.branch] = true
		isProblem := e.isProblem(now)
		// Most parts of an object in trouble only echo it. A pod, a Node or an absence is a fault by itself.
		if isProblem && (!isCovered || (e.cause.pod != nil || e.cause.isMissing || e.cause.isDown) && t.byCause[e.cause.identity()] == nil) {
			t.add(e.branch, true)
		}
		t.gatherParts(e.branch, isCovered || isProblem, now)
	}
}

// isOver reports whether it has failed and nothing of it runs on, as a Deployment does past its deadline.
func (b *branch) isOver() bool {
	return b.Health == duck.Failed && (b.workload == nil || b.Finished) && (b.cause.pod == nil || b.cause.pod.isFinished)
}

// patience is a Deployment's default progress deadline.
const patience = 10 * time.Minute

func (b *branch) isProblem(now time.Time) bool {
	switch cause := b.cause; {
	case b.Health == duck.Healthy, b.Health == duck.Suspended:
		return false
	case cause.isTroubled(), b.object.Health == duck.Degraded, b.object.Health == duck.Failed, cause.holds != nil:
		return true
	case cause.Health == duck.Terminating:
		return !cause.deleted.After(now) // a pod's is the end of its grace period
	case len(cause.events) > 0:
		return true
	case cause.isIdle, b.Health == duck.Unknown:
		return false
	default:
		return now.Sub(cmp.Or(cause.Since.Time, cause.lastChange)) > patience
	}
}

var worstFirst = []duck.Health{duck.Failed, duck.Degraded, duck.Terminating, duck.Progressing, duck.Suspended, duck.Unknown, duck.Healthy}

func (t *tally) report(k *walk) *Report {
	badness := func(p *problem) int {
		return min(slices.Index(worstFirst, p.top.Health), slices.Index(worstFirst, p.top.cause.Health))
	}
	slices.SortStableFunc(t.problems, func(a, b *problem) int {
		return cmp.Or(cmp.Compare(badness(a), badness(b)), cmp.Compare(len(b.affected), len(a.affected)), compareRefs(a.top.Ref, b.top.Ref))
	})
	r := &Report{Problems: make([]*Tree, len(t.problems)), Others: t.others, Unreadable: k.unreadable}
	for i, p := range t.problems {
		r.Problems[i] = draw(p.top)
		slices.SortFunc(p.affected, compareRefs)
		r.Problems[i].Affected = slices.Compact(p.affected)
	}
	return r
}
