package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// followReferences adds the edges to what b refers to, where they can matter.
func (k *walk) followReferences(ctx context.Context, b *branch) {
	if b.Health == duck.Healthy && !b.isSilent && !b.isRoute && !b.wantsNotes {
		return
	}
	if b.picks != nil {
		k.followSelector(ctx, b)
	} else if b.service != nil && !b.service.isAlias && b.Health == duck.Healthy {
		k.followEndpoints(ctx, b)
	}
	if b.Health == duck.Terminating {
		k.followDeletion(ctx, b)
	}
	// A workload's pods speak for it, once it has any.
	if b.workload == nil || len(b.edges) == 0 && b.groupKind() != deployments {
		k.followLinks(ctx, b, b.links)
	}
	if b.Health != duck.Healthy {
		k.followMessage(ctx, b)
	}
	if b.Health != duck.Terminating && b.Health != duck.Suspended {
		b.checkRoute()
	}
	if b.groupKind() == ingresses && b.Health == duck.Progressing && !slices.ContainsFunc(b.links, func(l link) bool { return l.kind == ingressClasses.Kind }) {
		b.hints = append(b.hints, "it names no IngressClass")
	}
	if b.groupKind() == claims && b.Health == duck.Progressing && b.Reason == "Pending" {
		b.checkClaim()
	}
}

// checkClaim says what an unbound claim waits for, which its status does not.
func (b *branch) checkClaim() {
	for _, e := range b.edges {
		switch {
		case e.groupKind() != volumes || e.claim.Name == "":
		case e.claim != b.Ref:
			b.degrade("VolumeTaken", fmt.Sprintf("%s is reserved for %s in %s", e.Ref, e.claim, e.claim.Namespace))
		case !mayBeSame(e.claimUID, b.uid):
			b.degrade("VolumeTaken", fmt.Sprintf("%s is reserved for an earlier claim of this name", e.Ref))
		}
	}
	if !b.awaitsPod || len(b.events) > 0 {
		return
	}
	b.isIdle = slices.ContainsFunc(b.edges, func(e *edge) bool { return e.groupKind() == storageClasses && e.awaitsPod })
	if b.isIdle {
		b.hints = append(b.hints, "its class gives it a volume only once a pod that mounts it has a Node")
	} else if len(b.links) == 0 {
		b.hints = append(b.hints, "it names no StorageClass, so only a volume that exists already will do")
	}
}

// A lookup is a link on its way to its target.
type lookup struct {
	link
	candidates []kinds.Kind
	target     Ref
	found      *object
	err        error
}

func (k *walk) followLinks(ctx context.Context, b *branch, links []link) {
	var lookups []*lookup
	for _, l := range links {
		if next := k.plan(b, l); next != nil {
			lookups = append(lookups, next)
		}
	}
	// In case there are more than may be looked up, they are charged in order, and what the object names first.
	for _, isNamed := range []bool{true, false} {
		for _, l := range lookups {
			if l.err == nil && (!isNamed || b.Health != duck.Healthy && b.statement().names(l.target)) {
				k.charge(placeOf(l.candidates[0], l.target.Namespace, l.name))
			}
		}
	}
	each(len(lookups), func(i int) { k.resolve(ctx, lookups[i]) })

	for _, l := range lookups {
		switch isUnserved := errors.Is(l.err, kinds.ErrNotServed); {
		case l.found != nil:
			k.descend(ctx, b, l.found, &l.link)
		case l.err == nil || isUnserved:
			if isUnserved {
				l.ifMissing = min(l.ifMissing, unlessExplained) // it may be of something that is no cluster's
			}
			b.edges = append(b.edges, &edge{branch: k.missing(l.target, isUnserved), link: &l.link})
		case errors.Is(l.err, errNoReference):
		case l.kind != "" || !isCustom(l.target.Group):
			b.notChecked(l.target.String(), l.err)
		}
	}
}

// plan returns nil for a link that is no reference, or whose target could explain nothing.
func (k *walk) plan(b *branch, written link) *lookup {
	l := &lookup{link: written}
	l.namespace = cmp.Or(l.namespace, b.Namespace)
	// A caller with fewer rights must not learn from our silence that a stated kind is not served.
	if l.candidates, l.err = k.candidates(&l.link, b.Ref); errors.Is(l.err, errNoReference) && (l.kind == "" || k.maySee == nil) {
		return nil
	}
	l.target = Ref{l.group, l.kind, l.namespace, l.name}
	canBeTroubled := true
	if l.err == nil {
		kind := l.candidates[0]
		l.target.Group, l.target.Kind, l.target.Namespace = kind.Resource.Group, kind.Kind, placeOf(kind, l.target.Namespace, "").namespace
		canBeTroubled = kind.HasStatus || isCustom(kind.Resource.Group)
	}
	if l.ifMissing == unweighed {
		l.weigh(b.object, l.target.groupKind(), written.kind != "")
	}
	if l.isRemote {
		l.err = errRemote
	}
	mayBeMet := func(needed evidence) bool {
		return needed > ifNamed || needed == ifNamed && b.statement().names(l.target)
	}
	switch {
	case l.target.groupKind() == nodes && b.pod != nil && b.Health == duck.Healthy && b.object != k.asked:
		return nil
	case mayBeMet(l.ifMissing), mayBeMet(l.ifTroubled) && canBeTroubled, b.isRoute && l.isOnRoute:
		return l
	}
	return nil
}

