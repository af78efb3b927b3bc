package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/duckwatch/duckwatch/duck"
)

// ErrNotServed means that the server does not have a resource: its CRD is
// missing, or that version is not served. apierrors.IsNotFound holds too, unless
// another version is known to serve its objects.
var ErrNotServed = errors.New("the resource is not served")

// A Survey is what a server offered at one moment. It never changes. Where
// discovery failed, it has what was known before.
type Survey struct {
	finder *Finder
	begun  time.Time
	served []served // in the server's order of preference
	// err is set if discovery failed as a whole, and failed has the versions that did.
	err    error
	failed map[schema.GroupVersion]error

	ducks     []duckKey // those that its schemas were compared with
	crds      map[schema.GroupResource]crdFacts
	crdErr    error
	published map[schema.GroupVersion]publishedFacts
}

// A reading is the answer of client-go's ServerGroupsAndResources.
type reading struct {
	groups []*metav1.APIGroup
	lists  []*metav1.APIResourceList
	err    error
}

func newSurvey(r reading, previous *Survey) *Survey {
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(r.err)
	if r.err != nil && !partial {
		s := *previous
		s.err = fmt.Errorf("discover the server's resources: %w", noAbsence(r.err))
		return &s
	}
	s := &Survey{failed: failed}
	resources := map[string][]metav1.APIResource{}
	for _, list := range r.lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range r.groups {
		others := slices.DeleteFunc(slices.Clone(group.Versions), func(v metav1.GroupVersionForDiscovery) bool { return v == group.PreferredVersion })
		for _, v := range slices.Insert(others, 0, group.PreferredVersion) {
			if gv := (schema.GroupVersion{Group: group.Name, Version: v.Version}); failed[gv] == nil {
				s.served = append(s.served, servedIn(gv, resources[v.GroupVersion])...)
			}
		}
	}
	// What was known comes first, so that a failure changes no preference.
	known := slices.DeleteFunc(slices.Clone(previous.served), func(k served) bool { return failed[k.Resource.GroupVersion()] == nil })
	for _, k := range known {
		at := slices.IndexFunc(s.served, func(other served) bool { return other.Resource.GroupResource() == k.Resource.GroupResource() })
		if at < 0 || !k.preferred {
			at = len(s.served)
		}
		s.served = slices.Insert(s.served, at, k)
	}
	seen := map[schema.GroupResource]bool{}
	for i, k := range s.served {
		s.served[i].preferred = !seen[k.Resource.GroupResource()]
		seen[k.Resource.GroupResource()] = true
	}
	return s
}

// Find returns the kind that ref names, in the most preferred version that has
// it unless ref has one. The error is [ErrNotServed] only if discovery has
// answered for that group.
func (s *Survey) Find(ref duck.KindRef) (Kind, error) {
	if i := slices.IndexFunc(s.served, func(k served) bool { return k.is(ref) }); i >= 0 {
		return s.served[i].Kind, nil
	}
	name := strings.Join(slices.DeleteFunc([]string{cmp.Or(ref.Kind, ref.Resource), ref.Version, ref.Group}, func(part string) bool { return part == "" }), ".")
	cause := s.err
	for gv, err := range s.failed {
		if gv.Group == ref.Group && (ref.Version == "" || ref.Version == gv.Version) {
			cause = fmt.Errorf("discovery failed: %w", noAbsence(err))
		}
	}
	if cause != nil {
		return Kind{}, fmt.Errorf("find %s: %w", name, cause)
	}
	ref.Version = ""
	if i := slices.IndexFunc(s.served, func(k served) bool { return k.is(ref) }); i >= 0 {
		return Kind{}, fmt.Errorf("find %s: %w; the server has it in %s", name, ErrNotServed, s.served[i].Resource.GroupVersion())
	}
	if err := s.failedGroups()[ref.Group]; err != nil {
		return Kind{}, fmt.Errorf("find %s: %w; discovery of another version failed: %w", name, ErrNotServed, err)
	}
	return Kind{}, fmt.Errorf("find %s: %w", name, notServed("check the spelling, or install its CRD"))
}

// KindOf returns the kind that holds an object of a manifest. Every version shows
// the same objects, so it takes another if need be. It takes a Kind in the wrong
// case too, which must not pass for one that has gone.
func (s *Survey) KindOf(gvk schema.GroupVersionKind) (Kind, error) {
	kind, err := s.Find(duck.KindRef{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind})
	if err != nil {
		kind, err = s.Find(duck.KindRef{Group: gvk.Group, Kind: gvk.Kind})
	}
	if err == nil {
		return kind, nil
	}
	for _, kind := range s.Listable() {
		if kind.Resource.Group == gvk.Group && strings.EqualFold(kind.Kind, gvk.Kind) {
			return kind, nil
		}
	}
	return Kind{}, err
}

// noAbsence keeps only the text of a 404, which would pass for a missing object.
func noAbsence(err error) error {
	if apierrors.IsNotFound(err) {
		return errors.New(err.Error())
	}
	return err
}

func notServed(advice string) error {
	return fmt.Errorf("%w; %w", ErrNotServed, &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: advice,
	}})
}

// Versions returns every served version of kind, the preferred one first.
func (s *Survey) Versions(kind Kind) []Kind {
	return s.where(func(k served) bool { return k.Resource.GroupResource() == kind.Resource.GroupResource() })
}

// Current returns kind as this survey has it: in the same version, or else in the preferred
// one. If no version is served, it returns kind as it is.
func (s *Survey) Current(kind Kind) Kind {
	versions := s.Versions(kind)
	if len(versions) == 0 {
		return kind
	}
	return versions[max(0, slices.IndexFunc(versions, func(k Kind) bool { return k.Resource == kind.Resource }))]
}

// Listable returns the preferred version of each kind that can be listed.
func (s *Survey) Listable() []Kind {
	return s.where(func(k served) bool { return k.preferred && k.isListable() })
}

func (s *Survey) where(matches func(served) bool) []Kind {
	var kinds []Kind
	for _, k := range s.served {
		if matches(k) {
			kinds = append(kinds, k.Kind)
		}
	}
	return kinds
}

// failedGroups gives one cause for each group of which a version failed.
func (s *Survey) failedGroups() map[string]error {
	groups := map[string]error{}
	for gv, err := range s.failed {
		if known := groups[gv.Group]; known == nil || err.Error() < known.Error() {
			groups[gv.Group] = noAbsence(err)
		}
	}
	return groups
}
