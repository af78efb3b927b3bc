// Package bulletin sums up the news of many kinds in few lines.
package bulletin

import (
	"fmt"

	"github.com/duckwatch/duckwatch/internal/cause"
)

// A Bulletin is the news of one subject, or of several that fare alike.
type Bulletin struct {
	// Subject is the Text itself where there is no shorter name.
	Subject string
	// Level is error, warning or note.
	Level string
	Text  string
	// Gist is equal for the bulletins that one line can stand for.
	Gist string
}

// Of warns that a subject cannot be read. With no subject, it is not known what that hides.
func Of(subject string, err error) Bulletin {
	b := Bulletin{Subject: subject, Level: "warning", Text: err.Error(), Gist: string(cause.Of(err))}
	if subject == "" {
		b.Subject, b.Gist = b.Text, "gap "+b.Gist
	}
	return b
}

// IsRefusal reports whether the server has refused in a way that waiting will not mend.
func IsRefusal(err error) bool {
	c := cause.Of(err)
	return c == cause.Forbidden || c == cause.Unauthorized || c == cause.Rejected
}

// SumUp leaves one bulletin for each gist, in the order of their first.
func SumUp(bulletins []Bulletin) (sums []Bulletin) {
	others := map[string][]string{}
	for _, b := range bulletins {
		if subjects, isKnown := others[b.Gist]; isKnown {
			others[b.Gist] = append(subjects, b.Subject)
		} else {
			sums, others[b.Gist] = append(sums, b), nil
		}
	}
	for i, b := range sums {
		switch subjects := others[b.Gist]; {
		case len(subjects) == 0:
		case b.Subject == b.Text:
			sums[i].Text += fmt.Sprintf(" (and %d more like it)", len(subjects))
		default:
			sums[i].Text += " (likewise " + Few(subjects, 3) + ")"
		}
	}
	return sums
}
