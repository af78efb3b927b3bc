// Package celrules reads health rules that are written in CEL, in the format of
// Flux's healthCheckExprs. It is apart from apis so that only its importers link CEL.
//
//	# rules.yaml
//	- apiVersion: example.com/v1
//	  kind: Database
//	  inProgress: status.phase == 'Migrating'
//	  failed: status.phase == 'Broken'
//	  current: status.phase == 'Serving'
//
// An object whose status.observedGeneration differs from its generation is
// progressing. Otherwise the first of inProgress, failed, degraded and current that
// is true makes it progressing, failed, degraded or healthy, and with none it is
// progressing. So it is if an expression reads a field that is not there. Any other
// error, such as a result that is no boolean or more work than about 100 ms or
// 64 MB, makes it unknown. An expression in message says why it is not healthy.
package celrules

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/internal/manifest"
	"github.com/duckwatch/duckwatch/internal/plan"
)

// A Set gathers the rules of one or more files. The zero Set is empty.
type Set struct {
	rules map[schema.GroupKind]*rule
}

// Rules returns all that have been loaded, for [apis.HealthRules.Apply].
func (s *Set) Rules() apis.HealthRules {
	var rules apis.HealthRules
	for _, r := range s.rules {
		rules = append(rules, apis.HealthRule{Kind: r.kind, Diagnose: r.diagnose})
	}
	slices.SortFunc(rules, func(a, b apis.HealthRule) int { return strings.Compare(a.Kind.String(), b.Kind.String()) })
	return rules
}

// maxErrors bounds what is said of a file that is something else altogether.
const maxErrors = 10

// Load adds the rules in r, which is YAML or JSON: a list of them, one alone, or
// objects that have them in spec.healthCheckExprs, as a Kustomization does. Other
// objects are passed over. Errors and diagnoses cite the file by name.
//
// A rule covers every version of its kind or, without a kind, of its whole group.
// Two that differ for the same are an error. After any error, the Set is as it was.
func (s *Set) Load(name string, r io.Reader) error {
	documents, err := manifest.Documents(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	entries := entriesIn(documents)
	if len(entries) == 0 {
		return fmt.Errorf("%s: it holds no health rule", name)
	}
	rules := map[schema.GroupKind]*rule{}
	maps.Copy(rules, s.rules)
	var errs []error
	for i, entry := range entries {
		r := &rule{file: name, number: i + 1}
		err := r.read(entry)
		if other, ok := rules[r.key()]; err == nil && !ok {
			rules[r.key()] = r
		} else if err == nil && !r.equals(other) {
			err = fmt.Errorf("it differs from rule %d of %s, which is for the same kind", other.number, other.file)
		}
		if err == nil {
			continue
		}
		if errs = append(errs, fmt.Errorf("%s: %w", r, err)); len(errs) == maxErrors {
			break
		}
	}
	if errs == nil {
		s.rules = rules
	}
	return errors.Join(errs...)
}

const listName = "healthCheckExprs"

// entriesIn returns what stands where a rule should.
func entriesIn(values []any) (entries []any) {
	for _, value := range values {
		members, _ := value.(map[string]any)
		spec, _ := members["spec"].(map[string]any)
		list, isList := value.([]any)
		switch {
		case isList:
		case members[listName] != nil:
			list = []any{members[listName]}
		case spec[listName] != nil:
			list = []any{spec[listName]}
		case members["items"] != nil:
			list = []any{members["items"]}
		case members["metadata"] == nil && members["spec"] == nil:
			entries = append(entries, value)
		}
		entries = append(entries, entriesIn(list)...)
	}
	return entries
}

var memberNames = []string{"apiVersion", "kind", "inProgress", "failed", "degraded", "current", "message"}

func (r *rule) read(entry any) error {
	members, ok := entry.(map[string]any)
	if !ok {
		return fmt.Errorf("it is %s, and not an object with %s", plan.Describe(entry), strings.Join(memberNames, ", "))
	}
	text := func(name string) string {
		if b, ok := members[name].(bool); ok { // as YAML reads current: true
			return fmt.Sprint(b)
		}
		text, _ := members[name].(string)
		return strings.TrimSpace(text)
	}
	version, err := schema.ParseGroupVersion(text("apiVersion"))
	r.kind = schema.GroupKind{Group: version.Group, Kind: text("kind")}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(memberNames, name) {
			return fmt.Errorf("%q is none of %s", name, strings.Join(memberNames, ", "))
		}
		if _, isText := members[name].(string); !isText && members[name] != nil && text(name) == "" {
			return fmt.Errorf("%s is %s, and not a string; put it in quotes", name, plan.Describe(members[name]))
		}
	}
	switch {
	case err != nil || !isAPIVersion(version):
		return fmt.Errorf("its apiVersion is %q; write GROUP/VERSION, or v1 for the core group", text("apiVersion"))
	case r.kind.Kind != "" && validation.IsDNS1035Label(r.key().Kind) != nil:
		return fmt.Errorf("no kind can be called %q", r.kind.Kind)
	case r.key() == schema.GroupKind{Kind: "secret"}:
		return errors.New("a Secret can have no rule, because its data is never read")
	case text("current") == "":
		return errors.New("it has no current, so nothing could be healthy")
	}
	for _, outcome := range outcomes {
		if source := text(outcome.name); source != "" {
			program, err := compile(source, version.WithKind(r.kind.Kind))
			if err != nil {
				return fmt.Errorf("%s: %w", outcome.name, err)
			}
			r.tests = append(r.tests, test{outcome, source, program})
		}
	}
	if r.message.source = text("message"); expression.MatchString(r.message.source) {
		if r.message.program, err = compile(r.message.source, version.WithKind(r.kind.Kind)); err != nil {
			return fmt.Errorf("message: %w", err)
		}
	}
	return nil
}

// expression matches a message that is no plain words. Those may parse too, as "pods in error" does, so it
// goes by a string at the start or in a sum, a path into the object, or one path or call alone.
var expression = regexp.MustCompile(`^['"]|[+?]\s*['"]|['"]\s*\+|\b(status|spec|metadata)[.\[][\w?'"]|^\w+[.(]\S+$`)

// isAPIVersion keeps out a rule that could never apply, and would leave its kind to the conventions in silence.
func isAPIVersion(v schema.GroupVersion) bool {
	if v.Group == "" {
		return v.Version == "v1"
	}
	return validation.IsDNS1123Subdomain(v.Group) == nil && validation.IsDNS1035Label(v.Version) == nil
}
