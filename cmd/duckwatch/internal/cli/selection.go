package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// selectionFlags are kubectl's flags for choosing objects.
type selectionFlags struct {
	allNamespaces  bool
	labels, fields string
	// takesNames allows "deploy web" for "deploy/web".
	takesNames bool
	// readsSchemas is for a command that reads more kinds than are named.
	readsSchemas bool
}

func (f selectionFlags) parse() (labels.Selector, fields.Selector, error) {
	byLabel, err := labels.Parse(f.labels)
	if err != nil {
		return nil, nil, usagef("--selector: %w", err)
	}
	byField, err := fields.ParseSelector(f.fields)
	if err != nil {
		return nil, nil, usagef("--field-selector: %w", err)
	}
	return byLabel, byField, nil
}

// validate finds the mistakes that would be the same on every cluster.
func (f selectionFlags) validate(resources []string) error {
	if _, err := parseReferences(resources); err != nil {
		return err
	}
	_, _, err := f.parse()
	return err
}

func (f *selectionFlags) addTo(cmd *cobra.Command) {
	f.takesNames = true
	flags := cmd.Flags()
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	flags.StringVarP(&f.labels, "selector", "l", "", "Only objects whose labels match, as in -l app=shop,tier!=db")
	flags.StringVar(&f.fields, "field-selector", "", "Only objects whose fields match; every kind supports metadata.name, and a namespaced one metadata.namespace")
}

// A selection is what a command line asks for on a cluster, after a first survey.
type selection struct {
	duck   *duck.Definition
	client *watchproxy.Client
	finder *kinds.Finder
	survey *kinds.Survey

	// namespace is "" for all. If -n gave it, cluster-scoped kinds are left out unless named.
	namespace     string
	onlyNamespace bool
	// isElsewhere is set if files put its objects in another namespace than the command's.
	isElsewhere bool
	labels      labels.Selector
	fields      fields.Selector

	// discovers is set if no resource was named. Otherwise named has those that
	// exist, and unknown an error for each of the others.
	discovers bool
	arguments []reference
	named     []follow.Target
	unknown   []unresolved
	// sought are the objects that files name.
	sought []reference
}

// selectOn resolves the flags and the resource arguments against the cluster.
func (a *app) selectOn(ctx context.Context, d *duck.Definition, args []string, f selectionFlags) (*selection, error) {
	refs, err := parseReferences(args)
	if err != nil {
		return nil, err
	}
	s := &selection{duck: d, discovers: len(refs) == 0}
	if s.labels, s.fields, err = f.parse(); err != nil {
		return nil, err
	}
	if err := a.survey(ctx, s, f.allNamespaces); err != nil {
		return nil, err
	}
	if f.takesNames {
		refs = withNames(s.survey, args, refs)
	}
	if err := s.readSchemas(ctx, refs, f.readsSchemas); err != nil {
		return nil, err
	}
	s.arguments = refs
	s.resolve(refs)
	return s, nil
}

// selectFiled returns a selection for each namespace that the objects are in. -n
// is for those that name none.
func (a *app) selectFiled(ctx context.Context, d *duck.Definition, filed []reference) ([]*selection, error) {
	base := selection{duck: d, labels: labels.Everything(), fields: fields.Everything()}
	if err := a.survey(ctx, &base, false); err != nil {
		return nil, err
	}
	if err := base.readSchemas(ctx, filed, false); err != nil {
		return nil, err
	}
	var all []*selection
	taken := map[reference]bool{}
	for _, ref := range filed {
		namespace := cmp.Or(ref.namespace, base.namespace)
		if found, err := ref.resolve(base.survey); err == nil && !found[0].Namespaced {
			namespace = base.namespace
		}
		identity := reference{kind: ref.kind.GroupKind().WithVersion(""), namespace: namespace, name: ref.name}
		if taken[identity] {
			continue
		}
		taken[identity] = true
		i := slices.IndexFunc(all, func(s *selection) bool { return s.namespace == namespace })
		if i < 0 {
			i, all = len(all), append(all, new(base))
		}
		all[i].namespace, all[i].sought = namespace, append(all[i].sought, ref)
		all[i].isElsewhere = namespace != base.namespace
	}
	return all, nil
}

// survey connects s and takes its first survey.
func (a *app) survey(ctx context.Context, s *selection, allNamespaces bool) (err error) {
	if err := a.connect(s, allNamespaces); err != nil {
		return err
	}
	a.showProgress("Finding kinds")
	defer a.showProgress("")
	s.survey, err = s.finder.Survey(ctx, 0)
	return err
}

