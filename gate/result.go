package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/why"
)

// An Outcome says how a wait stands, or one [Item] in it.
type Outcome string

// The outcomes.
const (
	Met     Outcome = "met"
	Waiting Outcome = "waiting"
	Failed  Outcome = "failed"

	Left    Outcome = "left"    // an Item has left the selection
	Skipped Outcome = "skipped" // an Item is not waited for

	Timeout    Outcome = "timeout"    // the wait ended while an Item was Waiting
	Incomplete Outcome = "incomplete" // all that could be read has met the goal, but there are Errors
)

// A Result is a wait at one moment. Much of its text is the cluster's, so escape it.
type Result struct {
	Outcome Outcome `json:"result"`
	// Items are in the order of their names.
	Items []Item `json:"items"`
	// Causes explain the Items that block, each cause once.
	Causes []Cause `json:"causes,omitempty"`
	// Errors say what could not be read.
	Errors []string `json:"errors,omitempty"`
	// Notes tell of what may be a mistake, and changes nothing.
	Notes []string `json:"notes,omitempty"`
}

// An Item is one object or kind in a wait, or something else that it waits for.
type Item struct {
	Resource  string  `json:"resource,omitempty"`
	Kind      string  `json:"kind,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Name      string  `json:"name,omitempty"`
	Outcome   Outcome `json:"outcome"`
	// Detail gives the grounds for the Outcome.
	Detail string `json:"detail"`
	// Removed says that its deletion has begun, or that it has left the selection.
	Removed bool `json:"removed,omitempty"`
	// Unread says that it has not been read yet, or not lately.
	Unread bool `json:"unread,omitempty"`
	// Judgement is the last one that counted. It is nil if no object was seen.
	*duck.Judgement

	label string
	// suspect is the object to explain, if there is one.
	suspect *why.Ref
}

var noSurvey = Item{Outcome: Waiting, Detail: "the server to say which kinds it has", Unread: true}

// String gives the name and the Detail. It has the namespace unless all the objects are in the release's.
func (i Item) String() string {
	switch {
	case i.label == "":
		return i.Detail
	case i.Outcome == Met:
		return i.label + " " + i.Detail
	}
	return i.label + ": " + i.Detail
}

// With returns the Items that have one of the outcomes.
func (r *Result) With(outcomes ...Outcome) (items []Item) {
	for _, item := range r.Items {
		if slices.Contains(outcomes, item.Outcome) {
			items = append(items, item)
		}
	}
	return items
}

func (r *Result) err(ctx context.Context) error {
	few := func(outcome Outcome) string {
		var lines []string
		for _, item := range r.With(outcome) {
			lines = append(lines, item.String())
		}
		return bulletin.Few(lines, 5)
	}
	var errs []error
	switch {
	case r.Outcome == Failed:
		errs = append(errs, errors.New(few(Failed)))
	case r.Outcome == Timeout && ctx.Err() != nil:
		errs = append(errs, fmt.Errorf("%w, still waiting for %s", ctx.Err(), few(Waiting)))
	case r.Outcome == Timeout:
		errs = append(errs, errors.New("still waiting for "+few(Waiting)))
	}
	for _, cause := range r.Causes {
		errs = append(errs, errors.New(cause.String()))
	}
	if len(r.Errors) > 0 {
		errs = append(errs, errors.New(strings.Join(r.Errors, "\n")))
	}
	return errors.Join(errs...)
}
