package why

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
	"github.com/duckwatch/duckwatch/watchproxy"
)

const (
	// pageTimeout keeps a kind that hangs from costing much more than one that fails.
	pageTimeout = 10 * time.Second
	// After widenAfter names in one namespace, a kind is listed there. After as many
	// namespaces it is listed everywhere, if that takes no more than widePage objects.
	widenAfter = 4
	widePage   = 500
)

// OnCluster returns a Walker that reads the kinds of survey with client. It makes up to
// 16 requests at once, so a client with client-go's default rate limit is slow.
func OnCluster(client *watchproxy.Client, survey *kinds.Survey, options Options) *Walker {
	return &Walker{source: &cluster{Options: options, client: client, survey: survey, asked: map[place]int{}}}
}

type cluster struct {
	Options
	client *watchproxy.Client
	survey *kinds.Survey

	catalogs memo[struct{}, *catalog]
	// shelves has each read that was made, and attempts those of a whole kind in one page.
	shelves, attempts memo[place, *shelf]

	mu sync.Mutex
	// asked counts the reads below each place.
	asked map[place]int
}

func (*cluster) owners() *index { return nil }

func (*cluster) now() time.Time { return time.Now() }

func (c *cluster) catalog(ctx context.Context) (*catalog, error) {
	return c.catalogs.get(ctx, struct{}{}, func() (*catalog, error) {
		survey, err := c.survey.For(ctx, c.duck())
		if err != nil {
			return nil, err
		}
		return newCatalog(survey.Listable(), survey.KindsOf(ctx, c.duck()).Gaps, func(kind schema.GroupKind) error {
			if _, err := survey.Find(duck.KindRef{Group: kind.Group, Kind: kind.Kind}); err != nil {
				return err
			}
			return excuse{fmt.Errorf("%s cannot be listed", kind)}
		}), nil
	})
}

// isBusy counts a read below a place, and reports whether there have been many.
func (c *cluster) isBusy(at place) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked[at]++
	return c.asked[at] > widenAfter
}

// stocked returns a shelf that has been read already and covers a namespace, or nil.
func (c *cluster) stocked(kind kinds.Kind, namespace string) *shelf {
	everywhere := place{kind: kind.GroupKind()}
	for _, s := range []*shelf{c.shelves.peek(placeOf(kind, namespace, "")), c.shelves.peek(everywhere), c.attempts.peek(everywhere)} {
		if s != nil {
			return s
		}
	}
	return nil
}

func (c *cluster) shelf(ctx context.Context, kind kinds.Kind, namespace string) (*shelf, error) {
	source, err := c.open(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	if s := c.stocked(kind, namespace); s != nil {
		return s, nil
	}
	return c.shelves.get(ctx, placeOf(kind, namespace, ""), func() (*shelf, error) {
		if everywhere := (place{kind: kind.GroupKind()}); namespace != "" && kind.GroupKind() != secrets && c.isBusy(everywhere) {
			if s, err := c.attempts.get(ctx, everywhere, func() (*shelf, error) { return c.readOnePage(ctx, kind) }); err == nil {
				return s, nil
			}
		}
		s, err := c.read(ctx, kind, source, selectorOf(kind))
		if cause.Of(err) == cause.WarmingUp && selectorOf(kind) != "" {
			return c.read(ctx, kind, source, "")
		}
		return s, err
	})
}

func selectorOf(kind kinds.Kind) string {
	if kind.GroupKind() == events {
		return "type=" + corev1.EventTypeWarning
	}
	return ""
}

func (c *cluster) get(ctx context.Context, kind kinds.Kind, namespace, name string) (*object, error) {
	if kind.Namespaced && namespace == "" {
		return nil, errNoNamespace
	}
	source, err := c.open(ctx, kind, namespace)
	if err != nil {
		return nil, err
	}
	s := c.stocked(kind, namespace)
	if s == nil {
		s, err = c.shelves.get(ctx, placeOf(kind, namespace, name), func() (*shelf, error) {
			if c.isBusy(place{kind.GroupKind(), namespace, "*"}) {
				if s, err := c.shelf(ctx, kind, namespace); err == nil {
					return s, nil
				}
			}
			return c.readOne(ctx, kind, source, name)
		})
	}
	if err != nil {
		return nil, err
	}
	return s.named[Ref{Namespace: namespace, Name: name}], nil
}

// open returns the means to read a kind, if that is allowed.
func (c *cluster) open(ctx context.Context, kind kinds.Kind, namespace string) (*watchproxy.Source, error) {
	var shape duck.Shape = c.duck()
	if kind.GroupKind() == events {
		shape = warningShape
	} else if isReadWhole(kind.GroupKind()) {
		shape = wholeShape
	}
	source := kind.Source(c.client, shape, namespace)
	source.FailFast = true
	if c.MayList != nil {
		if err := c.MayList(ctx, kind.Resource.GroupResource(), source.Namespace); err != nil {
			return nil, excuse{err}
		}
	}
	return source, nil
}

var wholeShape = duck.ShapeOf(&unstructured.Unstructured{})

// A digested stands for an object in a list, which then need not hold the whole of it.
type digested struct {
	duck.Object
	kept *object
}

func (c *cluster) digest(kind kinds.Kind, read duck.Object) *object {
	return digest(duck.ForKind(c.duck(), kind.HasStatus), read)
}

func (c *cluster) read(ctx context.Context, kind kinds.Kind, source *watchproxy.Source, selector string) (*shelf, error) {
	pager := watchproxy.Pager{Timeout: pageTimeout}
	list, err := pager.List(ctx, source, metav1.ListOptions{FieldSelector: selector}, func(read duck.Object) duck.Object {
		return digested{kept: c.digest(kind, read)}
	})
	if apierrors.IsNotFound(err) {
		err = cause.Unconfirmed.Errorf("list %s: %s", kind, err.Error()) // as text: that says nothing of any object
	}
	if err != nil {
		return nil, err
	}
	objects := make([]*object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = item.(digested).kept
	}
	return newShelf(objects), nil
}

// readOne lists by name first, since the rest of a walk needs the right to list.
func (c *cluster) readOne(ctx context.Context, kind kinds.Kind, source *watchproxy.Source, name string) (*shelf, error) {
	s, err := c.read(ctx, kind, source, fields.OneTermEqualSelector(metav1.ObjectNameField, name).String())
	switch cause.Of(err) {
	case cause.WarmingUp, cause.Throttled: // a cold watch cache passes on to etcd a get, and a list without a selector
		if s, err = c.shelf(ctx, kind, source.Namespace); err == nil {
			return s, nil
		}
	case cause.Forbidden, cause.Rejected:
	default:
		return s, err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	switch read, err := source.Get(ctx, name); {
	case err == nil:
		return newShelf([]*object{c.digest(kind, read)}), nil
	case !apierrors.IsNotFound(err):
		return nil, err
	case !cause.IsAbsence(err):
		return nil, cause.Unconfirmed.Errorf("get %s: %s", kind, err.Error())
	}
	return newShelf(nil), nil
}

var errManyPages = errors.New("there is more than one page")

func (c *cluster) readOnePage(ctx context.Context, kind kinds.Kind) (*shelf, error) {
	source, err := c.open(ctx, kind, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var objects []*object
	page, err := source.ListEach(ctx, metav1.ListOptions{Limit: widePage, FieldSelector: selectorOf(kind)}, func(read duck.Object) {
		objects = append(objects, c.digest(kind, read))
	})
	if err == nil && page.Continue != "" {
		err = errManyPages
	}
	if err != nil {
		return nil, err
	}
	return newShelf(objects), nil
}
