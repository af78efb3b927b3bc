package cli

import (
	"cmp"
	"slices"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// An outcome says what an entry means for a wait.
type outcome string

const (
	met     outcome = "met"
	waiting outcome = "waiting"
	failed  outcome = "failed"  // and that ends the wait
	left    outcome = "left"    // the selection, without having met the goal
	skipped outcome = "skipped" // it is not waited for
)

// An entry is one object or kind in a wait.
type entry struct {
	Resource  string  `json:"resource,omitempty"`
	Kind      string  `json:"kind,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Name      string  `json:"name,omitempty"`
	Outcome   outcome `json:"outcome"`
	// Detail gives the grounds for the Outcome.
	Detail string `json:"detail"`
	// Removed says that its deletion has begun, or that it has left the selection.
	Removed bool `json:"removed,omitempty"`
	// Judgement is the last one that counted. It is nil if no object was seen.
	*duck.Judgement

	label string
	// isUnread marks a kind that has not been read, or not lately.
	isUnread bool
}

var noSurvey = entry{Outcome: waiting, Detail: "the server to say which kinds it has", isUnread: true}

func (e entry) String() string {
	switch {
	case e.label == "":
		return printable.Line(e.Detail)
	case e.Outcome == met:
		return printable.Line(e.label + " " + e.Detail)
	}
	return printable.Line(e.label + ": " + e.Detail)
}

// A standing is how a wait stands at one moment.
type standing struct {
	entries []entry
	// unread is why the objects seen may not be all.
	unread []bulletin
	// isRead says that there has been an answer, good or bad, for every kind.
	isRead bool
}

func (s standing) with(outcomes ...outcome) (entries []entry) {
	for _, e := range s.entries {
		if slices.Contains(outcomes, e.Outcome) {
			entries = append(entries, e)
		}
	}
	return entries
}

// isOver reports whether nothing is left that more time could mend. That is
// success only if nothing is unread.
func (s standing) isOver() bool { return s.isRead && len(s.with(waiting, failed)) == 0 }

// tidy orders the entries. An object is seen twice if it is named along with its
// kind, and then the worse news counts.
func (s *standing) tidy() {
	worstFirst := []outcome{failed, waiting, left, skipped, met}
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.label != b.label {
			return cmp.Compare(a.label, b.label)
		}
		return cmp.Or(slices.Index(worstFirst, a.Outcome)-slices.Index(worstFirst, b.Outcome), cmp.Compare(a.Detail, b.Detail))
	})
	s.entries = slices.CompactFunc(s.entries, func(a, b entry) bool { return a.label == b.label && (a.label != "" || a.Detail == b.Detail) })
}
