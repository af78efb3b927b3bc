package kinds

import (
	"testing"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

func TestKindsAreTheSameExactlyIfTheyAreReadAlike(t *testing.T) {
	base := Kind{Resource: CRDs, Kind: "Kiln", Namespaced: true, Watchable: true, HasStatus: true}
	for name, tc := range map[string]struct {
		change func(*Kind)
		shape  duck.Shape
		same   bool
	}{
		"found in another way":      {func(k *Kind) { k.Via = ByLabel }, apis.AddressableDuck, true},
		"a status subresource":      {func(k *Kind) { k.StatusSubresource = true }, apis.HealthDuck, true},
		"no status, for an address": {func(k *Kind) { k.HasStatus = false }, apis.AddressableDuck, true},
		"no status, for no duck":    {func(k *Kind) { k.HasStatus = false }, nil, true},
		"no status, for health":     {func(k *Kind) { k.HasStatus = false }, apis.HealthDuck, false},
		"a scale, for health":       {func(k *Kind) { k.ScaleSubresource = true }, apis.HealthDuck, true},
		"a scale, for replicas":     {func(k *Kind) { k.ScaleSubresource = true }, apis.ScalableDuck, false},
		"another version":           {func(k *Kind) { k.Resource.Version = "v2" }, nil, false},
		"another scope":             {func(k *Kind) { k.Namespaced = false }, nil, false},
	} {
		other := base
		tc.change(&other)
		sameKey := base.Key(tc.shape) == other.Key(tc.shape)
		sameSource := *base.Source(nil, tc.shape, "shop") == *other.Source(nil, tc.shape, "shop")
		if sameKey != tc.same || sameSource != tc.same {
			t.Errorf("%s: the keys are equal: %v, and the sources: %v; want %v", name, sameKey, sameSource, tc.same)
		}
	}
}
