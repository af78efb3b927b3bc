package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/watchproxy"
)

type explainOptions struct {
	files  fileFlags
	output outputFlags
	strict bool
}

func (a *app) explainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain DUCK (RESOURCE/NAME... | -f FILE)",
		Short: "Say why an object does or does not fit a duck",
		Long: `Give an object's verdict (conforms, pending or malformed), each problem with its
path, what was expected and what was found, each irregular value that was read
leniently, its health and the rule that decided it, and what the duck sees of the
object. The exit status is 1 if an object is malformed.

This is the only command whose messages quote values, and it never quotes a
Secret's. Files need no cluster.`,
		Example: a.examples(`
# Why is this one malformed?
duckwatch explain addressable broker/default -n shop

# Which rule says that it is not healthy?
duckwatch explain health deploy/web

# Objects in files, or from another program
duckwatch explain conditions -f manifests/
kubectl get certificates -o yaml | duckwatch explain conditions -f -`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.explain(cmd.Context(), &o, args) },
	}
	o.files.addTo(cmd)
	o.output.addTo(cmd)
	cmd.Flags().BoolVar(&o.strict, "strict", false, "Exit with status 1 if an object is pending too, or of unknown health under the health duck")
	return cmd
}

func (a *app) explain(ctx context.Context, o *explainOptions, args []string) error {
	if err := a.checkSources(o.files, args[1:], "RESOURCE/NAME"); err != nil {
		return err
	}
	if i := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.Contains(arg, "/") }); i >= 0 {
		return usagef("%q names no object; write RESOURCE/NAME", args[1+i])
	}
	explain := a.explainLive
	if len(o.files.paths) > 0 {
		explain = a.explainFiles
	}
	explanations, err := explain(ctx, o, args)
	if err != nil {
		return err
	}

	out := newListWriter(a.Out, &o.output)
	out.maxHeld = 64 << 20 // an explanation can be many times the size of its object
	colours, counts := paletteFor(a.Out), tally{verdicts: map[duck.Verdict]int{}, healths: map[duck.Health]int{}}
	for e := range explanations {
		if counts.add(e); e.Verdict == duck.Malformed || (o.strict && e.isPending()) {
			a.raise(exitFinding)
		}
		out.add(e, func() string { return e.text(colours) })
	}
	if ctx.Err() != nil {
		return errors.Join(ctx.Err(), out.flush())
	}
	if out.count == 0 {
		return a.nothingRead("object")
	}
	if err := out.close(); err != nil {
		return err
	}
	if out.count > 1 && o.output.forPeople() {
		a.notef("\n%d objects: %s", out.count, counts)
	}
	return nil
}

// A tally counts verdicts or, for a derived duck, which nearly everything conforms to, healths.
type tally struct {
	verdicts map[duck.Verdict]int
	healths  map[duck.Health]int
}

func (t tally) add(e explanation) {
	if t.verdicts[e.Verdict]++; e.derived {
		t.healths[e.Health]++
	}
}

func (t tally) String() string {
	if len(t.healths) == 0 {
		return fmt.Sprintf("%d conform, %d pending, %d malformed", t.verdicts[duck.Conforms], t.verdicts[duck.Pending], t.verdicts[duck.Malformed])
	}
	return strings.Join(mapped(slices.Sorted(maps.Keys(t.healths)), func(h duck.Health) string { return fmt.Sprint(t.healths[h], " ", h) }), ", ")
}

func (a *app) explainFiles(ctx context.Context, o *explainOptions, args []string) (iter.Seq[explanation], error) {
	if err := o.output.validate(); err != nil {
		return nil, err
	}
	d, err := a.duck(args[0])
	if err != nil {
		return nil, err
	}
	return func(yield func(explanation) bool) {
		for file, obj := range a.objectsIn(ctx, o.files) {
			if !yield(newExplanation(d, obj, file)) {
				return
			}
		}
	}, nil
}

func (a *app) explainLive(ctx context.Context, o *explainOptions, args []string) (iter.Seq[explanation], error) {
	s, err := a.begin(ctx, args, selectionFlags{}, &o.output)
	if err != nil {
		return nil, err
	}
	return func(yield func(explanation) bool) {
		for _, target := range s.named {
			source := target.Source(s.client, s.duck, s.namespace)
			obj, err := getFor(ctx, s.duck, source, target.Name)
			switch {
			case ctx.Err() != nil:
				return
			case err != nil:
				a.fail(fmt.Errorf("get %s: %w", target, err))
			case !yield(newExplanation(duck.ForKind(s.duck, target.HasStatus), obj, "")):
				return
			}
		}
	}, nil
}

// getFor reads a whole object, unless d wants only the metadata of its kind, as health does of a Secret.
func getFor(ctx context.Context, d *duck.Definition, source *watchproxy.Source, name string) (*unstructured.Unstructured, error) {
	source.Shape, _ = duck.Derivation(d, duck.KindRef{Group: source.Resource.Group, Resource: source.Resource.Resource})
	if _, ok := source.Shape.New().(*metav1.PartialObjectMetadata); !ok {
		return source.Client.Resource(source.Resource).Namespace(source.Namespace).Get(ctx, name, metav1.GetOptions{})
	}
	metadata, err := source.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(metadata)
	return &unstructured.Unstructured{Object: content}, err
}
