package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// writeKindAge is how old the discovery behind a write may be.
const writeKindAge = 30 * time.Second

// A writer makes one write to one object, and sees that it has taken effect.
type writer struct {
	resolver *Resolver
	status   bool

	// Set by locate.
	shape  duck.Shape
	ref    duck.KindRef
	kind   kinds.Kind
	name   cache.ObjectName
	client dynamic.ResourceInterface
}

func (r *Resolver) writer(status bool) *writer { return &writer{resolver: r, status: status} }

func (w *writer) describe(verb string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("%s %s %q: %w", verb, w.ref.Kind, w.name, *err)
	}
}

func (w *writer) locate(ctx context.Context, obj duck.Object) (err error) {
	w.shape = w.resolver.shapeOf(obj)
	gvk := obj.GetObjectKind().GroupVersionKind()
	w.name, w.ref = cache.MetaObjectToName(obj), duck.KindRef{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}
	if gvk.Kind == "" || gvk.Version == "" {
		w.ref.Kind = w.shape.String()
		return refused(errors.New("its apiVersion and kind are not set"))
	}
	if w.kind, err = w.resolver.find(ctx, w.ref, writeKindAge); err != nil {
		return err
	}
	if w.kind.Namespaced != (w.name.Namespace != "") { // the CRD may just have been replaced
		if w.kind, err = w.resolver.find(ctx, w.ref, time.Second); err != nil {
			return err
		}
	}
	if !w.kind.Namespaced {
		w.name.Namespace = ""
	}
	if w.name.Name == "" || (w.kind.Namespaced && w.name.Namespace == "") {
		return refused(errors.New("its name or namespace is not set"))
	}
	w.client = w.resolver.factory.Client().Resource(w.kind.Resource).Namespace(w.name.Namespace)
	return nil
}

// read returns the object, or its scale. Later reads are held to that version
// too, so that one Conflict does not lead to the next.
func (w *writer) read(ctx context.Context) (stored *unstructured.Unstructured, err error) {
	if w.shape != scaleShape {
		stored, err = w.client.Get(ctx, w.name.Name, metav1.GetOptions{})
	} else if stored, err = w.client.Get(ctx, w.name.Name, metav1.GetOptions{}, "scale"); err != nil {
		err = w.resolver.explainScale(ctx, err, w.kind, w.name)
	}
	if err == nil {
		w.resolver.written.record(w.kind, stored)
	}
	return stored, provenAbsence(err)
}

// placeIn returns where stored has what the duck has at spec.template.
func (w *writer) placeIn(stored *unstructured.Unstructured) (templatePlace, error) {
	if !findsPods(w.shape) {
		return usualPlace, nil
	}
	if place, ok := findTemplate(stored); ok {
		return place, nil
	}
	return nil, misfit(duck.StandIn(w.shape, stored, noPodSpec))
}

// statedAt is stated for an object whose pod template belongs at place.
func statedAt(place templatePlace, obj duck.Object) (map[string]any, error) {
	content, err := stated(obj)
	if err == nil && !place.isUsual() {
		content = place.putBack(content, nil, nil)
	}
	return content, err
}

// change patches stored as before was changed into after.
func (w *writer) change(ctx context.Context, stored *unstructured.Unstructured, before, after duck.Object) (duck.Object, error) {
	place, err := w.placeIn(stored)
	if err != nil {
		return nil, err
	}
	patch, wanted, err := createPatch(place, stored, before, after)
	switch {
	case apierrors.IsConflict(err):
		return nil, err
	case err != nil:
		return nil, refused(err)
	case patch == nil:
		return convert(w.shape, w.kind, stored)
	}
	subresource, err := w.route(ctx, stored.Object, wanted)
	if err != nil {
		return nil, err
	}
	r := request{types.JSONPatchType, patch, w.options(), subresource}
	result, err := w.send(ctx, r, stored.Object, wanted)
	if unknown := unknownFields(err); unknown != nil {
		// A new list entry has all the blanks of its type, which the schema need not know.
		meant, _ := statedAt(place, after) // createPatch has encoded it
		if unknown = sets.List(pathsIn(meant, nil, sets.New[string]()).Intersection(sets.New(unknown...))); len(unknown) > 0 {
			return nil, w.pruned(err, unknown)
		}
		r.options.FieldValidation = metav1.FieldValidationIgnore
		result, err = w.send(ctx, r, stored.Object, wanted)
	}
	if err != nil {
		return nil, err
	}
	return w.confirm(stored.Object, wanted, result)
}

