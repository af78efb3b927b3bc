package access

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Place is a resource in one namespace or, if Namespace is empty, in all. As
// in a SubjectAccessReview, "*" stands for every group, version or resource.
type Place struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Everything is the widest Place.
var Everything = Place{Resource: schema.GroupVersionResource{Group: "*", Version: "*", Resource: "*"}}

// A widening gives a place that takes in p. Access to that is access to p.
type widening func(p Place) Place

// widenings are all that stop short of Everything.
var widenings = []widening{wholeNamespace, everywhere, wholeGroup, func(p Place) Place { return everywhere(wholeGroup(p)) }}

func wholeNamespace(p Place) Place { return Place{Everything.Resource, p.Namespace} }

func everywhere(p Place) Place { return Place{Resource: p.Resource} }

func wholeGroup(p Place) Place {
	p.Resource.Version, p.Resource.Resource = "*", "*"
	return p
}

// A span sums up the places that one wider question would answer for.
type span struct {
	first                           Place
	places                          int
	manyResources, beyondANamespace bool
}

// widerQuestions returns, for each widening, the questions that could each spare
// several about places. The widening with the fewest comes first.
func widerQuestions(places []Place) [][]Place {
	rounds := make([][]Place, len(widenings))
	for i, widen := range widenings {
		spans := map[Place]span{}
		for _, p := range places {
			s := spans[widen(p)]
			if s.places++; s.places == 1 {
				s.first = p
			}
			s.manyResources = s.manyResources || p.Resource != s.first.Resource
			s.beyondANamespace = s.beyondANamespace || p.Namespace == "" || p.Namespace != s.first.Namespace
			spans[widen(p)] = s
		}
		for question, s := range spans {
			if s.isWorth(question) {
				rounds[i] = append(rounds[i], question)
			}
		}
	}
	slices.SortStableFunc(rounds, func(a, b []Place) int { return len(a) - len(b) })
	return rounds
}

// isWorth is false of a question that is wider than it needs to be.
func (s span) isWorth(question Place) bool {
	if question.Namespace == "" && !s.beyondANamespace {
		return false
	}
	return question.Resource.Resource != "*" || (s.manyResources && s.places > 2)
}
