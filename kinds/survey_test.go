package kinds

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/duckwatch/duckwatch/apis"
)

// surveyOf serves one resource in each of the group versions, in order of preference.
func surveyOf(resources ...string) *Survey {
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	for _, text := range resources {
		words := strings.Fields(text) // apiVersion, Kind, short names
		gv, _ := schema.ParseGroupVersion(words[0])
		version := metav1.GroupVersionForDiscovery{GroupVersion: words[0], Version: gv.Version}
		if len(groups) == 0 || groups[len(groups)-1].Name != gv.Group {
			groups = append(groups, &metav1.APIGroup{Name: gv.Group, PreferredVersion: version})
		}
		groups[len(groups)-1].Versions = append(groups[len(groups)-1].Versions, version)
		plural := strings.ToLower(words[1]) + "s"
		lists = append(lists, &metav1.APIResourceList{GroupVersion: words[0], APIResources: []metav1.APIResource{
			{Name: plural + "/status", Kind: words[1]},
			{Name: plural, Kind: words[1], ShortNames: words[2:], Verbs: []string{"list"}, Categories: []string{"all"}},
		}})
	}
	return &Survey{served: servedKinds(groups, lists), failed: map[string]error{"broken.example": errors.New("it is down")}}
}

func TestResolveTakesWhatKubectlTakes(t *testing.T) {
	s := surveyOf("v1 Service svc", "apps/v1 Deployment deploy", "serving.example/v2 Service ksvc", "serving.example/v1 Service ksvc")
	for arg, want := range map[string]string{
		"services":                    "v1",
		"Service":                     "v1",
		"svc":                         "v1",
		"services.v1":                 "v1",
		"deploy.apps":                 "apps/v1",
		"ksvc":                        "serving.example/v2",
		"service.serving":             "serving.example/v2",
		"services.v1.serving.example": "serving.example/v1",
		"all":                         "v1 apps/v1 serving.example/v2",
		"services.v9.serving.example": `the server doesn't have a resource type "services.v9.serving.example"`,
		".apps":                       `the server doesn't have a resource type ".apps"`,
		"geese.broken.example":        `found no resource type "geese.broken.example", but cannot look for kinds in broken.example: it is down`,
	} {
		found, err := s.Resolve(arg)
		var got []string
		for _, kind := range found {
			got = append(got, kind.Resource.GroupVersion().String())
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("Resolve(%q) = %q, want %q", arg, got, want)
		}
	}
}

func TestABrokenGroupIsAGapOnlyWhereItMayHoldTheDuck(t *testing.T) {
	s := surveyOf("apps/v1 Deployment")
	listed, err := apis.Load(strings.NewReader(`{kind: ClusterDuckType, spec: {names: {singular: a}, versions: [{name: v1, refs: [{group: apps, kind: Deployment}]}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for want, found := range map[string]Found{
		"[deployments.apps] [cannot look for kinds in broken.example: it is down]": s.KindsOf(apis.ScalableDuck),
		"[deployments.apps] []": s.KindsOf(listed[0]),
	} {
		if got := fmt.Sprint(found.Kinds, found.Gaps); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
