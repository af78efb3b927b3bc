package why

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The words in a path that say what a reference is for.
var (
	outputWords = wordSet("write writes output outputs out export exports publish result results generate generated create creates created emit produce produces save into")
	// placeWords may be of an output, or of what the object acts on.
	placeWords  = wordSet("target targets destination destinations dest to sink connection private")
	inputWords  = wordSet("existing from source credential credentials auth password token pull ca client access")
	namingWords = wordSet("name names ref refs existing credentials")
	// asideWords are of what the object does not rely on: things to match or to leave out, and those that use it.
	asideWords   = wordSet("ignore ignored exclude excluded exclusions except exceptions skip patch patches match matches filter subjects fallback optional owner owners consumers dependents used")
	historyWords = wordSet("history previous last old past pruned orphaned")
	// sureKinds are the built-in kinds whose names mean little else.
	sureKinds = []schema.GroupKind{secrets, configMaps, services, accounts, claims, deployments, statefulSets, daemonSets}
)

func holdsData(kind schema.GroupKind) bool {
	return kind == secrets || kind == configMaps || kind == claims
}

// isListed reports whether the link is among what the object has made or applied.
func (l *link) isListed() bool {
	return strings.HasPrefix(l.field, "status.") || strings.Contains(l.field, ".resourceRefs[")
}

// purpose is the part of the path that says what the target is to the object. A list
// around it says what the object is made of, and counts only for a member that is plainly a reference.
func (l *link) purpose() string {
	if l.isListed() {
		return strings.Join(l.member(), " ")
	}
	if i := strings.LastIndex(l.field, "]."); i >= 0 && !saysRef(l.member()) {
		return l.field[i:]
	}
	return l.field
}

// isRelied reports whether a custom object needs an edge's target, and neither makes it nor only acts on it.
func (e *edge) isRelied() bool {
	l := e.link
	switch {
	case l == nil, l.isListed(), slices.ContainsFunc(l.member(), placeWords.Has):
		return false
	case e.isMissing:
		return l.ifMissing >= unlessExplained && !holdsData(e.groupKind()) && (l.isString || saysRef(l.member()))
	}
	return l.ifTroubled >= unlessExplained
}

// isAside reports whether the object only speaks of the target.
func (l *link) isAside(from *object, kind schema.GroupKind) bool {
	path := wordsOf(l.field)
	return slices.ContainsFunc(path, asideWords.Has) || l.isListed() && slices.ContainsFunc(path, historyWords.Has) ||
		strings.Contains(l.field, ".values.") || // which it only hands on
		kind != claims && strings.HasSuffix(l.field, ".claimRef") || from.isOwnedBy(kind, l.name)
}

// asOutput is what it takes to blame the absence of a target that the object may be about to make, if it may be.
func (l *link) asOutput(kind schema.GroupKind) (_ evidence, mayBe bool) {
	path, member, has := wordsOf(l.field), l.member(), slices.ContainsFunc[[]string]
	switch {
	case l.isOutput, kind == secrets && l.field == "spec.secretName", !isCustom(kind.Group) && has(member, outputWords.Has):
		return never, true
	case has(member, outputWords.Has):
		return ifNamed, true
	case holdsData(kind) && has(member, placeWords.Has):
		return ifNamed, !l.hasKey || slices.Contains(member, "private")
	case has(member, inputWords.Has), isCustom(kind.Group):
	case has(path, outputWords.Has):
		return ifNamed, true
	case holdsData(kind) && has(path, placeWords.Has): // the place itself, or the key to it
		return ifDenied, true
	}
	return unweighed, false
}

// weigh decides what a link that was found by shape can explain, once its kind is known.
func (l *link) weigh(from *object, kind schema.GroupKind, isStated bool) {
	l.ifMissing, l.ifTroubled = ifNamed, unlessExplained
	asOutput, mayBeOutput := l.asOutput(kind)
	switch {
	case l.isOptional:
		l.ifMissing, l.ifTroubled = never, ifNamed
	case l.isAside(from, kind):
		l.ifTroubled = ifNamed
	case kind == secrets && l.isString && !slices.ContainsFunc(l.member(), namingWords.Has):
		// A clientSecret may be the secret itself, which must be neither printed nor sent to the server as a name.
	case l.isListed():
		// These are its own to make, unless that is just what it complains of.
		if slices.Contains(wordsOf(from.Reason), "missing") {
			l.ifMissing = always
		}
	case mayBeOutput:
		l.ifMissing = asOutput
	default:
		l.ifMissing = l.asInput(from, kind, isStated)
		l.isOnRoute = l.isOnRoute || kind == services && l.ifMissing >= unlessExplained
	}
}

// asInput is what it takes to blame the absence of a target, by how sure it is that the link is a reference at all.
func (l *link) asInput(from *object, kind schema.GroupKind, isStated bool) evidence {
	member := l.member()
	isRef, isInput := saysRef(member), slices.ContainsFunc(member, inputWords.Has)
	isSure := false
	switch {
	case slices.Contains(member, "pull") && kind == secrets: // an image may not need it
	case isStated && isCustom(kind.Group) && !slices.ContainsFunc(member, placeWords.Has), // a target may be its own to make
		isStated && !isCustom(kind.Group) && (isRef || isInput),
		isRef && slices.Contains(sureKinds, kind) && (isInput || slices.Equal(stemOf(member), wordsOf(kind.Kind))):
		return unlessAtFault
	case isStated:
		isSure = true
	case l.isAbridged:
	case strings.HasSuffix(kind.Kind, "Class"):
		isSure = true
	case isRef:
		isSure = closeness(kind.Group, from.Group) != unrelated
	case l.isString && (kind == secrets || kind == services):
		isSure = isInput || strings.Contains(l.field, ".volumes[")
	default:
		isSure = !l.isDefinition && slices.Contains(sureKinds, kind)
	}
	if isSure {
		return unlessExplained
	}
	return ifNamed
}

// makes reports whether o is to create an object of a built-in kind, as far as its shape tells.
func (o *object) makes(target Ref) bool {
	if !isCustom(o.Group) || o.Namespace != target.Namespace {
		return false
	}
	isOfThatKind := strings.Contains(o.Kind, target.Kind)
	for _, l := range o.links {
		if l.name != target.Name || cmp.Or(l.namespace, o.Namespace) != target.Namespace {
			continue
		}
		if needed, mayBe := l.asOutput(target.groupKind()); mayBe && needed <= ifNamed && (l.kind == target.Kind || isOfThatKind || strings.Contains(strings.ToLower(l.field), strings.ToLower(target.Kind))) {
			return true
		}
	}
	return isOfThatKind && o.Name == target.Name && !slices.ContainsFunc(o.links, func(l link) bool { return l.field == "spec.target" })
}