// createPatch also returns what the patch makes of stored.
func createPatch(place templatePlace, stored *unstructured.Unstructured, before, after duck.Object) (patch []byte, wanted map[string]any, err error) {
	shown := stored
	if !place.isUsual() {
		shown = place.show(stored)
	}
	if patch, err = duck.CreatePatch(shown, before, after); err != nil || patch == nil {
		return nil, nil, err
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, nil, err
	}
	raw, err := shown.MarshalJSON()
	if err != nil {
		return nil, nil, err
	}
	if raw, err = operations.Apply(raw); err != nil {
		return nil, nil, err
	}
	edited := &unstructured.Unstructured{}
	if err := edited.UnmarshalJSON(raw); err != nil {
		return nil, nil, err
	}
	if !place.isUsual() {
		edited.Object = place.putBack(edited.Object, valueAt(shown.Object, usualPlace...), valueAt(stored.Object, usualPlace...))
	}
	hadAlias := clearAccountAlias(stored.Object, edited.Object)
	if hadAlias || !place.isUsual() {
		patch, err = duck.CreatePatch(stored, stored, edited)
	}
	return patch, edited.Object, err
}

type request struct {
	patchType   types.PatchType
	patch       []byte
	options     metav1.PatchOptions
	subresource []string
}

// send makes every write. Its error says whether the write may have been stored,
// and has none of the values in contents.
func (w *writer) send(ctx context.Context, r request, contents ...map[string]any) (*unstructured.Unstructured, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	traced, delivery := followDelivery(ctx)
	result, err := w.client.Patch(traced, w.name.Name, r.patchType, r.patch, r.options, r.subresource...)
	if err == nil {
		return result, nil
	}
	if unknown := unknownFields(err); unknown != nil {
		err = w.pruned(err, unknown)
	} else {
		err = withoutValues(err, valuesOf(contents...))
	}
	if !w.resolver.writing.dryRun {
		err = delivery.explain(err)
	}
	if apierrors.IsNotFound(err) && slices.Contains(r.subresource, "status") {
		// A subresource that the CRD has just lost is answered as a missing object is.
		if _, err = w.read(ctx); err == nil {
			err = fmt.Errorf("it has no status subresource: %w", errKindChanged)
		}
	}
	return nil, provenAbsence(err)
}

// options are strict, so that a write of which a part would be pruned writes nothing.
func (w *writer) options() metav1.PatchOptions {
	opts := metav1.PatchOptions{FieldManager: w.resolver.writing.fieldManager, FieldValidation: metav1.FieldValidationStrict}
	if w.resolver.writing.dryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	return opts
}

// route returns the subresource for a change from stored to wanted. It refuses
// one of which the server would drop a part without a word.
func (w *writer) route(ctx context.Context, stored, wanted map[string]any) (subresource []string, err error) {
	changed := sets.KeySet(stored).Union(sets.KeySet(wanted))
	maps.DeleteFunc(changed, func(name string, _ sets.Empty) bool { return reflect.DeepEqual(stored[name], wanted[name]) })
	isStatus := w.status || changed.Has("status")
	others := sets.List(changed.Delete("status"))
	switch {
	case w.shape == scaleShape && (isStatus || slices.Contains(others, "metadata")):
		return nil, refused(errors.New("only the spec of a Scale can be written"))
	case w.shape == scaleShape:
		return []string{"scale"}, nil
	case w.status && len(others) > 0:
		return nil, refused(fmt.Errorf("a status write cannot change /%s", others[0]))
	case isStatus && !w.kind.StatusSubresource: // the CRD may just have gained it
		if w.kind, err = w.resolver.find(ctx, w.ref, time.Second); err != nil {
			return nil, err
		}
	}
	switch {
	case !isStatus || !w.kind.StatusSubresource:
		return nil, nil
	case !w.status:
		return nil, refused(errors.New("its status is a subresource; change it with PatchStatus, EditStatus or ApplyStatus"))
	}
	return []string{"status"}, nil
}

// pruned rewords the failure of a write for fields that the schema lacks.
func (w *writer) pruned(err error, unknown []string) error {
	text := fmt.Sprintf("%v: its schema has no %s", ErrIgnored, listed(unknown))
	if w.kind.ScaleSubresource && slices.Contains(unknown, "spec.replicas") {
		text += "; set its replicas through a refs.Scale"
	}
	return &reworded{text, []error{ErrIgnored, err}}
}

// confirm returns the result of a write that was to make wanted of stored, with
// an error if it did not.
func (w *writer) confirm(stored, wanted map[string]any, result *unstructured.Unstructured) (duck.Object, error) {
	if !w.resolver.writing.dryRun {
		w.resolver.written.record(w.kind, result)
	}
	if w.kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		delete(wanted, "stringData") // it is stored in data
	}
	written, err := convert(w.shape, w.kind, result)
	if paths := untaken(stored, wanted, result.Object, nil, false); paths != nil {
		return written, fmt.Errorf("%w: it accepted the write, but left %s unchanged", ErrIgnored, listed(paths))
	}
	return written, err
}
