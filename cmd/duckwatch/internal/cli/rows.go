package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/duckwatch/duckwatch/duck"
)

const noValue = "<none>"

// A layout turns the objects of a duck into table rows.
type layout struct {
	duck           *duck.Definition
	wide           bool
	withNamespaces bool
	// groups has the groups seen for each Kind. A Kind in several is shown with its group.
	groups map[string][]string
	// ownReason is set if the duck has a column called Reason.
	ownReason bool
}

func newLayout(s *selection, o *outputFlags) *layout {
	l := &layout{duck: s.duck, wide: o.format == formatWide, withNamespaces: s.namespace == "", groups: map[string][]string{}}
	l.ownReason = slices.ContainsFunc(s.duck.Columns, func(c duck.Column) bool { return l.shows(c) && strings.EqualFold(c.Name, "reason") })
	return l
}

func (l *layout) shows(c duck.Column) bool { return l.wide || !c.Wide }

func (l *layout) addKind(kind schema.GroupKind) {
	if !slices.Contains(l.groups[kind.Kind], kind.Group) {
		l.groups[kind.Kind] = append(l.groups[kind.Kind], kind.Group)
	}
}

func (l *layout) headings() []string {
	var headings []string
	if l.withNamespaces {
		headings = append(headings, "NAMESPACE")
	}
	headings = append(headings, "KIND", "NAME")
	for _, c := range l.duck.Columns {
		if l.shows(c) {
			headings = append(headings, strings.ToUpper(strings.ReplaceAll(c.Name, " ", "-")))
		}
	}
	headings = append(headings, "STATE", "AGE")
	if !l.ownReason {
		headings = append(headings, "REASON")
	}
	if l.wide || l.ownReason {
		headings = append(headings, "MESSAGE")
	}
	return headings
}

func (l *layout) row(obj duck.Object, now time.Time) []string {
	var row []string
	if l.withNamespaces {
		row = append(row, cmp.Or(obj.GetNamespace(), noValue))
	}
	kind := obj.GetObjectKind().GroupVersionKind().GroupKind()
	if !l.wide && len(l.groups[kind.Kind]) < 2 {
		kind.Group = ""
	}
	row = append(row, kind.String(), obj.GetName())
	for i, cell := range l.duck.Cells(obj) {
		if c := l.duck.Columns[i]; l.shows(c) {
			if at, err := time.Parse(time.RFC3339, cell); c.Time && err == nil {
				cell = age(at, now)
			}
			row = append(row, cmp.Or(cell, noValue))
		}
	}
	judgement := l.duck.Judge(obj)
	row = append(row, string(judgement.State), age(obj.GetCreationTimestamp().Time, now))
	return append(row, l.grounds(judgement)...)
}

// grounds fills the last columns. Even a narrow table says where an object is malformed.
func (l *layout) grounds(j duck.Judgement) []string {
	reason, message := j.Reason, j.Message
	if j.Verdict == duck.Malformed {
		reason, message = "", "422 "+message
	}
	switch {
	case l.ownReason && (l.wide || j.Verdict == duck.Malformed):
		return []string{message}
	case l.ownReason:
		return []string{shorten(message, narrowMessage)}
	case l.wide && message != "":
		return []string{cmp.Or(j.Reason, noValue), message}
	case l.wide:
		return []string{reason, ""}
	case j.Verdict == duck.Malformed:
		return []string{message}
	}
	return []string{cmp.Or(reason, shorten(message, narrowMessage))}
}

const narrowMessage = 60

func age(at, now time.Time) string {
	if at.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(now.Sub(at))
}

// compareObjects orders by group, kind, namespace and name.
func compareObjects(a, b duck.Object) int {
	x, y := a.GetObjectKind().GroupVersionKind(), b.GetObjectKind().GroupVersionKind()
	return cmp.Or(cmp.Compare(x.Group, y.Group), cmp.Compare(x.Kind, y.Kind),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// describe gives the reason and the message as one phrase.
func describe(r duck.Readiness) string {
	if r.Reason == "" || r.Message == "" {
		return r.Reason + r.Message
	}
	return r.Reason + ": " + r.Message
}
