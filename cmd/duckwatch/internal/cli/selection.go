package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

// selectionFlags are kubectl's flags for choosing objects.
type selectionFlags struct {
	allNamespaces  bool
	labels, fields string
}

func (f *selectionFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	flags.StringVarP(&f.labels, "selector", "l", "", "Only objects whose labels match, as in -l app=shop,tier!=db")
	flags.StringVar(&f.fields, "field-selector", "", "Only objects whose fields match; every kind supports metadata.name and metadata.namespace")
}

// A reference is one resource argument, with the name of an object or without.
type reference struct{ resource, name string }

func parseReferences(args []string) ([]reference, error) {
	var refs []reference
	for _, arg := range args {
		for part := range strings.SplitSeq(arg, ",") {
			resource, name, hasName := strings.Cut(part, "/")
			if resource == "" || (hasName && name == "") || strings.Contains(name, "/") {
				return nil, usagef("%q is not RESOURCE or RESOURCE/NAME", arg)
			}
			refs = append(refs, reference{resource, name})
		}
	}
	return refs, nil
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
	labels        labels.Selector
	fields        fields.Selector

	// discovers is set if no resource was named. Otherwise named has those that
	// exist, and unknown an error for each of the others.
	discovers bool
	named     []follow.Target
	unknown   []error
}

// selectOn resolves the flags and the resource arguments against the cluster.
func (a *app) selectOn(ctx context.Context, d *duck.Definition, args []string, f selectionFlags) (*selection, error) {
	refs, err := parseReferences(args)
	if err != nil {
		return nil, err
	}
	s := &selection{duck: d, discovers: len(refs) == 0}
	if s.labels, err = labels.Parse(f.labels); err != nil {
		return nil, usagef("--selector: %w", err)
	}
	if s.fields, err = fields.ParseSelector(f.fields); err != nil {
		return nil, usagef("--field-selector: %w", err)
	}
	if err := a.connect(s, f.allNamespaces); err != nil {
		return nil, err
	}

	a.showProgress("Finding kinds")
	defer a.showProgress("")
	if s.survey, err = s.finder.Survey(ctx, 0); err != nil {
		return nil, err
	}
	s.resolve(refs)
	return s, nil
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
		resolved, err := s.survey.Resolve(strings.TrimSuffix(ref.resource+"/"+ref.name, "/"))
		if err != nil {
			if i > 0 && ref.name == "" && refs[0].name == "" {
				err = fmt.Errorf("%w; to name an object, write %s/%s", err, refs[0].resource, ref.resource)
			}
			s.unknown = append(s.unknown, err)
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
func (s *selection) pick(survey *kinds.Survey) follow.Selection {
	if s.discovers {
		picked := follow.SelectionOf(survey.KindsOf(s.duck))
		picked.Targets = slices.DeleteFunc(picked.Targets, func(t follow.Target) bool { return s.onlyNamespace && !t.Namespaced })
		return picked
	}
	targets := slices.Clone(s.named)
	for i, target := range targets {
		versions := survey.Versions(target.Kind)
		at := slices.IndexFunc(versions, func(k kinds.Kind) bool { return k.Resource == target.Resource })
		if len(versions) > 0 {
			targets[i].Kind = versions[max(at, 0)]
		}
	}
	return follow.Selection{Targets: targets}
}

// An event is what a command hears of the selected objects and their kinds.
type event = follow.Event[duck.Object]

// follow calls handler with the selected objects, read as d, and with each change
// to them or to how far they can be trusted. No call comes after stop returns.
func (s *selection) follow(d *duck.Definition, handler func(event)) (_ *follow.Subscription, stop func()) {
	factory := informerfactory.New(s.client, informerfactory.Options{})
	scope := informerfactory.Scope{Namespaces: []string{s.namespace}, Labels: s.labels, Fields: s.fields}
	// These fail only for another type of duck, and once the flock has stopped.
	flock, _ := follow.Start[duck.Object](context.Background(), factory, s.finder, d, scope, follow.Select(s.pick), follow.NoWait())
	subscription, _ := flock.SubscribeWithSync(handler)
	return subscription, func() {
		flock.Stop()
		factory.Close()
	}
}

func (s *selection) namespaceOf(kind kinds.Kind) string {
	if kind.Namespaced {
		return s.namespace
	}
	return ""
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
func (a *app) noteOverlooked(s *selection, always bool) {
	if !s.discovers {
		return
	}
	found := s.survey.KindsOf(s.duck)
	if err := found.LabelsErr; err != nil && (always || len(found.Open) > 0 || !apierrors.IsForbidden(err)) {
		a.notef("note: CRD labels were not read, so custom kinds were matched by their published schemas: %v", err)
	}
	if len(found.Kinds) == 0 {
		a.notef("No kind on the server is known to implement %s.", s.duck)
	}
	if len(found.Open) > 0 && (always || found.LabelsErr != nil || len(found.Kinds) == 0) {
		const few = 5
		var names []string
		for _, kind := range found.Open[:min(few, len(found.Open))] {
			names = append(names, kind.String())
		}
		if more := len(found.Open) - few; more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		a.notef("note: these kinds allow any field where %s would be, so they are read only if named: %s", s.duck, strings.Join(names, ", "))
	}
}

// needDuck requires the first argument.
func needDuck(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("name a duck, such as conditions or addressable")
	}
	return nil
}