// resolve finds the target. It is missing only if it is missing in each kind that it may be of.
func (k *walk) resolve(ctx context.Context, l *lookup) {
	if l.err != nil {
		if !errors.Is(l.err, errRemote) {
			l.err = k.unserved(ctx, l.target.groupKind(), l.target.Namespace, l.err)
		}
		return
	}
	for _, kind := range l.candidates {
		found, err := k.lookUp(ctx, kind, l.namespace, l.name)
		if l.found, l.err = found, cmp.Or(l.err, err); found != nil {
			return
		}
	}
}

// missing returns the branch of an object that is known not to exist.
func (k *walk) missing(ref Ref, isUnserved bool) *branch {
	if b := k.branches[ref]; b != nil && b.isMissing {
		return b
	}
	d := duck.Diagnosis{Health: duck.Degraded, Reason: "NotFound", Message: "it does not exist", Rule: ownRule}
	if isUnserved {
		d.Reason, d.Message = "NotServed", fmt.Sprintf("the server has no kind %s", ref.groupKind())
	}
	b := leaf(&object{Ref: ref, Diagnosis: d})
	b.isMissing, b.cause = true, b
	b.chooseShown()
	if k.branches[ref] == nil {
		k.branches[ref] = b
	}
	return b
}

var madeBy = &link{field: "is to be made by"}

// findMakers leads from each missing Secret or ConfigMap that explains b to an object in trouble that is to make it.
func (k *walk) findMakers(ctx context.Context, b *branch) {
	for _, e := range b.edges {
		if !e.explains || !e.isMissing || e.isSettled || !slices.Contains([]schema.GroupKind{secrets, configMaps}, e.groupKind()) {
			continue
		}
		e.isSettled, e.depth = true, min(b.depth+1, maxDepth)
		reported := slices.Clone(k.unreadable)
		candidates := k.sweep(ctx, e.Namespace, func(kind kinds.Kind) bool { return isCustom(kind.Resource.Group) && kind.HasStatus })
		k.unreadable = reported // the cause is known without them
		for _, o := range candidates {
			if o.Health == duck.Healthy || !o.makes(e.Ref) || k.branches[o.Ref] != nil && k.branches[o.Ref].isOpen {
				continue
			}
			// One that complains of its absence is waiting for it too.
			if maker := k.descend(ctx, e.branch, o, madeBy); maker != nil && maker.cause != nil {
				said := maker.statement()
				maker.explains = maker.cause != maker.branch || !said.names(e.Ref) || !said.has(absenceWords) || strings.Contains(o.Kind, e.Kind)
			}
		}
		e.chooseCause()
		e.chooseShown()
	}
}

// serviceHost matches the name of a Service in the cluster's DNS.
var serviceHost = regexp.MustCompile(`\b([a-z][a-z0-9-]*)\.([a-z0-9][a-z0-9-]*)\.svc\b`)

// objectPath matches Kind/namespace/name, as kstatus and its users name what they wait for.
var objectPath = regexp.MustCompile(`\b([A-Z][[:alnum:]]+)/([a-z0-9-]+)/([a-z0-9]+(?:[.-]+[a-z0-9]+)*)`)

const inMessage = "its message"

// followMessage leads to the Services that b could not reach, as a webhook's is, to the
// objects that it says it has waited for, and to the aggregated APIs.
func (k *walk) followMessage(ctx context.Context, b *branch) {
	if b.Rule == ownRule && b.pod == nil {
		return
	}
	text := b.statement().text
	var named object
	for _, host := range serviceHost.FindAllStringSubmatch(text, 3) {
		if host[1] != "kubernetes" {
			named.refer(inMessage, services, host[1], always)
			named.links[len(named.links)-1].namespace = host[2]
		}
	}
	if said := b.statement(); isCustom(b.Group) && !b.isElsewhere && said.isWaiting && !said.has(faultWords) {
		for _, path := range objectPath.FindAllStringSubmatch(text, maxAsides) {
			isPath := func(e *edge) bool { return e.Kind == path[1] && e.Namespace == path[2] && e.Name == path[3] }
			if !slices.ContainsFunc(b.edges, isPath) {
				// What is missing now may have been removed for its failure.
				named.links = append(named.links, link{field: inMessage, kind: path[1], namespace: path[2], name: path[3], ifMissing: never, ifTroubled: always})
			}
		}
	}
	k.followLinks(ctx, b, slices.DeleteFunc(named.links, func(l link) bool { return !l.isSound() }))

	if b.groupKind() != namespaces && b.groupKind() != autoscalers || !strings.Contains(text, ".") {
		return
	}
	all, _ := k.list(ctx, apiServices, "") // without them, the message stands by itself
	for _, o := range all {
		if _, group, _ := strings.Cut(o.Name, "."); o.Health == duck.Degraded && group != "" && strings.Contains(text, group) {
			k.descend(ctx, b, o, &link{field: inMessage, ifTroubled: always})
		}
	}
}
