package refs

import (
	"context"
	"slices"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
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
