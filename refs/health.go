package refs

import (
	"context"
	"errors"
	"slices"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// Health says how the object that ref names is doing, whatever its kind, by the
// rules of apis.HealthDuck and Options.HealthRules. It tracks the object as [Get]
// does with [OnlyOnChange]. For a selector, [List] *apis.Checkup.
//
// With an error the health is unknown, and has the error's [Reason] and text, so
// the result always suits a condition. A cache that has lost its watch vouches
// for no health, and gives an error too.
func Health(ctx context.Context, referrer *Referrer, ref Reference, opts ...ReadOption) (duck.Diagnosis, error) {
	checkup, err := Get[*apis.Checkup](ctx, referrer, ref, append(slices.Clip(opts), OnlyOnChange())...)
	if err != nil {
		return duck.Diagnosis{Health: duck.Unknown, Reason: Reason(err), Message: err.Error()}, err
	}
	return checkup.Status, nil
}

// mayHaveStatus is false only if the kind's schema has been read and has no
// status. Discovery alone would miss a status that is not a subresource, and an
// object that still lacks one would pass for healthy.
func mayHaveStatus(survey *kinds.Survey, kind kinds.Kind) bool {
	found := survey.KindsOf(apis.HealthDuck)
	return kind.HasStatus ||
		slices.ContainsFunc(found.Kinds, func(k kinds.Kind) bool { return k.GroupKind() == kind.GroupKind() }) ||
		slices.ContainsFunc(found.Gaps, func(err error) bool {
			gap, ok := errors.AsType[*kinds.Gap](err)
			return !ok || gap.Covers(kind)
		})
}
