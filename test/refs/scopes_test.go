package refs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

type whole = *unstructured.Unstructured

// writes has each way to change the status or the spec of an object.
var writes = []func(context.Context, *refs.Resolver, whole) error{
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.Patch(ctx, r, obj, touched(obj.DeepCopy(), "spec")))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.PatchStatus(ctx, r, obj, touched(obj.DeepCopy(), "status")))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.Edit(ctx, r, obj, func(obj whole) error { touched(obj, "spec"); return nil }))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.EditStatus(ctx, r, obj, func(obj whole) error { touched(obj, "status"); return nil }))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.Apply(ctx, r, touched(identityOf(obj), "spec")))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		return errOf(refs.ApplyStatus(ctx, r, touched(identityOf(obj), "status")))
	},
	func(ctx context.Context, r *refs.Resolver, obj whole) error {
		meta := duck.Metadata(identityOf(obj))
		return errOf(refs.Apply(ctx, r, &refs.Scale{TypeMeta: meta.TypeMeta, ObjectMeta: meta.ObjectMeta, Spec: refs.ScaleSpec{Replicas: 2}}))
	},
}

func touched(obj whole, member string) whole {
	_ = unstructured.SetNestedField(obj.Object, true, member, "touched") // the member is an object
	return obj
}

func identityOf(obj whole) whole {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind(), "metadata": map[string]any{"namespace": obj.GetNamespace(), "name": obj.GetName()},
	}}
}

// A crossing is one scope, with a way to ask every question of it.
type crossing struct {
	*testing.T
	kind     *fixture.Kind
	referrer *refs.Referrer
	lister   informerfactory.Lister[addressable]
	options  []refs.ReadOption
}

// answer is the object's version, or else the reason for the error.
func answer[T duck.Object](obj T, err error) string {
	if err != nil {
		return refs.Reason(err)
	}
	return obj.GetResourceVersion()
}

func answers[T duck.Object](found []T, err error) string {
	words := []string{refs.Reason(err)}
	for _, obj := range found {
		words = append(words, obj.GetResourceVersion())
	}
	slices.Sort(words)
	return strings.TrimSpace(strings.Join(words, " "))
}

func (c crossing) wantObject(obj whole, want string) {
	c.Helper()
	ctx, ref := c.Context(), refTo(c.kind, obj.GetName())
	ref.Namespace = obj.GetNamespace()
	sink := duckv1.Destination{Ref: &duckv1.KReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}}
	for call, got := range map[string]string{
		"Get":          answer(refs.Get[addressable](ctx, c.referrer, ref, c.options...)),
		"Get metadata": answer(refs.Get[metadata](ctx, c.referrer, ref, c.options...)),
		"Get a Scale":  answer(refs.Get[*refs.Scale](ctx, c.referrer, ref, c.options...)),
		"List by name": answers(refs.List[addressable](ctx, c.referrer, ref, c.options...)),
		"Address":      answer(obj, errOf(refs.Address(ctx, c.referrer, sink, c.options...))),
		"Health":       answer(obj, errOf(refs.Health(ctx, c.referrer, ref, c.options...))),
		"Lister.Get":   answer(c.lister.Get(ctx, ref.Namespace, ref.Name)),
	} {
		if got != want {
			c.Errorf("%s of %s/%s gave %q, want %q", call, ref.Namespace, ref.Name, got, want)
		}
	}
}

func (c crossing) wantNamespace(namespace, want string) {
	c.Helper()
	all := refTo(c.kind, "")
	all.Namespace, all.Selector = namespace, &metav1.LabelSelector{}
	for call, got := range map[string]string{
		"List":        answers(refs.List[addressable](c.Context(), c.referrer, all, c.options...)),
		"List Scales": answers(refs.List[*refs.Scale](c.Context(), c.referrer, all, c.options...)),
		"Lister.List": answers(c.lister.List(namespace, nil)),
	} {
		if got != want {
			c.Errorf("%s in %s gave %q, want %q", call, namespace, got, want)
		}
	}
}

