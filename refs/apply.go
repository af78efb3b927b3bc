package refs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/duckwatch/duckwatch/duck"
)

func (w *writer) apply(ctx context.Context, obj duck.Object) (_ duck.Object, err error) {
	if _, err := duck.Copy(obj); err != nil {
		return nil, fmt.Errorf("apply: %w", err)
	}
	defer w.describe("apply", &err)
	if err := w.locate(ctx, obj); err != nil {
		return nil, err
	}
	if w.resolver.writing.fieldManager == "" {
		return nil, refused(errors.New("it needs a field manager: use resolver.With(refs.FieldManager(name))"))
	}
	place, err := w.placeToApply(ctx)
	if err != nil {
		return nil, err
	}
	wanted, err := statedAt(place, obj)
	if err != nil {
		return nil, err
	}
	blank, _ := statedAt(place, w.shape.New())
	if w.status { // a 0 or a false that the type always encodes is no change to the rest
		maps.DeleteFunc(wanted, func(name string, value any) bool { return name != "status" && reflect.DeepEqual(value, blank[name]) })
	} else if w.isBlankStatus(obj, wanted["status"], blank["status"]) {
		delete(wanted, "status")
	}
	applyAccountAlias(w.kind, wanted)
	identity := &unstructured.Unstructured{}
	identity.SetGroupVersionKind(kindOf(w.kind))
	identity.SetNamespace(w.name.Namespace)
	identity.SetName(w.name.Name)
	identity.SetUID(obj.GetUID())
	identity.SetResourceVersion(obj.GetResourceVersion())
	partial := &unstructured.Unstructured{Object: wanted}
	partial.SetNamespace(w.name.Namespace)
	partial.SetManagedFields(nil)
	partial.SetCreationTimestamp(metav1.Time{})
	partial.SetGeneration(0)

	subresource, err := w.route(ctx, identity.Object, wanted)
	if err != nil {
		return nil, err
	}
	result, err := w.sendApply(ctx, partial.DeepCopy(), subresource)
	if err != nil {
		return nil, err
	}
	return w.confirm(identity.Object, wanted, result)
}

func (w *writer) placeToApply(ctx context.Context) (templatePlace, error) {
	if !findsPods(w.shape) {
		return usualPlace, nil
	}
	stored, err := w.read(ctx)
	if apierrors.IsNotFound(err) {
		return usualPlace, nil
	} else if err != nil {
		return nil, err
	}
	return w.placeIn(stored)
}

// isBlankStatus reports whether status has only what encoding a Go type puts
// there, as in a manifest that kubectl or controller-gen has made.
func (w *writer) isBlankStatus(obj duck.Object, status, blank any) bool {
	if _, isManifest := obj.(*unstructured.Unstructured); isManifest && w.kind.StatusSubresource {
		return covers(nil, status)
	}
	return hasNoValue(status) || reflect.DeepEqual(status, blank)
}

var scaleNotConverted = regexp.MustCompile(`failed to (create manager for existing fields|convert new object)`)

func (w *writer) sendApply(ctx context.Context, body *unstructured.Unstructured, subresource []string) (*unstructured.Unstructured, error) {
	opts := w.options()
	opts.Force = &w.resolver.writing.force
	send := func(patchType types.PatchType) (*unstructured.Unstructured, error) {
		raw, err := body.MarshalJSON()
		if err != nil {
			return nil, err
		}
		return w.send(ctx, request{patchType, raw, opts, subresource}, body.Object)
	}
	if w.shape == scaleShape {
		body.SetGroupVersionKind(scaleKind)
		result, err := send(types.ApplyPatchType)
		// A server may fail to apply to the scale of a custom object: if the count has no
		// manager, or after the check for conflicts. A plain patch then overlooks none.
		if err != nil && scaleNotConverted.MatchString(err.Error()) {
			opts = w.options()
			result, err = send(types.MergePatchType)
		}
		if err != nil {
			return nil, w.resolver.explainScale(ctx, err, w.kind, w.name)
		}
		return result, nil
	}

	// Without the subresource a manager has one set of fields, and each apply
	// removes what the last one set. So the status has a manager of its own.
	managers := []string{opts.FieldManager, fmt.Sprintf("%.121s-status", opts.FieldManager)}
	if w.status && subresource == nil {
		opts.FieldManager = managers[1]
		if body.GetUID() == "" { // which keeps the apply from creating the object
			stored, err := w.read(ctx)
			if err != nil {
				return nil, err
			}
			body.SetUID(stored.GetUID())
		}
	}
	result, err := send(types.ApplyPatchType)
	if !conflictsOnlyWith(managers, err) {
		return result, err
	}
	// The two are one caller, who may take a field from itself. Holding both
	// applies to one version shows that no one else has come to own it.
	if body.GetResourceVersion() == "" {
		stored, err := w.read(ctx)
		if err != nil {
			return nil, err
		}
		body.SetResourceVersion(stored.GetResourceVersion())
		if result, err = send(types.ApplyPatchType); !conflictsOnlyWith(managers, err) {
			return result, err
		}
	}
	opts.Force = new(true)
	return send(types.ApplyPatchType)
}

// conflictsOnlyWith reports whether an apply has failed only for fields that
// these managers have applied.
func conflictsOnlyWith(managers []string, err error) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return false
	}
	return !slices.ContainsFunc(answer.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		// Only the message names the manager. For an update it goes on with the version.
		owner := strings.TrimSuffix(cause.Message, ` with subresource "status"`)
		return !slices.ContainsFunc(managers, func(m string) bool { return owner == "conflict with "+strconv.Quote(m) })
	})
}
