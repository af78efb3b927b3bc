package ducktest

import (
	"context"
	"errors"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

type object = unstructured.Unstructured

// A resource is the dynamic client of one kind, in one namespace or in all. Each
// call looks the kind up anew, as its CRD may come and go.
type resource struct {
	client    *client
	gvr       schema.GroupVersionResource
	namespace string
}

func (r resource) Namespace(namespace string) dynamic.ResourceInterface {
	r.namespace = namespace
	return r
}

func (r resource) List(_ context.Context, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	k, s, err := r.client.open(r.gvr, "list")
	if err != nil {
		return nil, err
	}
	f, err := newFilter(k.gvk, r.namespace, opts)
	if err != nil {
		return nil, err
	}
	return s.list(f), nil
}

func (r resource) Get(_ context.Context, name string, _ metav1.GetOptions, subresources ...string) (*object, error) {
	if r.gvr.Resource == "" { // which is how a dynamic client reads discovery
		return r.client.document(pathOf(r.gvr.Group, name))
	}
	return r.serve("get", name, subresources, func(q request) (*object, error) { return q.old, q.needsObject() })
}

func (r resource) Create(_ context.Context, obj *object, opts metav1.CreateOptions, subresources ...string) (*object, error) {
	obj = obj.DeepCopy()
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(obj.GetGenerateName() + rand.String(5))
	}
	return r.serve("create", obj.GetName(), subresources, func(q request) (*object, error) {
		if q.old != nil {
			return nil, apierrors.NewAlreadyExists(r.gvr.GroupResource(), q.name.Name)
		}
		q.PatchOptions = metav1.PatchOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}
		return q.put(obj)
	})
}

func (r resource) Update(_ context.Context, obj *object, opts metav1.UpdateOptions, subresources ...string) (*object, error) {
	return r.serve("update", obj.GetName(), subresources, func(q request) (*object, error) {
		if err := q.needsObject(); err != nil {
			return nil, err
		}
		q.PatchOptions = metav1.PatchOptions{DryRun: opts.DryRun, FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation}
		return q.replace(obj.DeepCopy())
	})
}

func (r resource) UpdateStatus(ctx context.Context, obj *object, opts metav1.UpdateOptions) (*object, error) {
	return r.Update(ctx, obj, opts, "status")
}

func (r resource) Patch(_ context.Context, name string, patchType types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (*object, error) {
	return r.serve("patch", name, subresources, func(q request) (*object, error) {
		q.PatchOptions = opts
		if patchType == types.ApplyPatchType {
			partial := &object{}
			if err := yaml.Unmarshal(patch, &partial.Object); err != nil {
				return nil, apierrors.NewBadRequest(err.Error())
			}
			return q.apply(partial, ptr.Deref(opts.Force, false))
		}
		if err := q.needsObject(); err != nil {
			return nil, err
		}
		shown, err := q.show(q.old)
		if err != nil {
			return nil, err
		}
		if shown, err = patched(shown, patchType, patch); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return q.replace(shown)
	})
}

func patched(obj *object, patchType types.PatchType, patch []byte) (*object, error) {
	raw, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch typed, _ := scheme.Scheme.New(obj.GroupVersionKind()); {
	case patchType == types.MergePatchType:
		raw, err = jsonpatch.MergePatch(raw, patch)
	case patchType == types.StrategicMergePatchType && typed != nil:
		raw, err = strategicpatch.StrategicMergePatch(raw, patch, typed)
	case patchType == types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err == nil {
			raw, err = operations.Apply(raw)
		}
	default:
		err = errors.New("the kind does not take a patch of type " + string(patchType))
	}
	if err != nil {
		return nil, err
	}
	out := &object{}
	return out, out.UnmarshalJSON(raw)
}

func (r resource) Apply(ctx context.Context, name string, obj *object, opts metav1.ApplyOptions, subresources ...string) (*object, error) {
	raw, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return r.Patch(ctx, name, types.ApplyPatchType, raw, opts.ToPatchOptions(), subresources...)
}

func (r resource) ApplyStatus(ctx context.Context, name string, obj *object, opts metav1.ApplyOptions) (*object, error) {
	return r.Apply(ctx, name, obj, opts, "status")
}

func (r resource) Delete(_ context.Context, name string, opts metav1.DeleteOptions, subresources ...string) error {
	_, err := r.serve("delete", name, subresources, func(q request) (*object, error) {
		switch err := q.meets(opts.Preconditions); {
		case err != nil, slices.Contains(opts.DryRun, metav1.DryRunAll):
			return q.old, err
		case q.rules == nil || len(q.old.GetFinalizers()) == 0:
			q.store.record(q.name, nil)
		case q.old.GetDeletionTimestamp() == nil:
			q.old.SetDeletionTimestamp(new(metav1.Now()))
			q.old.SetGeneration(q.old.GetGeneration() + min(q.old.GetGeneration(), 1))
			q.store.record(q.name, q.old)
		}
		return q.old, nil
	})
	return err
}

func (r resource) DeleteCollection(ctx context.Context, opts metav1.DeleteOptions, listOpts metav1.ListOptions) error {
	list, err := r.List(ctx, listOpts)
	if err != nil {
		return err
	}
	for _, obj := range list.Items {
		if err := r.Namespace(obj.GetNamespace()).Delete(ctx, obj.GetName(), opts); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
