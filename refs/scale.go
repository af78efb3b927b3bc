package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// Scale is the duck of any kind that has a scale subresource, wherever that kind
// keeps its replicas. [Get], [List], [Patch], [Edit] and [Apply] go through the
// subresource, so each read of one is a request. An object of any other kind is
// malformed, as is one that has no count yet. Leases cannot hold a Scale.
//
// It has the apiVersion and kind of its object, and of the metadata only what
// identifies that. Only Spec can be written.
type Scale struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ScaleSpec                 `json:"spec"`
	Status autoscalingv1.ScaleStatus `json:"status,omitzero"`
}

// ScaleSpec is the spec of a [Scale].
type ScaleSpec struct {
	Replicas int32 `json:"replicas"`
}

var (
	scaleShape = duck.ShapeOf(&Scale{})
	scaleKind  = autoscalingv1.SchemeGroupVersion.WithKind("Scale")
)

// scalesOf returns the Scale of each object that still exists, as a lease lists.
func (v *view) scalesOf(ctx context.Context, objects []duck.Object, to target) ([]duck.Object, error) {
	var scales []duck.Object
	var malformed error
	for _, obj := range objects {
		bounded, cancel := v.resolver.bounded(ctx)
		stored, err := v.resolver.factory.Client().Resource(v.kind.Resource).Namespace(obj.GetNamespace()).Get(bounded, obj.GetName(), metav1.GetOptions{}, "scale")
		cancel()
		if err == nil {
			obj, err = convert(scaleShape, v.kind, stored)
		} else {
			err = v.resolver.explainScale(ctx, err, v.kind, cache.MetaObjectToName(obj))
		}
		switch {
		case err == nil:
			scales = append(scales, obj)
		case apierrors.IsInvalid(err):
			malformed = cmp.Or(malformed, err)
		case to.name != "" || !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	return scales, malformed
}

// explainScale keeps a missing subresource or count from passing for a missing
// object, a missing right or a failing server.
func (r *Resolver) explainScale(ctx context.Context, err error, kind kinds.Kind, name cache.ObjectName) error {
	// A subresource that the CRD has lost is answered as a missing object is.
	if kind.ScaleSubresource && apierrors.IsNotFound(err) {
		ctx, cancel := r.bounded(ctx)
		defer cancel()
		now, findErr := r.find(ctx, duck.KindRef{Group: kind.Resource.Group, Version: kind.Resource.Version, Kind: kind.Kind}, 0)
		if findErr != nil {
			return fmt.Errorf("the scale of %s %q: %w", kind, name.Name, findErr)
		}
		kind = now
	}
	var problem duck.Problem
	switch {
	case !kind.ScaleSubresource && (apierrors.IsNotFound(err) || errors.Is(err, errKindChanged) || apierrors.IsForbidden(err)):
		problem = duck.Problem{Expected: "a kind with a scale subresource", Found: "one without"}
	case apierrors.IsInternalError(err) && strings.Contains(err.Error(), "the spec replicas field"):
		problem = duck.Problem{Expected: "a count of replicas, which refs.Apply can set", Found: "none"}
	default:
		return fmt.Errorf("the scale of %s %q: %w", kind, name.Name, provenAbsence(err))
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kindOf(kind))
	obj.SetNamespace(name.Namespace)
	obj.SetName(name.Name)
	return misfit(duck.StandIn(scaleShape, obj, problem))
}
