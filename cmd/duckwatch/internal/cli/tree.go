package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/why"
)

// treeMessage is the length at which a tree cuts a message. Its last line has the whole.
const treeMessage = 240

// printTrees ends each tree with its cause. With foldHealthy, the trees that have
// nothing to show are only counted.
func (a *app) printTrees(trees []*why.Tree, foldHealthy bool) error {
	p := treePrinter{palette: paletteFor(a.Out), now: time.Now()}
	showsNamespaces := slices.ContainsFunc(trees, func(t *why.Tree) bool { return t.Root.Namespace != trees[0].Root.Namespace })
	folded := map[string]int{}
	var texts []string
	for _, t := range trees {
		if foldHealthy && len(trees) > 1 && t.Cause == nil && len(t.Root.Owns)+len(t.Root.Notes)+len(t.Root.Events) == 0 {
			folded[t.Root.Kind]++
			continue
		}
		if p.namespace = t.Root.Namespace; showsNamespaces {
			p.namespace = ""
		}
		texts = append(texts, strings.Join(p.tree(t), "\n"))
	}
	if len(folded) > 0 {
		texts = slices.Insert(texts, 0, p.folded(folded))
	}
	return writeLines(a.Out, strings.Join(texts, "\n\n"))
}

type treePrinter struct {
	palette
	now time.Time
	// namespace goes without saying.
	namespace string
}

func (p treePrinter) tree(t *why.Tree) []string {
	lines := append(p.node(t.Root), "")
	for _, u := range t.Unreadable {
		what := strings.TrimSpace("Not read: " + few(u.Resources, 5))
		lines = append(lines, printable.Line(strings.TrimSuffix(what, ":")+": "+u.Cause))
	}
	if t.Cause == nil {
		return append(lines, p.name(t.Root)+" is "+p.paint(string(duck.Healthy)))
	}
	last := "Cause: " + p.name(t.Cause) + " is " + p.health(t.Cause, len(t.Cause.Message))
	if t.Cause.Health != duck.Failed && t.Cause.Health != duck.Degraded && len(t.Cause.Events) > 0 {
		e := t.Cause.Events[0] // which then says more than the status does
		last += "; " + printable.Line(describe(duck.Readiness{Reason: e.Reason, Message: e.Message}))
	}
	return append(lines, last)
}

func (p treePrinter) name(n *why.Node) string {
	name := n.String()
	if n.Namespace != p.namespace && n.Namespace != "" {
		name += " in " + n.Namespace
	}
	if len(n.Alike) > 0 {
		name += fmt.Sprintf(" (and %d more)", len(n.Alike))
	}
	return printable.Line(name)
}

func (p treePrinter) health(n *why.Node, width int) string {
	if grounds := describe(duck.Readiness{Reason: shorten(n.Reason, treeMessage), Message: shorten(n.Message, width)}); grounds != "" {
		return p.paint(string(n.Health)) + ": " + printable.Line(grounds)
	}
	return p.paint(string(n.Health))
}

// node draws n and all below it, without indentation.
func (p treePrinter) node(n *why.Node) []string {
	branches := mapped(n.Owns, p.node)
	if len(n.Folded) > 0 {
		branches = append(branches, []string{p.folded(n.Folded)})
	}
	lines, margin := []string{p.name(n) + "  " + p.health(n, treeMessage)}, "  "
	if len(branches) > 0 {
		margin = "│ "
	}
	for _, note := range n.Notes {
		lines = append(lines, margin+"note: "+printable.Line(note))
	}
	for _, e := range n.Events {
		lines = append(lines, margin+p.event(e))
	}
	for i, branch := range branches {
		first, rest := "├─ ", "│  "
		if i == len(branches)-1 {
			first, rest = "└─ ", "   "
		}
		lines = append(lines, first+branch[0])
		for _, line := range branch[1:] {
			lines = append(lines, rest+line)
		}
	}
	return lines
}

func (p treePrinter) event(e why.Event) string {
	var details []string
	if e.Count > 1 {
		details = append(details, fmt.Sprintf("%d times", e.Count))
	}
	if !e.Last.IsZero() {
		details = append(details, age(e.Last.Time, p.now)+" ago")
	}
	text := "Warning " + shorten(describe(duck.Readiness{Reason: e.Reason, Message: e.Message}), treeMessage)
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	return printable.Line(text)
}

func (p treePrinter) folded(counts map[string]int) string {
	kinds := mapped(slices.Sorted(maps.Keys(counts)), func(kind string) string { return fmt.Sprintf("%d %s", counts[kind], kind) })
	return p.paint(string(duck.Healthy)) + ": " + printable.Line(few(kinds, 8))
}
