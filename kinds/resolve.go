package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resolve finds what kubectl would for a resource argument: a plural, a
// singular, a Kind or a short name, with an optional .GROUP or .VERSION.GROUP.
// A category, such as all, gives several kinds. It wins over a resource of its
// name, unless the argument goes on to name an object, as channel/orders does.
func (s *Survey) Resolve(arg string) ([]Kind, error) {
	arg, _, namesObject := strings.Cut(arg, "/")
	name, qualifier, _ := strings.Cut(strings.ToLower(arg), ".")
	found := s.where(func(k served) bool { return k.preferred && slices.Contains(k.api.Categories, arg) })
	if resource, ok := s.resource(name, qualifier); ok && (found == nil || namesObject) {
		found = []Kind{resource}
	}
	if found == nil {
		return nil, s.unknown(arg, qualifier)
	}
	for i := range found {
		found[i].Via = ByName
	}
	return found, nil
}

func (s *Survey) resource(name, qualifier string) (Kind, bool) {
	version, group, _ := strings.Cut(qualifier, ".")
	places := []func(schema.GroupVersionResource) bool{
		func(r schema.GroupVersionResource) bool { return r.Version == version && r.Group == group },
		func(r schema.GroupVersionResource) bool { return qualifier != "" && r.Group == qualifier },
		func(r schema.GroupVersionResource) bool { return strings.HasPrefix(r.Group, qualifier) },
	}
	names := []func(served) bool{
		func(k served) bool {
			return name == k.api.Name || name == k.api.SingularName || name == strings.ToLower(k.api.Kind)
		},
		func(k served) bool { return slices.Contains(k.api.ShortNames, name) },
	}
	for _, inPlace := range places {
		for _, isNamed := range names {
			if i := slices.IndexFunc(s.served, func(k served) bool { return name != "" && inPlace(k.Resource) && isNamed(k) }); i >= 0 {
				return s.served[i].Kind, true
			}
		}
	}
	return Kind{}, false
}

// unknown blames a broken group if the name may be in it.
func (s *Survey) unknown(arg, qualifier string) error {
	if s.err != nil {
		return fmt.Errorf("found no resource type %q: %w", arg, s.err)
	}
	failed := s.failedGroups()
	for _, group := range slices.Sorted(maps.Keys(failed)) {
		if qualifier == "" || strings.HasSuffix("."+qualifier, "."+group) {
			return fmt.Errorf("found no resource type %q, but %w", arg, &Gap{Group: group, Err: failed[group]})
		}
	}
	return fmt.Errorf("the server doesn't have a resource type %q", arg)
}
