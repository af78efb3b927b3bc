package why

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
)

type likeness [sha256.Size]byte

// passing matches what differs between objects in one trouble: back-off times, counts of restarts and addresses.
var passing = regexp.MustCompile(`\b(\d+(\.\d+)?(ms|h|m|s))+\b|\b\d+ times\b|\b\d+(\.\d+){3}:\d+\b`)

// gist is its message without what is particular to the object.
func (b *branch) gist() string {
	return passing.ReplaceAllString(word.ReplaceAllStringFunc(b.Message, func(w string) string {
		if w == b.Name || w == string(b.uid) {
			return ""
		}
		return w
	}), "")
}

func (b *branch) trouble() string {
	if b.isMissing || b.Health == duck.Terminating && b.pod == nil {
		return fmt.Sprint(b.groupKind(), b.Namespace, b.Name) // each is a thing to see to
	}
	return fmt.Sprintf("%s %q %s %q", b.groupKind(), b.Reason, b.Health, b.notes)
}

// maxAsides bounds the notes on references that explain nothing.
const maxAsides = 5

// chooseShown decides which edges a tree draws, and which it only tells of.
func (b *branch) chooseShown() {
	b.shown = nil
	var asides []string
	noted := map[Ref]bool{}
	for _, e := range b.edges {
		switch {
		case e.explains, (e.link == nil || e.link.isShown) && e.isNotable():
			b.shown = append(b.shown, e)
		case e.link == nil, noted[e.Ref]:
		case e.isMissing && e.link.ifMissing >= unlessExplained:
			noted[e.Ref] = true
			asides = append(asides, fmt.Sprintf("%s names %s, which does not exist", e.link.field, e.Ref))
		case e.isSilent && e.cause != nil && e.cause != e.branch && e.cause.isTroubled() && !e.isTroubled():
			noted[e.Ref] = true
			asides = append(asides, fmt.Sprintf("%s names %s, which leads to trouble in %s", e.link.field, e.Ref, e.cause.Ref))
		case !e.isMissing && e.Health != duck.Healthy && e.Health != duck.Unknown:
			noted[e.Ref] = true
			asides = append(asides, fmt.Sprintf("%s names %s, which is %s", e.link.field, e.Ref, bulletin.Joined(string(e.Health), e.Reason)))
		}
	}
	if len(asides) > maxAsides {
		asides = append(asides[:maxAsides], fmt.Sprintf("%d more of its references are amiss", len(asides)-maxAsides))
	}
	if b.notes = append(b.notes, asides...); !b.isNotable() {
		return
	}
	below := map[string]bool{}
	for _, e := range b.shown {
		if e.link != nil && !e.link.isShown {
			below[fmt.Sprint(e.Namespace, e.Ref)] = true
		} else {
			below[string(e.likeness[:])] = true
		}
	}
	b.likeness = sha256.Sum256(fmt.Append(nil, b.trouble(), b.gist(), slices.Sorted(maps.Keys(below))))
}

func (b *branch) isNotable() bool { return b.cause != nil || len(b.notes) > 0 || len(b.shown) > 0 }

// maxVariants is how many messages one reason may have among siblings, before
// they are taken to differ only in figures.
const maxVariants = 5

// alikeSets groups edges that one can stand for, and keeps their order.
func alikeSets(edges []*edge) (groups [][]*edge) {
	variants := map[string]map[likeness]bool{}
	for _, e := range edges {
		if variants[e.trouble()] == nil {
			variants[e.trouble()] = map[likeness]bool{}
		}
		variants[e.trouble()][e.likeness] = true
	}
	at := map[string]int{}
	for _, e := range edges {
		key := string(e.likeness[:])
		if len(e.shown) == 0 && len(variants[e.trouble()]) > maxVariants {
			key = e.trouble()
		}
		key = fmt.Sprint(e.link == nil, e.isOld, key)
		if _, ok := at[key]; !ok {
			at[key], groups = len(groups), append(groups, nil)
		}
		groups[at[key]] = append(groups[at[key]], e)
	}
	return groups
}

// A drawing turns branches, which may be shared, into a tree in which each is spelled out once.
type drawing map[*branch]*Node

func draw(top *branch) *Tree {
	d := drawing{}
	tree := &Tree{Root: d.node(top)}
	if top.Health != duck.Healthy {
		cause := *d[top.cause]
		cause.Owns, cause.Refers, cause.Folded, tree.Cause = nil, nil, nil, &cause
		cause.Details = details(top, cause.Events)
	}
	return tree
}

func (b *branch) line() *Node {
	n := &Node{Ref: b.Ref, Diagnosis: b.Diagnosis, Missing: b.isMissing, Holds: b.holds}
	if b.pod != nil && b.Health != duck.Healthy && b.pod.suspect.hasRun {
		n.Container, n.Previous = b.pod.suspect.name, b.pod.suspect.isPrevious
	}
	return n
}

