package refs

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// scripted serves the group g, which prefers v2, with the lists and error given.
type scripted struct {
	discovery.ServerResourcesInterface
	lists []*metav1.APIResourceList
	err   error
}

func (s scripted) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	v1, v2 := metav1.GroupVersionForDiscovery{GroupVersion: "g/v1", Version: "v1"}, metav1.GroupVersionForDiscovery{GroupVersion: "g/v2", Version: "v2"}
	return []*metav1.APIGroup{{Name: "g", PreferredVersion: v2, Versions: []metav1.GroupVersionForDiscovery{v1, v2}}}, s.lists, s.err
}

func TestSnapshotAnswers(t *testing.T) {
	v1 := &metav1.APIResourceList{GroupVersion: "g/v1", APIResources: []metav1.APIResource{
		{Name: "gateways/status", Kind: "Gateway"}, {Name: "gateways", Kind: "Gateway"}, {Name: "mice", Kind: "Mouse"}, {Name: "mice/scale", Kind: "Scale"},
	}}
	v2 := &metav1.APIResourceList{GroupVersion: "g/v2", APIResources: []metav1.APIResource{{Name: "gateways", Kind: "Gateway"}}}
	v1Failed := &discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: "g", Version: "v1"}: errors.New("503")}}

	whole := takeSnapshot(scripted{lists: []*metav1.APIResourceList{v1, v2}}, nil)
	partial := takeSnapshot(scripted{lists: []*metav1.APIResourceList{v2}, err: v1Failed}, whole)
	down := takeSnapshot(scripted{err: errors.New("refused")}, whole)
	shrunk := takeSnapshot(scripted{lists: []*metav1.APIResourceList{v2}}, whole)

	for name, tc := range map[string]struct {
		from *snapshot
		ask  query
		want string // the resource, or the reason and the end of the error
	}{
		"the version asked for":          {whole, query{"g", "v1", "Gateway", ""}, "v1/gateways with status"},
		"the preferred version":          {whole, query{"g", "", "Gateway", ""}, "v2/gateways"},
		"the only version with the kind": {whole, query{"g", "", "Mouse", ""}, "v1/mice"},
		"by resource":                    {whole, query{"g", "", "", "mice"}, "v1/mice"},
		"not a subresource's kind":       {whole, query{"g", "v1", "Scale", ""}, "KindNotServed: install its CRD"},
		"a wrong version":                {whole, query{"g", "v9", "Mouse", ""}, "KindNotServed: has it in g/v1"},
		"known before its group failed":  {partial, query{"g", "v1", "Mouse", ""}, "v1/mice"},
		"unknown in a failed group":      {partial, query{"g", "v1", "Cat", ""}, "Unavailable: 503"},
		"unknown in another group":       {partial, query{"h", "v1", "Cat", ""}, "KindNotServed: install its CRD"},
		"known before all failed":        {down, query{"g", "v1", "Mouse", ""}, "v1/mice"},
		"unknown while all fails":        {down, query{"h", "v1", "Cat", ""}, "Unavailable: refused"},
		"removed":                        {shrunk, query{"g", "", "Mouse", ""}, "KindNotServed: install its CRD"},
	} {
		m, err := tc.from.find(tc.ask)
		if reason, end, fails := strings.Cut(tc.want, ": "); fails {
			if Reason(err) != reason || !strings.HasSuffix(err.Error(), end) {
				t.Errorf("%s: got %v (%s), want %s", name, err, Reason(err), tc.want)
			}
			continue
		}
		got := m.resource.Version + "/" + m.resource.Resource
		if m.hasStatus {
			got += " with status"
		}
		if got != tc.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, tc.want)
		}
	}
}
