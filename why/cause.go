package why

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
)

// weights say how well a health explains the trouble of an owner. Failed weighs
// no more than degraded, because what has failed stays on after it was replaced.
var weights = map[duck.Health]int{
	duck.Failed: 5, duck.Degraded: 5, duck.Suspended: 4, duck.Progressing: 3, duck.Terminating: 2, duck.Unknown: 1,
}

// weight is that of the cause. It counts for less through a healthy owner.
func (b *branch) weight() int {
	switch {
	case b.cause == nil:
		return 0
	case b.Health == duck.Healthy:
		return weights[b.cause.Health]
	}
	return weights[b.cause.Health] + len(weights)
}

// worstFirst puts the newest first within a kind, as that is the current revision.
func worstFirst(a, b *branch) int {
	return cmp.Or(
		cmp.Compare(b.weight(), a.weight()),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group),
		b.object.GetCreationTimestamp().Compare(a.object.GetCreationTimestamp().Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
	)
}

// causeAmong picks from children, which are worst first: the deepest cause of the
// greatest weight, looking at the newest of each kind. Without one, it is b itself.
func (b *branch) causeAmong(children []*branch) *branch {
	var best *branch
	seen := map[string]bool{}
	for _, child := range children {
		if child.cause == nil || seen[child.Kind] || !b.isExplainedBy(child) {
			continue
		}
		seen[child.Kind] = true
		if best == nil || (child.weight() == best.weight() && child.cause.depth > best.cause.depth) {
			best = child
		}
	}
	switch {
	case best != nil:
		return best.cause
	case b.Health != duck.Healthy:
		return b
	}
	// It explains nothing above, but is shown.
	if i := slices.IndexFunc(children, func(child *branch) bool { return child.cause != nil }); i >= 0 {
		return children[i].cause
	}
	return nil
}

// isExplainedBy reports whether the cause below a child says more than b does itself.
func (b *branch) isExplainedBy(child *branch) bool {
	cause := child.cause
	isTroubled := b.Health == duck.Failed || b.Health == duck.Degraded
	switch {
	case b.Health == duck.Suspended:
		return false
	case b.Health == duck.Terminating:
		return cause.Health == duck.Terminating
	case child.Health == duck.Healthy && cause.Health == duck.Failed: // its owner has moved on
		return false
	case cause.Health == duck.Unknown, cause.Health == duck.Terminating:
		return !isTroubled && len(b.Events) == 0
	case cause.Health == duck.Progressing:
		return len(cause.Events) > 0 || len(b.Events) == 0
	}
	return true
}

// passing matches what differs between objects in one trouble: back-off times and addresses.
var passing = regexp.MustCompile(`\b(\d+(\.\d+)?(ms|h|m|s))+\b|\b\d+(\.\d+){3}:\d+\b`)

var word = regexp.MustCompile(`[[:alnum:]]+([.-]+[[:alnum:]]+)*`)

// gist is a message without what is particular to obj.
func gist(message string, obj duck.Object) string {
	return passing.ReplaceAllString(word.ReplaceAllStringFunc(message, func(w string) string {
		if w == obj.GetName() || w == string(obj.GetUID()) {
			return ""
		}
		return w
	}), "")
}

func (b *branch) trouble() string {
	return fmt.Sprintf("%s %q %s %q", b.groupKind(), b.Reason, b.Health, b.Notes)
}

// describe gives the likeness of a branch with these children.
func (b *branch) describe(children []*branch) string {
	likeness := b.trouble() + gist(b.Message, b.object)
	for _, child := range children {
		likeness += "(" + child.likeness + ")"
	}
	return likeness
}

// maxVariants is how many messages one reason may have among siblings, before
// they are taken to differ only in figures.
const maxVariants = 5

// merge leaves the first of each set of branches that are alike.
func merge(branches []*branch) []*branch {
	branches = mergeBy(branches, func(b *branch) string { return b.likeness })
	variants := map[string]int{}
	for _, b := range branches {
		variants[b.trouble()]++
	}
	return mergeBy(branches, func(b *branch) string {
		if len(b.Owns) == 0 && variants[b.trouble()] > maxVariants {
			return b.trouble()
		}
		return b.likeness
	})
}

func mergeBy(branches []*branch, key func(*branch) string) (merged []*branch) {
	first := map[string]*branch{}
	for _, b := range branches {
		kept := first[key(b)]
		if kept == nil {
			first[key(b)], merged = b, append(merged, b)
			continue
		}
		kept.Alike = append(append(kept.Alike, b.Ref), b.Alike...)
		if len(kept.Events) == 0 {
			kept.Events = b.Events
		}
	}
	return merged
}
