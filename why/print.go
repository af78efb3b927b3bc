package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// treeMessage is the length at which a tree cuts a message. The paragraph on the cause has the whole.
const treeMessage = 240

// A Printer gives answers as text for people, with no newline at the end. Nothing
// from the cluster can act on a terminal there. The zero value is ready.
type Printer struct {
	// Namespace goes without saying. Objects in any other are shown with theirs.
	Namespace string
	// Paint, if set, is given each word for a health, to colour it.
	Paint func(health string) string
}

// String draws the tree, and ends with the paragraph on its cause.
func (t *Tree) String() string { return Printer{Namespace: t.Root.Namespace}.Tree(t) }

// String gives a paragraph for each problem.
func (r *Report) String() string { return Printer{}.Report(r) }

// Tree draws t, and ends with what [Printer.Cause] gives.
func (p Printer) Tree(t *Tree) string {
	return strings.Join(slices.Concat(p.node(t.Root), []string{""}, notRead(t.Unreadable), []string{p.Cause(t)}), "\n")
}

// Report says what was not read, and then gives the paragraph of each problem.
func (p Printer) Report(r *Report) string {
	var paragraphs []string
	if len(r.Unreadable) > 0 {
		paragraphs = []string{strings.Join(notRead(r.Unreadable), "\n")}
	}
	for _, t := range r.Problems {
		paragraphs = append(paragraphs, p.Cause(t))
	}
	return strings.Join(paragraphs, "\n\n")
}

// Cause gives the paragraph that starts with "Cause:", or says that the root is healthy.
func (p Printer) Cause(t *Tree) string {
	c := t.Cause
	if c == nil && t.Root.Unchecked {
		return p.name(t.Root) + " is " + p.paint(duck.Healthy) + ", as far as could be checked"
	} else if c == nil {
		return p.name(t.Root) + " is " + p.paint(duck.Healthy)
	}
	lines := []string{"Cause: " + p.name(c) + " is " + p.state(c, len(c.Message))}
	if c.Holds != nil {
		lines[0] = "Cause: " + p.name(c) + " " + p.state(c, 0)
	}
	for _, detail := range c.Details {
		lines = append(lines, printable.Line(detail))
	}
	if len(t.Affected) > 1 || len(t.Affected) == 1 && t.Affected[0] != c.Ref {
		names := make([]string, len(t.Affected))
		for i, ref := range t.Affected {
			names[i] = p.name(&Node{Ref: ref})
		}
		lines = append(lines, "Affects "+few(names))
	}
	return strings.Join(lines, "\n  ")
}

func notRead(all []Unreadable) (lines []string) {
	for _, u := range all {
		lines = append(lines, printable.Line(bulletin.Joined("Not read", few(u.Resources), u.Cause)))
	}
	return lines
}

func (p Printer) paint(health duck.Health) string {
	if p.Paint == nil {
		return printable.Line(string(health))
	}
	return p.Paint(printable.Line(string(health)))
}

func (p Printer) name(n *Node) string {
	name := n.String()
	if n.Namespace != p.Namespace && n.Namespace != "" {
		name += " in " + n.Namespace
	}
	if len(n.Alike) > 0 {
		name += fmt.Sprintf(" (and %d more)", len(n.Alike))
	}
	return printable.Line(name)
}

func (p Printer) state(n *Node, width int) string {
	switch {
	case n.Missing:
		return "missing: " + printable.Line(n.Message)
	case n.Holds != nil:
		return "holds up the deletion of " + printable.Line(n.Holds.String())
	}
	return bulletin.Joined(p.paint(n.Health), printable.Line(bulletin.Joined(shorten(n.Reason, treeMessage), shorten(n.Message, width))))
}

// node draws n and all below it, without indentation.
func (p Printer) node(n *Node) []string {
	var branches [][]string
	for _, child := range slices.Concat(n.Refers, n.Owns) {
		branches = append(branches, p.node(child))
	}
	if len(n.Folded) > 0 {
		branches = append(branches, []string{p.paint(duck.Healthy) + ": " + printable.Line(bulletin.Counts(n.Folded, mostNames))})
	}
	lines, margin := []string{p.name(n) + "  " + p.state(n, treeMessage)}, "  "
	if n.Via != "" {
		lines[0] = printable.Line(n.Via) + " → " + lines[0]
	}
	if len(branches) > 0 {
		margin = "│ "
	}
	for _, note := range n.Notes {
		lines = append(lines, margin+"note: "+printable.Line(note))
	}
	for _, e := range n.Events {
		lines = append(lines, margin+e.line())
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

func (e Event) line() string {
	var details []string
	if e.Count > 1 {
		details = append(details, fmt.Sprintf("%d times", e.Count))
	}
	if !e.Last.IsZero() {
		details = append(details, duration.HumanDuration(time.Since(e.Last.Time))+" ago")
	}
	text := "Warning " + shorten(bulletin.Joined(e.Reason, e.Message), treeMessage)
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	return printable.Line(text)
}

// mostNames is how many a list spells out.
const mostNames = 8

func few(names []string) string { return bulletin.Few(names, mostNames) }

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
