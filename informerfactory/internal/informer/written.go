package informer

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/internal/revision"
)

// WaitFor returns once the store has a written version of an object or a later one, or rightly
// lacks the object.
func (i *Informer) WaitFor(ctx context.Context, written metav1.Object) error {
	name, version := cache.MetaObjectToName(written), written.GetResourceVersion()
	if _, err := resourceversion.CompareResourceVersion(version, version); err != nil {
		return fmt.Errorf("wait for %q in %s: %w", name, &i.Spec, err)
	}
	isOutside := !i.Labels.Matches(labels.Set(written.GetLabels())) || i.selects(name.Namespace, name.Name) != nil || i.part.excludes(written)
	if i.shows(written, isOutside) {
		return nil
	}
	if !isOutside && i.selectsOnContent() && ctx.Err() == nil {
		isOutside = i.isUnlisted(ctx, name)
	}
	for {
		changed := i.Store.Changed()
		switch {
		case i.shows(written, isOutside):
			return nil
		case i.Err() != nil:
			return i.Err()
		case ctx.Err() != nil:
			err := fmt.Errorf("%s: %w: waiting for version %s of %q: %w", &i.Spec, ErrNotSynced, version, name, context.Cause(ctx))
			if failure := failureIn(i.Sync()); failure != nil {
				err = fmt.Errorf("%w; last failure: %w", err, cause.Opaque(failure))
			}
			return err
		}
		select {
		case <-changed:
		case <-i.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func (i *Informer) shows(written metav1.Object, isOutside bool) bool {
	reached := i.Store.Version() // first, so that the object is at least as new
	cached, _ := i.Store.Get(cache.MetaObjectToName(written).String())
	switch {
	case cached == nil:
		return isOutside || revision.HasReached(reached, written.GetResourceVersion())
	// Removing the last finalizer deletes the object, and is answered with the old version.
	case cached.GetResourceVersion() == written.GetResourceVersion() && written.GetDeletionTimestamp() != nil:
		return len(cached.GetFinalizers()) <= len(written.GetFinalizers())
	}
	return revision.HasReached(cached.GetResourceVersion(), written.GetResourceVersion())
}

// selectsOnContent reports whether only the server can apply the field selector.
func (i *Informer) selectsOnContent() bool {
	return slices.ContainsFunc(i.Fields.Requirements(), func(r fields.Requirement) bool {
		return r.Operator == "!=" || (r.Field != metav1.ObjectNameField && r.Field != "metadata.namespace")
	})
}

// isUnlisted reports whether the server says that the selectors leave an object out.
func (i *Informer) isUnlisted(ctx context.Context, name cache.ObjectName) bool {
	source, opts := i.Source, i.selectors()
	source.Namespace = name.Namespace
	opts.FieldSelector += "," + fields.OneTermEqualSelector(metav1.ObjectNameField, name.Name).String()
	list, err := source.List(ctx, opts)
	return err == nil && len(list.Items) == 0
}
