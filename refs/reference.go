package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// A Reference names one object of any kind, or selects several. It can be a field
// of a CRD's spec, where it reads as Knative's tracker.Reference and KReference do.
type Reference struct {
	// APIVersion is the group and version. Leave it empty and set Group for the
	// version that the server prefers. With neither, the group is the core one.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Group is the API group, without a version.
	// +optional
	Group string `json:"group,omitempty"`
	// Kind is the kind of the object, such as Deployment.
	Kind string `json:"kind"`
	// Namespace defaults to the referrer's. A cluster-scoped kind needs none.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is that of one object. Set either it or Selector.
	// +optional
	Name string `json:"name,omitempty"`
	// Selector picks objects by their labels. An empty one picks all.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// FromKReference returns the Reference to the object that ref names.
func FromKReference(ref duckv1.KReference) Reference {
	return Reference{APIVersion: ref.APIVersion, Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// DeepCopyInto is what generated code calls for a type that holds a Reference.
func (ref *Reference) DeepCopyInto(out *Reference) {
	*out = *ref
	out.Selector = ref.Selector.DeepCopy()
}

// DeepCopy returns a Reference that shares nothing with ref, or nil for nil.
func (ref *Reference) DeepCopy() *Reference {
	if ref == nil {
		return nil
	}
	out := &Reference{}
	ref.DeepCopyInto(out)
	return out
}

// A ReadOption changes what a read accepts, or how it is tracked.
type ReadOption func(*readOptions)

type readOptions struct{ crossNamespace, onlyOnChange bool }

// AllowCrossNamespace lets a reference name another namespace than its
// referrer's. Whoever can write the referrer can then reach that namespace with
// the controller's rights. A cluster-scoped referrer does not need it.
func AllowCrossNamespace() ReadOption {
	return func(o *readOptions) { o.crossNamespace = true }
}

// OnlyOnChange passes over an update that leaves the duck as it was, such as a
// status write for a duck without a status. resourceVersion and managedFields do
// not count as part of the duck, and generation only if it has a field named
// observedGeneration. A [Scale], or what a split cache leaves out, is always news.
func OnlyOnChange() ReadOption {
	return func(o *readOptions) { o.onlyOnChange = true }
}

// Get returns the object that ref names, as the duck T, and tracks it for
// referrer. The object is shared: copy it before changing it.
//
// Tracking starts before the read and holds whatever the outcome, so the
// referrer is enqueued when an error ends and need not be retried for it. Get
// waits only for a kind's first sync, and for at most Options.SyncTimeout.
//
// It is never behind a write through the same Resolver. It gives the cache a
// second to catch up with one, and otherwise asks the server.
//
// As a *duckv1.WithPod or an *apis.PodSpecable, any workload has its pod template
// at spec.template, be it a CronJob or a Pod, and can be written back so. An
// object that has no pod spec is malformed.
//
// [Reason] sorts the errors. A missing object gives apierrors.IsNotFound, a
// missing kind informerfactory.ErrNotServed too, and a malformed object
// apierrors.IsInvalid. What cannot be read never gives IsNotFound.
func Get[T duck.Object](ctx context.Context, referrer *Referrer, ref Reference, opts ...ReadOption) (T, error) {
	var none T
	if ref.Name == "" {
		return none, fmt.Errorf("%w: it needs a name", ErrInvalidReference)
	}
	found, err := referrer.read(ctx, none, ref, opts)
	if err != nil {
		return none, err
	}
	return found[0].(T), nil
}

// List is [Get] for a reference that has either a name or a selector. It
// returns the objects in order of name. If some that are selected are
// malformed, it returns the others along with a 422 error (apierrors.IsInvalid).
func List[T duck.Object](ctx context.Context, referrer *Referrer, ref Reference, opts ...ReadOption) ([]T, error) {
	var none T
	found, err := referrer.read(ctx, none, ref, opts)
	items := typed[T](found)
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return items, err
}

func (ref *Reference) parse() (duck.KindRef, target, error) {
	to := target{namespace: ref.Namespace, name: ref.Name}
	gv, err := schema.ParseGroupVersion(ref.APIVersion)
	switch {
	case err != nil:
		err = fmt.Errorf("apiVersion %q is not of the form group/version", ref.APIVersion)
	case ref.APIVersion != "" && ref.Group != "" && ref.Group != gv.Group:
		err = fmt.Errorf("apiVersion %q is not in group %q", ref.APIVersion, ref.Group)
	case ref.Kind == "":
		err = errors.New("it needs a kind")
	case (ref.Name == "") == (ref.Selector == nil):
		err = errors.New("it needs a name or a selector, and not both")
	case ref.Selector != nil:
		to.selector, err = metav1.LabelSelectorAsSelector(ref.Selector)
	}
	return duck.KindRef{Group: cmp.Or(gv.Group, ref.Group), Version: gv.Version, Kind: ref.Kind}, to, err
}
