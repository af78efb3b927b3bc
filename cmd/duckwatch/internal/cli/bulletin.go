package cli

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// A bulletin is the news of one kind or gap, or of several that fare alike.
type bulletin struct {
	subject string
	// level is error, warning or note.
	level string
	text  string
	// gist is equal for the bulletins that one line can stand for.
	gist string
}

const levelNote = "note"

// bulletinOf has no text for a kind that is simply being read.
func bulletinOf(k follow.KindSync) bulletin {
	b := bulletin{subject: k.String(), level: "warning", gist: string(k.Phase)}
	switch k.Phase {
	case informerfactory.Synced:
		b.level, b.text = levelNote, "watching "+b.subject
		return b
	case informerfactory.Missing:
		b.level, b.text = levelNote, k.Kind.String()+" is gone"
		return b
	case informerfactory.Failed:
		b.level = "error"
	case informerfactory.Syncing:
		if !apierrors.IsTooManyRequests(k.Err) {
			return b
		}
	default:
	}
	b.text, b.gist = printable.Line(k.Err.Error()), b.gist+string(cause.Of(k.Err))
	return b
}

func bulletinOfGap(gap error) bulletin {
	text := printable.Line(gap.Error())
	return bulletin{subject: text, level: "warning", text: text, gist: "gap" + string(cause.Of(gap))}
}

// sumUp leaves one bulletin for each gist, in the order of their first.
func sumUp(bulletins []bulletin) (sums []bulletin) {
	others := map[string][]string{}
	for _, b := range bulletins {
		switch subjects, isKnown := others[b.gist]; {
		case !isKnown:
			sums, others[b.gist] = append(sums, b), nil
		case b.subject == b.text: // a gap has no shorter name
			others[b.gist] = append(subjects, "")
		default:
			others[b.gist] = append(subjects, b.subject)
		}
	}
	for i, b := range sums {
		switch subjects := others[b.gist]; {
		case len(subjects) == 0:
		case subjects[0] == "":
			sums[i].text += fmt.Sprintf(" (and %d more like it)", len(subjects))
		default:
			sums[i].text += " (likewise " + few(subjects, 3) + ")"
		}
	}
	return sums
}