// Every call is asked twice: of the caches, and after every kind of write while
// the watches are held back, when only the server has the answer.
func TestEveryScopeHoldsForEveryCall(t *testing.T) {
	t.Parallel()
	type scope = informerfactory.Scope
	isRed, half := labels.SelectorFromSet(red), informerfactory.Shard{Index: 1, Count: 2}
	byNamespace := informerfactory.Shard{Index: 1, Count: 2, ByNamespace: true}
	var namespaces [2]string // outside that shard, and inside
	for n := 0; namespaces[0] == "" || namespaces[1] == ""; n++ {
		if name := fmt.Sprint("team", n); byNamespace.Contains(&metav1.ObjectMeta{Namespace: name}) {
			namespaces[1] = name
		} else {
			namespaces[0] = name
		}
	}
	for name, s := range map[string]scope{
		"all":                   {},
		"Namespaces":            {Namespaces: namespaces[1:]},
		"Labels":                {Labels: isRed},
		"Fields":                {Fields: fields.OneTermNotEqualSelector(metav1.ObjectNameField, "w0")},
		"Full":                  {Full: isRed},
		"Shard":                 {Shard: half},
		"Shard, Full":           {Shard: half, Full: isRed},
		"ByNamespace, Full":     {Shard: byNamespace, Full: isRed},
		"Shard, Labels, in one": {Shard: half, Labels: isRed, Namespaces: namespaces[1:]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
				crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{
					Scale: &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.size", StatusReplicasPath: ".status.size"},
				}
			})
			var objects []whole
			for n := range 2 * len(writes) {
				objects = append(objects, kind.PutYAML(t, fmt.Sprintf("{metadata: {namespace: %s, name: w%d, labels: {team: %s}}, spec: {size: 1}, status: {address: {url: 'http://a'}}}",
					namespaces[n%2], n, []string{"red", "red", "blue"}[n%3])))
			}
			proxy, options := faultproxy.New(t, server.Config(), faultproxy.Options{}), scoped(kind, s)
			options.ShareEqualParts, options.AllowedKinds = true, []schema.GroupKind{kind.GVK().GroupKind()}
			resolver := newResolver(t, proxy.Config(), options).With(refs.FieldManager("me"), refs.Force())
			watches, err := refs.WatchSecondaries(t.Context(), resolver, refs.Secondaries[addressable]{
				Resources: []schema.GroupVersionResource{kind.GVR()}, OwnerAnnotation: "owner", Enqueue: func(types.NamespacedName) {},
			})
			must(t, err)
			c := crossing{T: t, kind: kind, referrer: newReferrer(resolver), lister: watches.Lister(kind.GVR())}

			isWatched := func(namespace string) bool {
				return namespace == namespaces[1] || s.Namespaces == nil && !s.Shard.ByNamespace
			}
			wantAll := func() {
				shown := map[string][]whole{}
				for _, obj := range objects {
					isSelected := (s.Labels == nil || obj.GetLabels()["team"] == "red") && (s.Fields == nil || obj.GetName() != "w0")
					switch {
					case isWatched(obj.GetNamespace()) && isSelected && s.Shard.Contains(obj):
						c.wantObject(obj, obj.GetResourceVersion())
						shown[obj.GetNamespace()] = append(shown[obj.GetNamespace()], obj)
					case !isWatched(obj.GetNamespace()), s.Shard == half:
						c.wantObject(obj, "OutOfScope")
					default:
						c.wantObject(obj, "NotFound")
					}
				}
				for _, namespace := range namespaces {
					if isWatched(namespace) {
						c.wantNamespace(namespace, answers(shown[namespace], nil))
					} else {
						c.wantNamespace(namespace, "OutOfScope")
					}
				}
			}
			for _, c.options = range [][]refs.ReadOption{{refs.AllowCrossNamespace()}, {refs.AllowCrossNamespace(), refs.OnlyOnChange()}} {
				wantAll()
			}
			proxy.SilenceStreams()
			for n, obj := range objects {
				must(t, writes[n%len(writes)](t.Context(), resolver.With(refs.DryRun()), obj))
				must(t, writes[n%len(writes)](t.Context(), resolver, obj))
				if objects[n] = kind.Get(t, obj.GetNamespace(), obj.GetName()); objects[n].GetGeneration() != 2 {
					t.Fatalf("write %d left %v", n, objects[n])
				}
			}
			wantAll()
		})
	}
}
