package refs

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/duckwatch/duckwatch/informerfactory"
)

// A query names a kind or else a resource. Without a version it asks for the
// most preferred one that has it.
type query struct {
	group, version string
	kind, resource string
}

func (q query) String() string {
	name := q.kind + q.resource
	for _, part := range []string{q.version, q.group} {
		if part != "" {
			name += "." + part
		}
	}
	return name
}

// A mapping is what discovery says of one resource.
type mapping struct {
	resource   schema.GroupVersionResource
	namespaced bool
	hasStatus  bool
}

// A snapshot is one reading of discovery. It does not change.
type snapshot struct {
	start, end time.Time
	mappings   map[query]mapping
	// err is set if nothing could be read, and failed holds the versions that
	// could not. For those, mappings has what was known before.
	err    error
	failed map[schema.GroupVersion]error
}

func takeSnapshot(client discovery.ServerResourcesInterface, previous *snapshot) *snapshot {
	s := &snapshot{start: time.Now(), mappings: map[query]mapping{}}
	if cached, ok := client.(discovery.CachedDiscoveryInterface); ok {
		cached.Invalidate()
	}
	groups, lists, err := client.ServerGroupsAndResources()
	if failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err); partial {
		s.failed = failed
	} else {
		s.err = err
	}
	if previous != nil {
		// Absence from a failed reading does not prove removal.
		for q, m := range previous.mappings {
			if s.err != nil || s.failed[m.resource.GroupVersion()] != nil {
				s.mappings[q] = m
			}
		}
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, v := range slices.Concat([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions) {
			s.add(schema.GroupVersion{Group: group.Name, Version: v.Version}, resources[v.GroupVersion])
		}
	}
	s.end = time.Now()
	return s
}

// add takes versions in order of preference: the first answer to a query stays.
func (s *snapshot) add(gv schema.GroupVersion, resources []metav1.APIResource) {
	names := map[string]bool{}
	for _, r := range resources {
		names[r.Name] = true
	}
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		m := mapping{resource: gv.WithResource(r.Name), namespaced: r.Namespaced, hasStatus: names[r.Name+"/status"]}
		for _, version := range []string{gv.Version, ""} {
			for _, q := range []query{{gv.Group, version, r.Kind, ""}, {gv.Group, version, "", r.Name}} {
				s.mappings[q] = cmp.Or(s.mappings[q], m)
			}
		}
	}
}

func (s *snapshot) find(q query) (mapping, error) {
	if m, ok := s.mappings[q]; ok {
		return m, nil
	}
	cause := s.err
	for gv, err := range s.failed {
		if gv.Group == q.group && (q.version == "" || q.version == gv.Version) {
			cause = err
		}
	}
	if cause != nil {
		// As text, so that a 404 from discovery does not pass for a missing object.
		return mapping{}, fmt.Errorf("find %s: discovery failed: %s", q, cause.Error())
	}
	notFound := &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: s.advice(q),
	}}
	return mapping{}, fmt.Errorf("find %s: %w; %w", q, informerfactory.ErrNotServed, notFound)
}

func (s *snapshot) advice(q query) string {
	q.version = ""
	if m, ok := s.mappings[q]; ok {
		return "the server has it in " + m.resource.GroupVersion().String()
	}
	return "check the spelling, or install its CRD"
}
