package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	parallelKinds = 16
	pageSize      = 500
	// pageTimeout keeps a kind that hangs from costing much more than one that fails.
	pageTimeout = 10 * time.Second
)

var secrets = schema.GroupKind{Kind: "Secret"}

// OnCluster returns a Walker that reads the kinds of survey with client. The
// survey's Finder should have been given the Duck, so that it knows which kinds
// have a status.
func OnCluster(client *watchproxy.Client, survey *kinds.Survey, options Options) *Walker {
	return &Walker{options.duck(), &cluster{Options: options, client: client, survey: survey, read: map[string]*index{}}}
}

type cluster struct {
	Options
	client *watchproxy.Client
	survey *kinds.Survey
	read   map[string]*index // by namespace
}

func (*cluster) absence() string { return "it does not exist" }

// open returns the means to read a kind, if that is allowed.
func (c *cluster) open(ctx context.Context, kind kinds.Kind, namespace string) (*watchproxy.Source, error) {
	if !kind.Namespaced {
		namespace = metav1.NamespaceAll
	}
	if c.MayList != nil {
		if err := c.MayList(ctx, kind.Resource.GroupResource(), namespace); err != nil {
			return nil, err
		}
	}
	return &watchproxy.Source{Client: c.client, Resource: kind.Resource, Namespace: namespace, Shape: duck.ForKind(c.duck(), kind.HasStatus), FailFast: true}, nil
}

func (c *cluster) get(ctx context.Context, ref Ref) (duck.Object, error) {
	kind, err := c.survey.Find(duck.KindRef{Group: ref.Group, Kind: ref.Kind})
	if err != nil {
		return nil, err
	}
	if kind.Namespaced && ref.Namespace == "" {
		return nil, fmt.Errorf("%s need a namespace", kind)
	}
	source, err := c.open(ctx, kind, ref.Namespace)
	if err != nil {
		return nil, err
	}
	// The rest of the walk needs the right to list, so that is tried first.
	named, err := list(ctx, source, fields.OneTermEqualSelector(metav1.ObjectNameField, ref.Name), func(obj duck.Object) bool { return obj.GetName() == ref.Name })
	switch {
	case apierrors.IsForbidden(err), apierrors.IsMethodNotSupported(err):
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return source.Get(ctx, ref.Name)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("list %s: %s", kind, err.Error()) // as text: that says nothing of the object
	case err != nil:
		return nil, err
	case len(named) == 0:
		return nil, apierrors.NewNotFound(kind.Resource.GroupResource(), ref.Name)
	}
	return named[0], nil
}

func (c *cluster) around(ctx context.Context, namespace string) *index {
	if x := c.read[namespace]; x != nil {
		return x
	}
	// What cannot be watched, such as metrics, is made up on request and has no owner.
	all := slices.DeleteFunc(c.survey.Listable(), func(k kinds.Kind) bool {
		isOtherEvent := isEvent(k.GroupKind()) && k.Resource.Group != corev1.GroupName
		return !k.Watchable || k.GroupKind() == secrets || isOtherEvent || (namespace != "" && !k.Namespaced)
	})
	slices.SortFunc(all, kinds.Compare)
	objects, errs := make([][]duck.Object, len(all)), make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(parallelKinds)
	for i, kind := range all {
		group.Go(func() error {
			objects[i], errs[i] = c.readKind(ctx, kind, namespace)
			return nil
		})
	}
	_ = group.Wait() // failures are in errs

	x := newIndex()
	byCause := map[string]int{}
	for i, kind := range all {
		switch {
		case errs[i] != nil:
			at, known := byCause[string(cause.Of(errs[i]))]
			if !known {
				at = len(x.unreadable)
				byCause[string(cause.Of(errs[i]))], x.unreadable = at, append(x.unreadable, Unreadable{Cause: errs[i].Error()})
			}
			x.unreadable[at].Resources = append(x.unreadable[at].Resources, kind.String())
		case isEvent(kind.GroupKind()):
			x.addWarnings(objects[i], time.Now())
		default:
			for _, obj := range objects[i] {
				x.add(obj)
			}
		}
	}
	for _, gap := range c.survey.KindsOf(ctx, c.duck()).Gaps {
		x.unreadable = append(x.unreadable, Unreadable{Cause: gap.Error()})
	}
	if ctx.Err() == nil {
		c.read[namespace] = x
	}
	return x
}

// readKind returns the objects that have an owner or, of Events, the Warnings.
func (c *cluster) readKind(ctx context.Context, kind kinds.Kind, namespace string) ([]duck.Object, error) {
	source, err := c.open(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	if isEvent(kind.GroupKind()) {
		source.Shape = warningShape
		return list(ctx, source, fields.OneTermEqualSelector("type", corev1.EventTypeWarning), func(duck.Object) bool { return true })
	}
	return list(ctx, source, fields.Everything(), func(obj duck.Object) bool { return len(obj.GetOwnerReferences()) > 0 })
}

func list(ctx context.Context, source *watchproxy.Source, selector fields.Selector, keep func(duck.Object) bool) (kept []duck.Object, _ error) {
	for opts := (metav1.ListOptions{FieldSelector: selector.String(), Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeoutCause(ctx, pageTimeout, fmt.Errorf("no answer in %s", pageTimeout))
		page, err := source.List(pageCtx, opts)
		ended := context.Cause(pageCtx)
		if cancel(); err != nil {
			return nil, cmp.Or(ended, err)
		}
		kept = append(kept, slices.DeleteFunc(page.Items, func(obj duck.Object) bool { return !keep(obj) })...)
		if opts.Continue = page.Continue; opts.Continue == "" {
			return kept, nil
		}
	}
}
