package ducktest

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/kinds"
)

// config reaches what a Finder reads: discovery, the CRDs and the published schemas.
func (c *client) config() *rest.Config {
	return inMemory(func(request *http.Request) (answer any, err error) {
		if strings.HasSuffix(request.URL.Path, "/"+kinds.CRDs.Resource) {
			return c.Resource(kinds.CRDs).List(request.Context(), metav1.ListOptions{FieldSelector: request.URL.Query().Get("fieldSelector")})
		}
		return c.document(request.URL.Path)
	})
}

// document returns what a server has at a path of discovery or of OpenAPI.
func (c *client) document(at string) (*object, error) {
	if c.catalog == nil {
		return nil, apierrors.NewInternalError(errors.New("only a Cluster has discovery"))
	}
	c.mu.Lock()
	served := c.catalog.served
	c.mu.Unlock()
	var document any
	switch at {
	case "/api":
		document = &metav1.APIVersions{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIVersions"}, Versions: []string{"v1"}}
	case "/apis":
		document = groupsOf(served)
	case openAPI:
		paths := map[string]any{}
		for _, k := range served {
			paths[k.path()[1:]] = map[string]any{"serverRelativeURL": openAPI + k.path()}
		}
		document = &map[string]any{"paths": paths}
	default:
		group, isSchema := strings.CutPrefix(at, openAPI)
		inVersion := slices.DeleteFunc(slices.Clone(served), func(k *kind) bool { return k.path() != group })
		if len(inVersion) == 0 {
			return nil, errNoSuchPath
		}
		if document = resourcesOf(inVersion); isSchema {
			document = schemasOf(inVersion)
		}
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(document)
	return &object{Object: content}, err
}

const openAPI = "/openapi/v3"

func (k *kind) path() string { return pathOf(k.gvk.Group, k.gvk.Version) }

func pathOf(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

func groupsOf(served []*kind) *metav1.APIGroupList {
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, k := range served {
		version := metav1.GroupVersionForDiscovery{GroupVersion: k.gvk.GroupVersion().String(), Version: k.gvk.Version}
		switch at := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == k.gvk.Group }); {
		case k.gvk.Group == "":
		case at < 0:
			list.Groups = append(list.Groups, metav1.APIGroup{Name: k.gvk.Group, PreferredVersion: version, Versions: []metav1.GroupVersionForDiscovery{version}})
		case !slices.Contains(list.Groups[at].Versions, version):
			list.Groups[at].Versions = append(list.Groups[at].Versions, version)
		}
	}
	return list
}

func resourcesOf(inVersion []*kind) *metav1.APIResourceList {
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: inVersion[0].gvk.GroupVersion().String()}
	for _, k := range inVersion {
		for suffix, isServed := range map[string]bool{"": true, "/status": k.hasStatus, "/scale": k.scale != nil} {
			if isServed {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: k.plural + suffix, Kind: k.gvk.Kind, Namespaced: k.namespaced, Verbs: allVerbs})
			}
		}
	}
	return list
}

// schemasOf allows any field. A Finder reads it only for the kinds that have no CRD.
func schemasOf(inVersion []*kind) *map[string]any {
	schemas := map[string]any{}
	for _, k := range inVersion {
		schemas[k.gvk.Kind] = map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-group-version-kind": extensionFor(k.gvk)}
	}
	return &map[string]any{"components": map[string]any{"schemas": schemas}}
}
