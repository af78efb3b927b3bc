package serving

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// InstallCRD creates crd and waits until each of its served versions can be
// listed and is in discovery.
func InstallCRD(ctx context.Context, config *rest.Config, crd *apiextensionsv1.CustomResourceDefinition) error {
	if err := installCRD(ctx, config, crd); err != nil {
		return fmt.Errorf("install CRD %s: %w", crd.Name, err)
	}
	return nil
}

func installCRD(ctx context.Context, config *rest.Config, crd *apiextensionsv1.CustomResourceDefinition) error {
	client, err := crdclient.NewForConfig(config)
	if err != nil {
		return err
	}
	crds := client.CustomResourceDefinitions()
	// Encoding sets the kind on the object for a moment, and callers may share theirs.
	if _, err := crds.Create(ctx, crd.DeepCopy(), metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := waitEstablished(ctx, crds, crd.Name); err != nil {
		return err
	}
	for _, v := range crd.Spec.Versions {
		gvr := schema.GroupVersionResource{Group: crd.Spec.Group, Version: v.Name, Resource: crd.Spec.Names.Plural}
		if err := WaitServed(ctx, config, gvr, v.Served); err != nil {
			return err
		}
	}
	return nil
}

func waitEstablished(ctx context.Context, crds crdclient.CustomResourceDefinitionInterface, name string) error {
	var refused error
	err := Poll(ctx, func() error {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if names := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
			refused = fmt.Errorf("names not accepted: %s", names.Message)
			return nil
		}
		established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
		if established == nil || established.Status != apiextensionsv1.ConditionTrue {
			return errors.New("not established")
		}
		// Shortly after this time the server holds each create for two seconds,
		// to let its peers catch up. A test server has no peers.
		established.LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		_, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
		return err
	})
	return errors.Join(err, refused)
}

// WaitServed waits until gvr can be listed and is in discovery or, if served
// is false, until it answers 404 and has left discovery.
func WaitServed(ctx context.Context, config *rest.Config, gvr schema.GroupVersionResource, served bool) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return Poll(ctx, func() error {
		// Like a watch, a list with a selector answers 429 until the watch cache is warm.
		err := client.RESTClient().Get().AbsPath("/apis", gvr.Group, gvr.Version, gvr.Resource).
			Param("resourceVersion", "0").Param("fieldSelector", "metadata.name=-").MaxRetries(0).Do(ctx).Error()
		switch {
		case err == nil && !served:
			return fmt.Errorf("%s is still served", gvr.GroupResource())
		case err != nil && (served || !apierrors.IsNotFound(err)):
			return fmt.Errorf("list %s: %w", gvr.GroupResource(), err)
		}
		return checkDiscovery(client, gvr, served)
	})
}

// checkDiscovery checks both forms of discovery, which a server updates separately.
func checkDiscovery(client *discovery.DiscoveryClient, gvr schema.GroupVersionResource, want bool) error {
	_, aggregated, _, err := client.GroupsAndMaybeResources()
	if err != nil {
		return err
	}
	legacy, err := client.ServerResourcesForGroupVersion(gvr.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, list := range []*metav1.APIResourceList{aggregated[gvr.GroupVersion()], legacy} {
		got := list != nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == gvr.Resource })
		if got != want {
			return fmt.Errorf("%s in discovery: %t, want %t", gvr.GroupResource(), got, want)
		}
	}
	return nil
}
