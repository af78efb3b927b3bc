package ducktest

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"
)

// A request is one call on one object, under the client's lock.
type request struct {
	*kind
	store     *store
	namespace string
	metav1.PatchOptions
	name        cache.ObjectName
	subresource string
	// old is a copy of the object, or nil if there is none.
	old *object
	// isFixture lets a new object have what only a server or a controller sets.
	isFixture, isApply bool
}

// serve answers with the object that handle returns, as the subresource shows it.
func (r resource) serve(verb, name string, subresources []string, handle func(request) (*object, error)) (_ *object, err error) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	q := request{namespace: r.namespace, name: cache.NewObjectName(r.namespace, name), subresource: strings.Join(subresources, "/")}
	if q.kind, q.store, err = r.client.open(r.gvr, verb); err != nil {
		return nil, err
	}
	switch {
	case name == "":
		return nil, apierrors.NewBadRequest("the object needs a name")
	case q.rules == nil:
		q.subresource = ""
	case q.namespaced != (q.namespace != ""), !map[string]bool{"": true, "status": q.hasStatus, "scale": q.scale != nil}[q.subresource]:
		return nil, q.needsObject()
	}
	if stored := q.store.current[q.name]; stored != nil {
		q.old = inVersion(stored, q.gvk)
	}
	obj, err := handle(q)
	if err != nil {
		return nil, err
	}
	return q.show(obj)
}

func (q request) needsObject() error {
	if q.old == nil {
		return apierrors.NewNotFound(q.resource().GroupResource(), q.name.Name)
	}
	return nil
}

// meets is needsObject for a request that may have preconditions.
func (q request) meets(p *metav1.Preconditions) error {
	if q.old == nil || p == nil {
		return q.needsObject()
	}
	if (p.UID != nil && *p.UID != q.old.GetUID()) || (p.ResourceVersion != nil && *p.ResourceVersion != q.old.GetResourceVersion()) {
		return apierrors.NewConflict(q.resource().GroupResource(), q.name.Name, errors.New("its UID or resourceVersion is not that of the precondition"))
	}
	return nil
}

func (q request) show(obj *object) (*object, error) {
	if q.subresource == "scale" {
		return q.scaleOf(obj)
	}
	return obj, nil
}

// replace stores what the subresource showed, as changed.
func (q request) replace(shown *object) (obj *object, err error) {
	if obj = shown; q.subresource == "scale" {
		if obj, err = q.withScale(q.old.DeepCopy(), shown); err != nil {
			return nil, err
		}
	}
	return q.put(obj)
}

func (q request) apply(partial *object, force bool) (_ *object, err error) {
	if q.FieldManager == "" {
		return nil, apierrors.NewBadRequest("an apply needs a field manager")
	}
	if q.old == nil && q.subresource == "" && q.rules != nil && partial.GetUID() != "" {
		return nil, apierrors.NewConflict(q.resource().GroupResource(), q.name.Name, errors.New("the object has a uid, and does not exist"))
	}
	blank, _ := sameFields{}.New(q.gvk)
	live := cmp.Or(q.old.DeepCopy(), blank.(*object))
	if q.subresource != "" && q.old == nil {
		return nil, q.needsObject()
	} else if q.subresource == "scale" {
		if partial, err = q.withScale(blank.(*object), partial); err != nil {
			return nil, err
		}
	}
	manager, err := q.fieldManager(q.subresource)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live, partial, q.FieldManager, force)
	if _, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return nil, err
	} else if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	q.isApply = true
	return q.put(merged.(*object))
}

