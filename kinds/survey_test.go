package kinds

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
)

// readingOf serves one resource in each of the group versions, in order of
// preference. Each is an apiVersion, a Kind and short names. A Kind of "!" fails.
func readingOf(resources ...string) reading {
	var r reading
	failed := map[schema.GroupVersion]error{}
	for _, text := range resources {
		words := strings.Fields(text)
		gv, _ := schema.ParseGroupVersion(words[0])
		version := metav1.GroupVersionForDiscovery{GroupVersion: words[0], Version: gv.Version}
		if len(r.groups) == 0 || r.groups[len(r.groups)-1].Name != gv.Group {
			r.groups = append(r.groups, &metav1.APIGroup{Name: gv.Group, PreferredVersion: version})
		}
		group := r.groups[len(r.groups)-1]
		group.Versions = append(group.Versions, version)
		if words[1] == "!" {
			failed[gv] = errors.New("it is down")
			r.err = &discovery.ErrGroupDiscoveryFailed{Groups: failed}
			continue
		}
		plural := strings.ToLower(words[1]) + "s"
		r.lists = append(r.lists, &metav1.APIResourceList{GroupVersion: words[0], APIResources: []metav1.APIResource{
			{Name: plural + "/status", Kind: words[1]},
			{Name: plural + "/scale", Kind: "Scale"},
			{Name: plural, Kind: words[1], ShortNames: words[2:], Verbs: []string{"list"}, Categories: []string{"all", "channel"}},
		}})
	}
	return r
}

func surveyOf(resources ...string) *Survey {
	return newSurvey(readingOf(append(resources, "broken.example/v1 !")...), &Survey{})
}

func TestResolveTakesWhatKubectlTakes(t *testing.T) {
	s := surveyOf("v1 Service svc", "apps/v1 Deployment deploy", "serving.example/v2 Service ksvc", "serving.example/v1 Service ksvc", "m.example/v1 Channel")
	for arg, want := range map[string]string{
		"services":                    "v1",
		"Service":                     "v1",
		"svc":                         "v1",
		"services.v1":                 "v1",
		"deploy.apps":                 "apps/v1",
		"ksvc":                        "serving.example/v2",
		"service.serving":             "serving.example/v2",
		"services.v1.serving.example": "serving.example/v1",
		"all":                         "v1 apps/v1 serving.example/v2 m.example/v1",
		"channel":                     "v1 apps/v1 serving.example/v2 m.example/v1",
		"channel/orders":              "m.example/v1",
		"channels":                    "m.example/v1",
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

func TestFindReportsAnAbsenceOnlyWhereDiscoveryAnswered(t *testing.T) {
	whole := newSurvey(readingOf("g/v2 Gateway", "g/v1 Gateway", "g/v0 Route"), &Survey{})
	partial := newSurvey(readingOf("g/v2 !", "g/v1 Gateway", "g/v0 !"), whole)
	down := newSurvey(reading{err: apierrors.NewNotFound(schema.GroupResource{}, "apis")}, whole)
	shrunk := newSurvey(readingOf("g/v2 Gateway"), whole)

	for name, tc := range map[string]struct {
		from *Survey
		ask  duck.KindRef
		want string // the resource, or whether it is absent and the end of the error
	}{
		"the version asked for":          {whole, duck.KindRef{Group: "g", Version: "v1", Kind: "Gateway"}, "v1/gateways"},
		"the preferred version":          {whole, duck.KindRef{Group: "g", Kind: "Gateway"}, "v2/gateways"},
		"the only version with the kind": {whole, duck.KindRef{Group: "g", Kind: "Route"}, "v0/routes"},
		"by resource":                    {whole, duck.KindRef{Group: "g", Resource: "routes"}, "v0/routes"},
		"not a subresource's kind":       {whole, duck.KindRef{Group: "g", Kind: "Scale"}, "absent: install its CRD"},
		"a wrong version":                {whole, duck.KindRef{Group: "g", Version: "v9", Kind: "Route"}, "elsewhere: has it in g/v0"},
		"known before its group failed":  {partial, duck.KindRef{Group: "g", Kind: "Route"}, "v0/routes"},
		"preferred before that":          {partial, duck.KindRef{Group: "g", Kind: "Gateway"}, "v2/gateways"},
		"unknown in a failed group":      {partial, duck.KindRef{Group: "g", Kind: "Cat"}, "unsure: it is down"},
		"perhaps in a failed version":    {partial, duck.KindRef{Group: "g", Version: "v1", Kind: "Cat"}, "elsewhere: it is down"},
		"unknown in another group":       {partial, duck.KindRef{Group: "h", Kind: "Cat"}, "absent: install its CRD"},
		"known before all failed":        {down, duck.KindRef{Group: "g", Kind: "Route"}, "v0/routes"},
		"unknown behind a gateway's 404": {down, duck.KindRef{Group: "h", Kind: "Cat"}, "unsure: not found"},
		"removed":                        {shrunk, duck.KindRef{Group: "g", Kind: "Route"}, "absent: install its CRD"},
	} {
		kind, err := tc.from.Find(tc.ask)
		if verdict, end, fails := strings.Cut(tc.want, ": "); fails {
			isAbsent := verdict == "absent"
			if errors.Is(err, ErrNotServed) != (verdict != "unsure") || apierrors.IsNotFound(err) != isAbsent || !strings.HasSuffix(fmt.Sprint(err), end) {
				t.Errorf("%s: got %v, want %s", name, err, tc.want)
			}
		} else if got := kind.Resource.Version + "/" + kind.Resource.Resource; got != tc.want || err != nil || !kind.StatusSubresource {
			t.Errorf("%s: got %#v, %v; want %s with a status", name, kind, err, tc.want)
		}
	}
}

func TestAManifestsKindIsFoundInAnyVersionAndCase(t *testing.T) {
	s := surveyOf("g/v2 Gateway", "g/v1 Gateway")
	for _, tc := range []struct{ version, kind, want string }{{"v1", "Gateway", "v1"}, {"v0", "Gateway", "v2"}, {"v1", "gateway", "v2"}, {"v1", "Cat", ""}} {
		kind, err := s.KindOf(schema.GroupVersionKind{Group: "g", Version: tc.version, Kind: tc.kind})
		if kind.Resource.Version != tc.want || apierrors.IsNotFound(err) != (tc.want == "") {
			t.Errorf("%+v: got %#v, %v", tc, kind, err)
		}
	}
}

func TestAFailedSurveyKeepsTheTypeOfItsCause(t *testing.T) {
	s := newSurvey(reading{err: apierrors.NewUnauthorized("expired")}, &Survey{})
	if gaps := s.kindsOf(apis.ScalableDuck).Gaps; len(gaps) != 1 || !apierrors.IsUnauthorized(gaps[0]) {
		t.Errorf("got the gaps %v", gaps)
	}
}

func TestABrokenGroupIsAGapOnlyWhereItMayHoldTheDuck(t *testing.T) {
	s := surveyOf("apps/v1 Deployment")
	listed, err := apis.Load(strings.NewReader(`{kind: ClusterDuckType, spec: {names: {singular: a}, versions: [{name: v1, refs: [{group: apps, kind: Deployment}]}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for want, found := range map[string]Found{
		"[deployments.apps] [cannot look for kinds in broken.example: it is down]": s.kindsOf(apis.ScalableDuck),
		"[deployments.apps] []": s.kindsOf(listed[0]),
	} {
		if got := fmt.Sprint(found.Kinds, found.Gaps); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
