package why

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/kinds"
)

// A catalog has the kinds that a source can read.
type catalog struct {
	all []kinds.Kind
	// byName is keyed by the Kind in lower case.
	byName map[string][]kinds.Kind
	// byEnd has each custom kind under the last words of its name, also in lower case.
	byEnd map[schema.GroupKind][]kinds.Kind
	// gaps are why there may be more.
	gaps []error
	// absent says why a kind is not there. It is kinds.ErrNotServed if no such object can exist.
	absent func(schema.GroupKind) error
}

func newCatalog(all []kinds.Kind, gaps []error, absent func(schema.GroupKind) error) *catalog {
	slices.SortFunc(all, kinds.Compare)
	c := &catalog{all: all, byName: map[string][]kinds.Kind{}, byEnd: map[schema.GroupKind][]kinds.Kind{}, gaps: gaps, absent: absent}
	for _, kind := range all {
		name := strings.ToLower(kind.Kind)
		c.byName[name] = append(c.byName[name], kind)
		for words := wordsOf(kind.Kind); len(words) > 1 && isCustom(kind.Resource.Group); words = words[1:] {
			end := schema.GroupKind{Group: kind.Resource.Group, Kind: strings.Join(words[1:], "")}
			c.byEnd[end] = append(c.byEnd[end], kind)
		}
	}
	for _, namesakes := range c.byEnd { // what is in the object's namespace is the nearer
		slices.SortStableFunc(namesakes, func(a, b kinds.Kind) int { return trueFirst(a.Namespaced, b.Namespaced) })
	}
	return c
}

func (c *catalog) find(kind schema.GroupKind) (kinds.Kind, error) {
	for _, k := range c.byName[strings.ToLower(kind.Kind)] {
		if k.Resource.Group == kind.Group {
			return k, nil
		}
	}
	return kinds.Kind{}, c.absent(kind)
}

// How close a group is to the one of the object that refers to it.
const (
	unrelated = iota
	standard  // Gateway API, whose kinds others have namesakes of
	related   // of the same project, as its domain shows
	builtIn
	own
)

func closeness(group, to string) int {
	domain := func(group string) string {
		labels := strings.Split(group, ".")
		return strings.Join(labels[max(len(labels)-2, 0):], ".")
	}
	switch {
	case group == to:
		return own
	case !isCustom(group):
		return builtIn
	case domain(group) == domain(to):
		return related
	case group == gatewayGroup:
		return standard
	}
	return unrelated
}

// closest returns the kinds of a name whose groups are closest to one.
func (c *catalog) closest(name, group string) (found []kinds.Kind) {
	best := unrelated
	for _, kind := range c.byName[strings.ToLower(name)] {
		switch score := closeness(kind.Resource.Group, group); {
		case score > best:
			best, found = score, []kinds.Kind{kind}
		case score == best:
			found = append(found, kind)
		}
	}
	return found
}

// errNoReference is for what only looks like one.
var errNoReference = errors.New("it names no kind")

// candidates returns the kinds that a link's target may be of.
func (c *catalog) candidates(l *link, from Ref) ([]kinds.Kind, error) {
	if l.kind == "" {
		return c.guess(l, from)
	}
	stated := schema.GroupKind{Group: l.group, Kind: l.kind}
	kind, err := c.find(stated)
	switch {
	case err == nil && l.hasGroup:
		return []kinds.Kind{kind}, nil
	case l.group != "" && !isCustom(l.group) && errors.Is(err, kinds.ErrNotServed):
		return nil, errNoReference // such as the User of a binding
	case l.group != "":
		return nil, err
	}
	// The group that could not be looked at may be the one that is meant.
	found := c.closest(l.kind, from.Group)
	switch {
	case len(found) > 0 && (len(c.gaps) == 0 || closeness(found[0].Resource.Group, from.Group) >= builtIn):
		return found, nil
	case len(c.gaps) > 0:
		return nil, c.gaps[0]
	case l.hasGroup || l.isOnRoute || saysRef(l.member()):
		return nil, err
	}
	return nil, errNoReference
}

var (
	refWords = wordSet("ref refs reference references")
	// fillers follow the kind in the name of a member.
	fillers = wordSet("ref refs reference references name names key selector id ids to target")
	aliases = map[string]schema.GroupKind{"pvc": claims, "claim": claims, "secret": secrets, "configmap": configMaps}
)

func saysRef(member []string) bool { return slices.ContainsFunc(member, refWords.Has) }

// member returns the words of the last name in the link's path.
func (l *link) member() []string { return wordsOf(l.field[strings.LastIndexByte(l.field, '.')+1:]) }

func stemOf(member []string) []string {
	for len(member) > 0 && fillers.Has(member[len(member)-1]) {
		member = member[:len(member)-1]
	}
	return member
}

// guess goes by the longest end of the member's name that is a kind, as in tlsSecretRef.
// Failing that, the member may be the end of a kind of the object's group, as storeRef is of SecretStore.
func (c *catalog) guess(l *link, from Ref) ([]kinds.Kind, error) {
	member := l.member()
	stem := stemOf(member)
	for i := range stem {
		plural := strings.Join(stem[i:], "")
		for _, name := range []string{plural, strings.TrimSuffix(plural, "s"), strings.TrimSuffix(plural, "es")} {
			if alias, ok := aliases[name]; ok && (name != "claim" || l.isString) {
				kind, err := c.find(alias)
				l.kind = alias.Kind
				return []kinds.Kind{kind}, err
			}
			found := c.closest(name, from.Group)
			if len(found) == 0 || name == "event" || name == "namespace" && !saysRef(member) {
				continue
			}
			near := closeness(found[0].Resource.Group, from.Group)
			if near == unrelated && !saysRef(member) && !strings.HasSuffix(name, "class") {
				continue
			}
			// The member may as well name the kind's cluster-wide twin, or its built-in namesake.
			for _, kind := range slices.Concat(c.byName["cluster"+name], c.byName[name]) {
				if group := kind.Resource.Group; !slices.Contains(found, kind) && (group == found[0].Resource.Group || !isCustom(group)) {
					found = append(found, kind)
				}
			}
			return found, nil
		}
	}
	// A string under accessToken or apiKey is no name, and must not be sent as one.
	isName := !l.isString || !slices.Contains(member, "key") && !slices.ContainsFunc(member, accessWords.Has) && len(member) > 1
	if found := c.byEnd[schema.GroupKind{Group: from.Group, Kind: strings.Join(stem, "")}]; len(found) > 0 && isName {
		l.isAbridged = true
		return found, nil
	}
	return nil, errNoReference
}