// put creates or replaces the object, and owns obj.
func (q request) put(obj *object) (*object, error) {
	if q.old != nil {
		version, uid := cmp.Or(obj.GetResourceVersion(), q.old.GetResourceVersion()), cmp.Or(obj.GetUID(), q.old.GetUID())
		if version != q.old.GetResourceVersion() || (uid != q.old.GetUID() && q.rules != nil) {
			return nil, apierrors.NewConflict(q.resource().GroupResource(), q.name.Name, errors.New("the object has been modified"))
		}
		obj.SetResourceVersion(version)
	}
	if cmp.Or(obj.GetNamespace(), q.namespace) != q.namespace || cmp.Or(obj.GetName(), q.name.Name) != q.name.Name {
		return nil, apierrors.NewBadRequest("the object's namespace and name are not those of the request")
	}
	obj.SetNamespace(q.namespace)
	obj.SetName(q.name.Name)
	if q.rules != nil {
		if err := q.admit(obj); err != nil {
			return nil, err
		}
	}
	switch {
	case slices.Contains(q.DryRun, metav1.DryRunAll), q.rules != nil && reflect.DeepEqual(obj, q.old):
	case q.rules != nil && obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 && q.old != nil:
		q.store.record(q.name, nil)
	default:
		q.store.record(q.name, obj)
	}
	return obj, nil
}

// admit does to obj what a server does between decoding and storing.
func (q request) admit(obj *object) error {
	obj.SetGroupVersionKind(q.gvk)
	unknown, err := q.rules.decode(q.kind, obj)
	if err == nil && len(unknown) > 0 && q.FieldValidation == metav1.FieldValidationStrict {
		err = runtime.NewStrictDecodingError(unknown)
	}
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	q.keepOthersFields(obj)
	problems := q.rules.validate(obj)
	if q.old != nil && q.old.GetDeletionTimestamp() != nil {
		problems = append(problems, validation.ValidateNoNewFinalizers(obj.GetFinalizers(), q.old.GetFinalizers(), field.NewPath("metadata", "finalizers"))...)
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(q.gvk.GroupKind(), q.name.Name, problems)
	}
	if !q.isApply {
		manager, err := q.fieldManager(q.subresource)
		if err != nil {
			return err
		}
		blank, _ := sameFields{}.New(q.gvk)
		obj.Object = manager.UpdateNoErrors(cmp.Or(q.old.DeepCopy(), blank.(*object)), obj, cmp.Or(q.FieldManager, "ducktest")).(*object).Object
	}
	q.stamp(obj)
	return nil
}

// keepOthersFields undoes what the request may not change through its subresource.
func (q request) keepOthersFields(obj *object) {
	if !q.hasStatus || q.isFixture {
		return
	}
	status := map[string]any{}
	if q.subresource == "status" {
		managed := obj.GetManagedFields()
		status, obj.Object = obj.Object, q.old.DeepCopy().Object
		obj.SetManagedFields(managed)
	} else if q.old != nil {
		status = q.old.DeepCopy().Object
	}
	if delete(obj.Object, "status"); status["status"] != nil {
		obj.Object["status"] = status["status"]
	}
}

// stamp sets the metadata that belongs to the server.
func (q request) stamp(obj *object) {
	old := q.old
	if old == nil {
		if old = (&object{}); q.isFixture {
			old = obj.DeepCopy()
		}
		old.SetUID(cmp.Or(old.GetUID(), uuid.NewUUID()))
		old.SetCreationTimestamp(cmp.Or(old.GetCreationTimestamp(), metav1.Now()))
		// Of the built-in kinds, mere data such as a ConfigMap has no generation.
		if _, isBuiltIn := q.rules.(goType); !isBuiltIn || q.hasStatus {
			old.SetGeneration(max(old.GetGeneration(), 1))
		}
	}
	obj.SetUID(old.GetUID())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetGeneration(old.GetGeneration())
	if q.old != nil && old.GetGeneration() > 0 && !reflect.DeepEqual(q.specOf(old), q.specOf(obj)) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

// specOf returns all that a generation counts the changes of.
func (k *kind) specOf(obj *object) map[string]any {
	spec := maps.Clone(obj.Object)
	if delete(spec, "metadata"); k.hasStatus {
		delete(spec, "status")
	}
	return spec
}
