package why

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A link is a reference, as an object has written it.
type link struct {
	// field is its path.
	field string
	// kind is empty if only the name of the member says what it is.
	kind, group     string
	hasGroup        bool
	namespace, name string
	// port and section are the part of the target that it picks.
	port, section string
	// ifMissing and ifTroubled are what it takes for the target to explain the
	// object. They are unweighed in a link that was found by shape, until its kind is known.
	ifMissing, ifTroubled evidence

	// isOnRoute says that requests need the target.
	isOnRoute bool
	// isShown draws a target in trouble even if it explains nothing.
	isShown bool
	// isHold leads to what must go before the object can be deleted. Its field is a phrase.
	isHold bool
	// isRemote says that the target is in another cluster.
	isRemote bool

	// These tell how a link that was found by shape is written.
	isString, isOptional bool
	// hasKey says that it picks one key of the target, as what is read does.
	hasKey bool
	// isAbridged says that the member has only the end of the kind's name.
	isAbridged bool
	// isDefinition says that other members describe the target, as if to make it.
	isDefinition bool
	// isOutput says that they give all that it takes to make it.
	isOutput bool
}

const gatewayGroup = "gateway.networking.k8s.io"

var objectName = regexp.MustCompile(`^[[:alnum:]][[:alnum:]._:-]*$`)

// isSound is false for a wildcard, a template or a sentence in the place of a name.
func (l link) isSound() bool {
	return len(l.name) <= validation.DNS1123SubdomainMaxLength && objectName.MatchString(l.name) &&
		(l.namespace == "" || len(validation.IsDNS1123Label(l.namespace)) == 0)
}

// explicitLink reads a kind and a name.
func explicitLink(field string, m members) (link, bool) {
	l := link{field: field, kind: m.text("kind"), namespace: m.text("namespace"), name: m.text("name")}
	for _, member := range []string{"apiVersion", "group", "apiGroup"} {
		if text, ok := m[member].(string); ok && l.group == "" {
			var hasVersion bool
			if l.group, _, hasVersion = strings.Cut(text, "/"); member == "apiVersion" && !hasVersion && !strings.Contains(text, ".") {
				l.group = ""
			}
			l.hasGroup = true
		}
	}
	return l, l.kind != "" && l.name != ""
}

// inventoryLink reads an id of the form namespace_name_group_kind, in which a name has __ for a colon.
func inventoryLink(field, id string) (link, bool) {
	p := strings.Split(id, "_")
	if len(p) < 4 || p[len(p)-1] == strings.ToLower(p[len(p)-1]) {
		return link{}, false
	}
	last := len(p) - 1
	name := strings.ReplaceAll(strings.Join(p[1:last-1], "_"), "__", ":")
	return link{field: field, namespace: p[0], name: name, group: p[last-1], hasGroup: true, kind: p[last]}, true
}

// A search finds the references of one custom object.
type search struct {
	*object
	inStatus bool
}

// readShapes finds the references of a kind that nothing is known of.
func (o *object) readShapes(content members) {
	s := search{object: o}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if name != "metadata" && name != "status" {
			s.value(name, name, content[name])
		}
	}
	inSpec := len(o.links)
	s.inStatus = true
	s.value("status", "status", content["status"])
	if o.isElsewhere = deploysElsewhere(content.at("spec")); o.isElsewhere {
		for i := range o.links {
			o.links[i].isRemote = o.links[i].isRemote || i >= inSpec || strings.HasPrefix(o.links[i].field, "spec.healthChecks")
		}
	}
	if at := located.FindStringSubmatch(o.Message); at != nil {
		items := content.at("status").list(at[1])
		if i, err := strconv.Atoi(at[2]); err == nil && i < len(items) {
			o.troubledSection = items[i].text("name")
		}
	}
	o.isSilent = len(content.at("status")) == 0
	o.isRoute = o.isRoute || strings.HasSuffix(o.Kind, "Route") || strings.HasSuffix(o.Kind, "Ingress")
}

// deploysElsewhere reports whether what an object has applied is in another cluster.
func deploysElsewhere(spec members) bool {
	server, name := spec.at("destination").text("server"), spec.at("destination").text("name")
	return spec["kubeConfig"] != nil || spec["kubeconfig"] != nil ||
		(server != "" && !strings.Contains(server, "//kubernetes.default")) ||
		(name != "" && name != "in-cluster" && spec.at("destination").text("kind") == "")
}