// readSchemas completes the survey if the duck has to know whether a kind has a
// status, and discovery does not say. That can take reading every CRD.
func (s *selection) readSchemas(ctx context.Context, refs []reference, always bool) (err error) {
	isInDoubt := func(ref reference) bool {
		found, _ := ref.resolve(s.survey) // one that is not found is reported later
		return slices.ContainsFunc(found, func(k kinds.Kind) bool { return k.HasStatus && !k.StatusSubresource })
	}
	if always || (s.duck.Deriver != nil && slices.ContainsFunc(refs, isInDoubt)) {
		s.survey, err = s.survey.For(ctx, s.duck)
	}
	return err
}

func (a *app) connect(s *selection, allNamespaces bool) error {
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	if !allNamespaces {
		if s.namespace, s.onlyNamespace, err = a.namespace(); err != nil {
			return err
		}
	}
	if s.client, err = watchproxy.NewClient(config); err != nil {
		return err
	}
	if s.discovers {
		s.finder, err = kinds.NewFinder(config, s.duck)
	} else {
		s.finder, err = kinds.NewFinder(config)
	}
	return err
}

func (s *selection) resolve(refs []reference) {
	for i, ref := range refs {
		resolved, err := ref.resolve(s.survey)
		if err != nil {
			if i > 0 && ref.name == "" && refs[0].name == "" {
				err = fmt.Errorf("%w; to name an object, write %s/%s", err, refs[0].resource, ref.resource)
			}
			s.unknown = append(s.unknown, unresolved{ref, err})
		}
		for _, kind := range resolved {
			if target := (follow.Target{Kind: kind, Name: ref.name}); !slices.Contains(s.named, target) {
				s.named = append(s.named, target)
			}
		}
	}
}

// mergeNames drops each named object whose whole kind is named too, so that it shows once.
func (s *selection) mergeNames() {
	all := slices.Clone(s.named)
	s.named = slices.DeleteFunc(s.named, func(t follow.Target) bool {
		return t.Name != "" && slices.Contains(all, follow.Target{Kind: t.Kind})
	})
}

// pick returns the targets as of a survey. A named kind stays among them while
// its CRD is away, and moves to another version if its own is withdrawn.
func (s *selection) pick(ctx context.Context, survey *kinds.Survey) follow.Selection {
	if s.discovers {
		picked := follow.SelectionOf(survey.KindsOf(ctx, s.duck))
		picked.Targets = slices.DeleteFunc(picked.Targets, func(t follow.Target) bool { return s.onlyNamespace && !t.Namespaced })
		return picked
	}
	picked := follow.Selection{Targets: slices.Clone(s.named)}
	for i, target := range picked.Targets {
		picked.Targets[i].Kind = survey.Current(target.Kind)
	}
	for _, ref := range s.sought {
		found, err := ref.resolve(survey)
		if err != nil {
			picked.Gaps = append(picked.Gaps, unresolved{ref, err})
		}
		for _, kind := range found {
			picked.Targets = append(picked.Targets, follow.Target{Kind: kind, Name: ref.name})
		}
	}
	return picked
}

// spanNamespaces reports whether not all the clusters are read in one namespace.
func (f selectionFlags) spanNamespaces(clusters []*app) bool {
	namespaces := map[string]bool{}
	for _, c := range clusters {
		if namespace, _, err := c.namespace(); err == nil { // connecting reports an error
			namespaces[namespace] = true
		}
	}
	return f.allNamespaces || len(namespaces) > 1
}

// where ends a sentence about the selected objects.
func (s *selection) where() string {
	if s.namespace == "" {
		return ""
	}
	return " in namespace " + s.namespace
}

// noteOverlooked says which kinds may implement the duck although nothing shows
// it. Unless always is set, it speaks only if that is likely to matter.
func (a *app) noteOverlooked(ctx context.Context, s *selection, always bool) {
	if !s.discovers {
		return
	}
	found := s.survey.KindsOf(ctx, s.duck)
	if err := found.LabelsErr; err != nil && (always || len(found.Open) > 0 || !apierrors.IsForbidden(err)) {
		a.notef("note: %s: %v", a.about("CRD labels were not read, so custom kinds were matched by their published schemas"), err)
	}
	if len(found.Kinds) == 0 {
		a.notef("%s %s.", a.about("No kind on the server is known to implement"), s.duck)
	}
	if len(found.Open) > 0 && (always || found.LabelsErr != nil || len(found.Kinds) == 0) {
		text := fmt.Sprintf("these kinds allow any field where %s would be, so they are read only if named: %s", s.duck, bulletin.Few(mapped(found.Open, kinds.Kind.String), 5))
		a.notef("note: %s", a.about(text))
	}
}

// needDuck requires the first argument.
func needDuck(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("name a duck, such as conditions or addressable")
	}
	return nil
}
