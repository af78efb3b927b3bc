package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
)

const noValue = "<none>"

// A layout turns the objects of a duck into table rows.
type layout struct {
	*outputFlags
	duck           *duck.Definition
	wide           bool
	withNamespaces bool
	// clusterWidth is 0 unless there is a column for the cluster.
	clusterWidth int
	// groups has the groups that are read for each Kind, with a row or without.
	// A Kind in several is shown with its group.
	groups map[string][]string
	// ownReason is set if the duck has a column called Reason.
	ownReason bool
}

func newLayout(o *outputFlags, d *duck.Definition, clusters []*app) *layout {
	l := &layout{outputFlags: o, duck: d, wide: o.format == formatWide, groups: map[string][]string{}}
	if !slices.ContainsFunc(o.columns, func(c customColumn) bool { return c.path.plain == "cluster" }) {
		for _, c := range clusters {
			l.clusterWidth = max(l.clusterWidth, utf8.RuneCountInString(c.cluster))
		}
	}
	l.ownReason = slices.ContainsFunc(d.Columns, func(c duck.Column) bool { return l.shows(c) && strings.EqualFold(c.Name, "reason") })
	return l
}

func (l *layout) shows(c duck.Column) bool { return l.wide || !c.Wide }

func (l *layout) addKind(kind schema.GroupKind) {
	if !slices.Contains(l.groups[kind.Kind], kind.Group) {
		l.groups[kind.Kind] = append(l.groups[kind.Kind], kind.Group)
	}
}

func (l *layout) headings() []string {
	headings := mapped(l.columns, func(c customColumn) string { return c.heading })
	if l.columns == nil {
		headings = l.ownHeadings()
	}
	if l.clusterWidth > 0 {
		headings = slices.Insert(headings, 0, "CLUSTER")
	}
	for _, label := range l.labelColumns {
		headings = append(headings, strings.ToUpper(label[strings.LastIndex(label, "/")+1:]))
	}
	if l.showLabels {
		headings = append(headings, "LABELS")
	}
	return headings
}

func (l *layout) row(it item, now time.Time) (row []string) {
	if l.columns == nil {
		row = l.ownCells(it.Object, now)
	} else {
		doc := documentOf(l.duck, it)
		row = mapped(l.columns, func(c customColumn) string { return c.path.cell(doc) })
	}
	if l.clusterWidth > 0 {
		row = slices.Insert(row, 0, it.Cluster)
	}
	for _, label := range l.labelColumns {
		row = append(row, it.Object.GetLabels()[label])
	}
	if l.showLabels {
		row = append(row, labels.FormatLabels(it.Object.GetLabels()))
	}
	return row
}

func (l *layout) ownHeadings() []string {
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

func (l *layout) ownCells(obj duck.Object, now time.Time) []string {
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
			} else if strings.EqualFold(c.Name, "reason") {
				cell = shorten(cell, narrowMessage)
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
	reason, message := shorten(j.Reason, narrowMessage), j.Message
	switch {
	case j.Verdict == duck.Malformed && l.wide:
		message = "422 " + message
	case j.Verdict == duck.Malformed:
		return []string{shorten("422 "+message, narrowProblems)}
	case !l.wide:
		message = shorten(message, narrowMessage)
	}
	switch {
	case l.ownReason:
		return []string{message}
	case l.wide && message != "":
		return []string{cmp.Or(reason, noValue), message}
	case l.wide:
		return []string{reason, ""}
	}
	return []string{cmp.Or(reason, message)}
}

// The lengths at which a table cuts its grounds. Only a wide one has whole messages.
const narrowMessage, narrowProblems = 60, 200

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

// stateText gives the state and the grounds for it.
func stateText(j duck.Judgement, p palette) string {
	return bulletin.WithGrounds(p.paint(string(j.State)), j.Reason, j.Message)
}
