package access

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// grid returns each of so many kinds, ten to a group, in each of so many namespaces.
func grid(kinds, namespaces int) (places []Place) {
	for k := range kinds {
		for n := range namespaces {
			places = append(places, Place{schema.GroupVersionResource{Group: fmt.Sprint("g", k/10), Version: "v1", Resource: fmt.Sprint("r", k)}, fmt.Sprint("n", n)})
		}
	}
	return places
}

func byGroup(group, _ string) bool   { return group != "*" }
func byName(_, resource string) bool { return resource != "*" }

func TestWidestQuestionComesFirst(t *testing.T) {
	for name, test := range map[string]struct {
		namespace          string
		covers             func(group, resource string) bool
		namespaces         int
		reviews, rechecked int32
		want               error
	}{
		"everything":                 {"", nil, 100, 1, 1, nil},
		"a whole namespace":          {"n0", nil, 1, 2, 1, nil},
		"each group in a namespace":  {"n0", byGroup, 1, 32, 30, nil},
		"each kind in a namespace":   {"n0", byName, 1, 332, 300, nil},
		"each group everywhere":      {"", byGroup, 100, 31, 30, nil},
		"each kind everywhere":       {"", byName, 2000, 431, 300, nil},
		"one namespace of a hundred": {"n0", nil, 100, 431, 1, ErrTooMany},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, places := newFakeServer(test.namespace), grid(300, min(test.namespaces, 100))
				for i := 100; i < test.namespaces; i++ {
					places = append(places, Place{places[0].Resource, fmt.Sprint("n", i)})
				}
				s.covers = test.covers
				grants := decide(t, s.reviewer())
				if err := grants.Decide(t.Context(), places); !errors.Is(err, test.want) || s.asked.Swap(0) != test.reviews || !grants.Allows(places[0]) {
					t.Errorf("got %v after %d reviews, want %v after %d", err, grants.caller.reviews-1, test.want, test.reviews)
				}
				time.Sleep(3 * ttl)
				if err := grants.Recheck(t.Context()); err != nil || s.asked.Load() != test.rechecked {
					t.Errorf("a recheck gave %v after %d reviews, want %d", err, s.asked.Load(), test.rechecked)
				}
			})
		})
	}
}

func TestWideQuestionsGiveTheAnswersOfNarrowOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		s, places := newFakeServer([]string{"", "n0", "n1"}[random.IntN(3)]), grid(1+random.IntN(25), 1+random.IntN(4))
		whole, single := fmt.Sprint("g", random.IntN(3)), fmt.Sprint("r", random.IntN(25))
		s.covers = func(group, resource string) bool { return group == whole || resource == single }
		grants := decide(t, s.reviewer())
		if err := grants.Decide(t.Context(), places); err != nil {
			t.Fatal(err)
		}
		for _, p := range places {
			if want := (s.allowed[""] || s.allowed[p.Namespace]) && s.covers(p.Resource.Group, p.Resource.Resource); grants.Allows(p) != want || !grants.Decided(p) {
				t.Fatalf("with %s and %s in %v, %v is allowed: %t", whole, single, s.allowed, p, !want)
			}
		}
	}
}

func TestRefusalOutlastsAWiderYes(t *testing.T) {
	s, places := newFakeServer("other"), grid(10, 1)
	grants := decide(t, s.reviewer())
	err := grants.Decide(t.Context(), places[:1])
	s.allowed["n0"] = true
	if err = errors.Join(err, grants.Decide(t.Context(), places)); err != nil || grants.Allows(places[0]) || !grants.Allows(places[1]) {
		t.Errorf("got %v; what was hidden is allowed: %t", err, grants.Allows(places[0]))
	}
}

func TestFindStopsEarlyAndVouchesForNoMore(t *testing.T) {
	s, places := newFakeServer("n0"), grid(300, 1)
	s.covers = func(_, resource string) bool { return resource != "*" && resource != "r20" }
	grants := decide(t, s.reviewer())
	if found, err := grants.Find(t.Context(), places, false); !found || err != nil || s.asked.Load() > 30 {
		t.Errorf("found a refusal: %t, with %v after %d reviews", found, err, s.asked.Load())
	}
	if !grants.Decided(places[20]) || grants.Decided(places[0]) {
		t.Error("want a decision about what was found, and none about what was passed")
	}
	if found, err := grants.Find(t.Context(), places[21:], false); found || err != nil {
		t.Errorf("found another: %t, with %v", found, err)
	}
	if _, err := grants.Find(t.Context(), grid(2000, 1)[21:], false); !errors.Is(err, ErrTooMany) || grants.Decide(t.Context(), places[:50]) != nil {
		t.Errorf("a long search gave %v, or left no reviews for objects", err)
	}
}
