package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/duck"
)

type explainOptions struct {
	files  fileFlags
	output outputFlags
}

func (a *app) explainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain DUCK (RESOURCE/NAME... | -f FILE)",
		Short: "Say why an object does or does not fit a duck",
		Long: `Give an object's verdict (conforms, pending or malformed), each problem with its
path, what was expected and what was found, each irregular value that was read
leniently, and what the duck sees of the object.

This is the only command whose messages quote values, and it never quotes a
Secret's. Files need no cluster.`,
		Example: a.examples(`
# Why is this one malformed?
duckwatch explain addressable broker/default -n shop

# Objects in files, or from another program
duckwatch explain conditions -f manifests/
kubectl get certificates -o yaml | duckwatch explain conditions -f -`),
		Args:              needDuck,
		ValidArgsFunction: a.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.explain(cmd.Context(), &o, args) },
	}
	o.files.addTo(cmd)
	o.output.addTo(cmd)
	return cmd
}

func (a *app) explain(ctx context.Context, o *explainOptions, args []string) error {
	if err := a.checkSources(o.files, args[1:], "RESOURCE/NAME"); err != nil {
		return err
	}
	if i := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.Contains(arg, "/") }); i >= 0 {
		return usagef("%q names no object; write RESOURCE/NAME", args[1+i])
	}
	var explanations []explanation
	var err error
	if len(o.files.paths) > 0 {
		explanations, err = a.explainFiles(ctx, o, args[0])
	} else {
		explanations, err = a.explainLive(ctx, o, args)
	}
	if err != nil {
		return err
	}
	if len(explanations) == 0 {
		return a.nothingRead("object")
	}

	verdicts := map[duck.Verdict]int{}
	for _, e := range explanations {
		verdicts[e.Verdict]++
	}
	if verdicts[duck.Malformed] > 0 {
		a.raise(exitFinding)
	}
	if !o.output.forPeople() {
		return o.output.print(a.Out, listOf(explanations))
	}
	p := paletteFor(a.Out)
	if err := writeLines(a.Out, strings.Join(mapped(explanations, func(e explanation) string { return e.text(p) }), "\n\n")); err != nil {
		return err
	}
	if len(explanations) > 1 {
		a.notef("\n%d objects: %d conform, %d pending, %d malformed", len(explanations), verdicts[duck.Conforms], verdicts[duck.Pending], verdicts[duck.Malformed])
	}
	return nil
}

func (a *app) explainFiles(ctx context.Context, o *explainOptions, duckName string) ([]explanation, error) {
	if err := o.output.validate(); err != nil {
		return nil, err
	}
	d, err := a.duck(duckName)
	if err != nil {
		return nil, err
	}
	var explanations []explanation
	for file, obj := range a.objectsIn(ctx, o.files) {
		explanations = append(explanations, newExplanation(d, obj, file))
	}
	return explanations, ctx.Err()
}

func (a *app) explainLive(ctx context.Context, o *explainOptions, args []string) ([]explanation, error) {
	s, err := a.begin(ctx, args, selectionFlags{}, &o.output)
	if err != nil {
		return nil, err
	}
	var explanations []explanation
	for _, target := range s.named {
		var obj *unstructured.Unstructured
		obj, err = s.client.Resource(target.Resource).Namespace(s.namespaceOf(target.Kind)).Get(ctx, target.Name, metav1.GetOptions{})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			a.fail(fmt.Errorf("get %s: %w", target, err))
			continue
		}
		explanations = append(explanations, newExplanation(s.duck, obj, ""))
	}
	return explanations, nil
}
