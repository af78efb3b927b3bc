package gate

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/internal/bulletin"
)

// troubles are why the objects that were seen may not be all.
type troubles struct {
	bulletins []bulletin.Bulletin
	// forbiddenKinds were found by discovery, so the user may not need them.
	forbiddenKinds []string
	// anyReadable is set if the server has not refused some kind.
	anyReadable bool
}

func (t *troubles) add(subject string, err error, isDiscovered bool) {
	if isDiscovered && apierrors.IsForbidden(err) {
		t.forbiddenKinds = append(t.forbiddenKinds, subject)
	} else {
		t.bulletins = append(t.bulletins, bulletin.Of(subject, err))
	}
}

func (t *troubles) addGap(gap error) { t.bulletins = append(t.bulletins, bulletin.Of("", gap)) }

func (t *troubles) isAllRefused() bool {
	return !t.anyReadable && len(t.bulletins)+len(t.forbiddenKinds) > 0
}

// lines has one for each cause, and leaves out the forbiddenKinds.
func (t *troubles) lines() (lines []string) {
	slices.SortFunc(t.bulletins, func(a, b bulletin.Bulletin) int { return strings.Compare(a.Subject+" "+a.Text, b.Subject+" "+b.Text) })
	for _, b := range bulletin.SumUp(slices.Compact(t.bulletins)) {
		lines = append(lines, b.Text)
	}
	return lines
}

// whatToGrant is the one line about the forbiddenKinds.
func (t *troubles) whatToGrant(duckName, where string, items []Item) string {
	var seen []string
	for _, item := range items {
		if item.Judgement != nil {
			seen = append(seen, item.Resource)
		}
	}
	slices.Sort(seen)
	slices.Sort(t.forbiddenKinds)
	advice := "or name the kinds to wait for"
	if len(seen) > 0 {
		advice += ", as in: wait " + duckName + " " + strings.Join(slices.Compact(seen), ",")
	}
	return fmt.Sprintf("kinds that may hold selected objects%s are forbidden: grant list and watch on %s; %s", where, bulletin.Few(t.forbiddenKinds, 20), advice)
}