func (d drawing) node(b *branch) *Node {
	n := b.line()
	d[b], n.Events, n.Notes = n, b.events, slices.Clone(b.notes)
	if b.Health != duck.Healthy || b.depth == 0 {
		n.Unchecked = len(b.unchecked) > 0 && (b.picks != nil || b.service != nil || b.isRoute)
		for _, cause := range slices.Sorted(maps.Keys(b.unchecked)) {
			n.Notes = append(n.Notes, fmt.Sprintf("cannot check %s: %s", few(slices.Compact(slices.Sorted(slices.Values(b.unchecked[cause])))), cause))
		}
	}
	here := map[Ref]bool{}
	edges := slices.DeleteFunc(slices.Clone(b.shown), func(e *edge) bool {
		isRepeat := here[e.Ref]
		here[e.Ref] = true
		return isRepeat
	})
	for _, group := range alikeSets(edges) {
		e := group[0]
		child := e.line()
		switch {
		case d[e.branch] == nil:
			child = d.node(e.branch)
		case e.link == nil:
			continue // it is under another of its owners
		case len(e.shown) > 0:
			child.Notes = []string{"what it leads to is shown elsewhere"}
		}
		for _, other := range group[1:] {
			if child.Alike = append(child.Alike, other.Ref); len(child.Events) == 0 {
				child.Events = other.events
			}
		}
		if e.link == nil {
			n.Owns = append(n.Owns, child)
		} else {
			child.Via, n.Refers = e.link.field, append(n.Refers, child)
		}
	}
	for _, e := range b.edges {
		if !here[e.Ref] && e.Health == duck.Healthy {
			here[e.Ref] = true
			d.fold(n, e.branch, map[Ref]bool{})
		}
	}
	return n
}

// fold counts b and what it owns.
func (d drawing) fold(n *Node, b *branch, counted map[Ref]bool) {
	if counted[b.Ref] || b.Health != duck.Healthy {
		return
	}
	if counted[b.Ref] = true; n.Folded == nil {
		n.Folded = map[string]int{}
	}
	n.Folded[b.Kind]++
	for _, e := range b.edges {
		if e.link == nil {
			d.fold(n, e.branch, counted)
		}
	}
}

// details are the further lines of the paragraph on top's cause: what else is known of that, and how it comes to matter.
func details(top *branch, warnings []Event) (lines []string) {
	cause := top.cause
	for _, e := range warnings {
		if !echo.MatchString(e.Message) && (e.Message == "" || !strings.Contains(cause.Message, strings.TrimPrefix(e.Message, "Error creating: "))) {
			lines = append(lines, "Warning "+bulletin.Joined(e.Reason, e.Message))
		}
	}
	if cause.pod != nil && cause.holds == nil {
		lines = append(lines, cause.pod.suspect.hints...)
	}
	lines = slices.Concat(lines, cause.otherErrors(), cause.hints, cause.leads())

	// The tree has the whole way. Here are its last reference, and each object on it that is missing.
	var last, lacking []string
	for b := top; b.next != nil; b = b.next.branch {
		switch e := b.next; {
		case e.link == nil, e.link.picksPods():
		case b.isMissing:
			lacking = slices.Concat([]string{fmt.Sprintf("%s does not exist, and is to be made by %s", b.Ref, e.Ref)}, last, lacking)
			last = nil
		default:
			last = b.tell(e, cause)
		}
	}
	return slices.Concat(lines, last, lacking)
}

// leads tell of what b relies on and is in trouble too, where its words neither blame that nor rule it out.
func (b *branch) leads() (lines []string) {
	if !isCustom(b.Group) || b.Health != duck.Progressing && !b.isTroubled() {
		return nil
	}
	told := map[*branch]bool{}
	for _, e := range b.edges {
		if !e.isRelied() || e.Health == duck.Healthy && !e.isSilent || e.cause == nil || !e.cause.isTroubled() || told[e.cause] || len(lines) == maxAsides {
			continue
		}
		// Settings that lack an input may make any error, even one that looks like the object's own.
		if b.isTroubled() && !b.statement().mayBeOfAnother() && (!e.isSilent || !e.cause.isMissing) {
			continue
		}
		if e.workload != nil && b.statement().has(accessWords) { // a crash denies nobody access
			continue
		}
		told[e.cause] = true
		state := bulletin.Joined(string(e.cause.Health), e.cause.Reason, shorten(e.cause.Message, treeMessage))
		if e.cause.isMissing {
			state = "missing"
		}
		lines = append(lines, fmt.Sprintf("this may be because %s is %s (%s names %s)", e.cause.Ref, state, e.link.field, e.Ref))
	}
	return lines
}

// tell says how b leads to an edge, and what else of that sort there is.
func (b *branch) tell(e *edge, cause *branch) []string {
	var others []string
	for _, other := range b.shown[1:] {
		switch {
		case other.branch == e.branch || !other.explains:
		case other.isMissing && !isCustom(b.Group):
			others = append(others, fmt.Sprintf("%s, which it names in %s, does not exist either", other.Ref, other.link.field))
		case other.link == contains && len(other.finalizers) > 0:
			others = append(others, fmt.Sprintf("%s is left too, with the finalizers %s", other.Ref, few(other.finalizers)))
		}
	}
	line := fmt.Sprintf("%s names %s in %s", b.Ref, e.Ref, e.link.field)
	if e.link.isHold {
		line = fmt.Sprintf("%s %s %s", b.Ref, e.link.field, e.Ref)
	} else if b.Rule != ownRule && (e.isMissing || !cause.isTroubled() || e.link.field == inMessage) && cmp.Or(b.Reason, b.Message) != "" && !b.isSilent {
		// The cause says little, and the symptom may be what a person searches for.
		line += ", and is " + bulletin.Joined(string(b.Health), b.Reason, b.Message)
		if i := slices.IndexFunc(b.events, func(w Event) bool { return strings.Contains(w.Message, e.Name) }); i >= 0 && !strings.Contains(b.Message, e.Name) {
			line += "; " + bulletin.Joined(b.events[i].Reason, b.events[i].Message)
		}
	}
	return append([]string{line}, others[:min(len(others), maxAsides)]...)
}
