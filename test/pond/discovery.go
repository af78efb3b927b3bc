package pond

import (
	"maps"
	"net/http"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

// installDiscovery adds /api and /apis, which in a cluster are served by other
// parts of kube-apiserver.
func installDiscovery(server *apiserver.CustomResourceDefinitions) {
	generic := server.GenericAPIServer
	crds := server.Informers.Apiextensions().V1().CustomResourceDefinitions().Lister()
	apis := aggregated.WrapAggregatedDiscoveryToHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all, err := crds.List(labels.Everything())
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		responsewriters.WriteRawJSON(http.StatusOK, groupList(all), w)
	}), generic.AggregatedDiscoveryGroupManager, nil)
	generic.Handler.GoRestfulContainer.Add(apis.GenerateWebService("/apis", metav1.APIGroupList{}))
	installCoreGroup(generic)
}

// installCoreGroup adds /api. client-go takes an empty group for a failure, so
// it holds namespaces.
func installCoreGroup(generic *genericapiserver.GenericAPIServer) {
	namespaces := metav1.APIResource{Name: "namespaces", SingularName: "namespace", Kind: "Namespace", ShortNames: []string{"ns"}, Verbs: []string{"get"}}
	generic.AggregatedLegacyDiscoveryGroupManager.AddGroupVersion("", apidiscoveryv2.APIVersionDiscovery{
		Version:   "v1",
		Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
		Resources: []apidiscoveryv2.APIResourceDiscovery{{
			Resource:         namespaces.Name,
			SingularResource: namespaces.SingularName,
			ResponseKind:     &metav1.GroupVersionKind{Version: "v1", Kind: namespaces.Kind},
			Scope:            apidiscoveryv2.ScopeCluster,
			ShortNames:       namespaces.ShortNames,
			Verbs:            namespaces.Verbs,
		}},
	})
	addresses := discovery.DefaultAddresses{DefaultAddress: generic.ExternalAddress}
	legacy := discovery.NewLegacyRootAPIHandler(addresses, apiserver.Codecs, "/api")
	api := aggregated.WrapAggregatedDiscoveryToHandler(legacy, generic.AggregatedLegacyDiscoveryGroupManager, nil)
	mux := generic.Handler.NonGoRestfulMux
	mux.Handle("/api", api)
	mux.Handle("/api/", api)
	mux.Handle("/api/v1", discovery.NewAPIVersionHandler(apiserver.Codecs, corev1.SchemeGroupVersion,
		discovery.APIResourceListerFunc(func() []metav1.APIResource { return []metav1.APIResource{namespaces} })))
	mux.HandlePrefix("/api/v1/", http.HandlerFunc(serveNamespace))
}

// groupList is the legacy form of /apis.
func groupList(crds []*apiextensionsv1.CustomResourceDefinition) *metav1.APIGroupList {
	versions := map[string][]string{apiextensionsv1.GroupName: {"v1"}}
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				versions[crd.Spec.Group] = append(versions[crd.Spec.Group], v.Name)
			}
		}
	}
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		slices.SortFunc(versions[name], func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		group := metav1.APIGroup{Name: name}
		for _, v := range slices.Compact(versions[name]) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
		}
		group.PreferredVersion = group.Versions[0]
		list.Groups = append(list.Groups, group)
	}
	return list
}

// serveNamespace says that every namespace exists. kubectl asks when an object
// is missing, and would otherwise blame the namespace.
func serveNamespace(w http.ResponseWriter, r *http.Request) {
	info, ok := request.RequestInfoFrom(r.Context())
	switch {
	case !ok || info.Resource != "namespaces" || info.Subresource != "":
		http.NotFound(w, r)
	case info.Verb != "get":
		err := apierrors.NewMethodNotSupported(corev1.Resource("namespaces"), info.Verb)
		err.ErrStatus.Message += ": in a pond every namespace exists already"
		responsewriters.ErrorNegotiated(err, apiserver.Codecs, corev1.SchemeGroupVersion, w, r)
	default:
		responsewriters.WriteRawJSON(http.StatusOK, &corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: info.Name},
			Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
		}, w)
	}
}
