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
// A category, such as all, gives several kinds.
func (s *Survey) Resolve(arg string) ([]Kind, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(arg), ".")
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
				return []Kind{s.served[i].named()}, nil
			}
		}
	}

	var members []Kind
	for _, k := range s.served {
		if k.preferred && slices.Contains(k.api.Categories, arg) {
			members = append(members, k.named())
		}
	}
	if members == nil {
		return nil, s.unknown(arg, qualifier)
	}
	return members, nil
}

func (k served) named() Kind {
	k.Via = ByName
	return k.Kind
}

// unknown blames a broken group if the name may be in it.
func (s *Survey) unknown(arg, qualifier string) error {
	for _, group := range slices.Sorted(maps.Keys(s.failed)) {
		if qualifier == "" || strings.HasSuffix("."+qualifier, "."+group) {
			return fmt.Errorf("found no resource type %q, but %w", arg, &Gap{Group: group, Err: s.failed[group]})
		}
	}
	return fmt.Errorf("the server doesn't have a resource type %q", arg)
}

// Versions returns every served version of kind, the preferred one first.
func (s *Survey) Versions(kind Kind) []Kind {
	var versions []Kind
	for _, k := range s.served {
		if k.Resource.GroupResource() == kind.Resource.GroupResource() {
			versions = append(versions, k.Kind)
		}
	}
	return versions
}

// Listable returns the preferred version of each kind that can be listed.
func (s *Survey) Listable() []Kind {
	var kinds []Kind
	for _, k := range s.served {
		if k.preferred && slices.Contains(k.api.Verbs, "list") {
			kinds = append(kinds, k.Kind)
		}
	}
	return kinds
}