// maxField keeps an object that is nested very deep from costing the square of its size.
const maxField = 512

// value searches what a member holds, or an item of its list does.
func (s search) value(field, member string, value any) {
	if len(field) > maxField {
		return
	}
	switch v := value.(type) {
	case string:
		if !s.inStatus && (holdsName(member) || field == "spec."+member) {
			l := link{field: field, name: v, isString: true}
			if namespace, name, ok := strings.Cut(v, "/"); ok {
				l.namespace, l.name = namespace, name
			}
			s.add(member, l)
		}
	case []any:
		for i, item := range v {
			s.value(field+"["+strconv.Itoa(i)+"]", member, item)
		}
	case map[string]any:
		if v["enabled"] == false || v["disabled"] == true || member == "metadata" || member == "conditions" {
			return
		}
		if s.members(field, member, v); member == "route" && !s.inStatus {
			s.destination(field+".destination", v)
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if _, isString := v[name].(string); !isString || v["optional"] != true {
				s.value(field+"."+name, name, v[name])
			}
		}
	}
}

var nameEndings = []string{"Name", "Names", "Ref", "Refs", "Secret", "secret", "Secrets", "ConfigMap", "configMap", "Class", "Account", "Claim", "dependsOn"}

// holdsName reports whether a string under a member may name an object.
func holdsName(member string) bool {
	return slices.ContainsFunc(nameEndings, func(ending string) bool { return strings.HasSuffix(member, ending) })
}

// The members beside a name that give the whole of an object to make, and those that give some of it.
var (
	making     = []string{"create", "creationPolicy", "template", "spec"}
	describing = []string{"labels", "annotations", "type", "size", "replicas", "image", "value", "data"}
)

func (s search) members(field, member string, m members) {
	l, isExplicit := explicitLink(field, m)
	if id := m.text("id"); !isExplicit && id != "" {
		if listed, ok := inventoryLink(field, id); ok {
			l, isExplicit = listed, true
		}
	}
	if l.name == "" || s.inStatus && !isExplicit {
		return
	}
	l.port, l.section = portIn(m), m.text("sectionName")
	l.isOptional = m["optional"] == true || m["required"] == false || m.scalar("weight") == "0"
	has := func(name string) bool { return m[name] != nil && m[name] != false }
	l.isOutput, l.isDefinition, l.hasKey = slices.ContainsFunc(making, has), slices.ContainsFunc(describing, has), has("key")
	l.isRemote = m.text("cluster") != "" || m.text("clusterName") != "" && s.inStatus
	s.add(member, l)
}

func portIn(m members) string {
	return cmp.Or(m.scalar("port"), m.at("port").scalar("number"), m.at("port").text("name"))
}

// destination reads where a route sends requests, if that is the host name of a Service.
func (s search) destination(field string, route members) {
	to := route.at("destination")
	l := link{field: field, name: to.text("host"), port: portIn(to), isOptional: route.scalar("weight") == "0"}
	if host := serviceHost.FindStringSubmatch(l.name); host != nil && strings.HasPrefix(l.name, host[0]) {
		l.name, l.namespace = host[1], host[2]
	}
	if l.name != "" && !strings.Contains(l.name, ".") {
		s.add("backendRefs", l)
	}
}

func (s search) add(member string, l link) {
	assume := func(kind schema.GroupKind) {
		if l.kind == "" || l.kind == kind.Kind && !l.hasGroup {
			l.kind = kind.Kind
			if !l.hasGroup && kind.Group != gatewayGroup { // another group may have Gateways too
				l.group, l.hasGroup = kind.Group, true
			}
		}
	}
	switch member {
	case "dependsOn":
		assume(s.groupKind())
	case "backendRefs":
		assume(services)
		l.isOnRoute, s.isRoute = true, true
	case "parentRefs":
		assume(schema.GroupKind{Group: gatewayGroup, Kind: "Gateway"})
		l.isOnRoute, s.isRoute = true, true
	case "backendRef":
		assume(services)
	case "scaleTargetRef":
		assume(deployments)
	case "certificateRefs":
		assume(secrets)
	}
	if l.isOnRoute = l.isOnRoute && !l.isOptional && !s.inStatus; l.isSound() {
		s.links = append(s.links, l)
	}
}
