package server

import (
	"bytes"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// A completeness goes with each list and bookmark, so that a part is not taken for the whole.
type completeness struct {
	// Complete is true if there are no Gaps.
	Complete bool        `json:"complete"`
	Gaps     []*feed.Gap `json:"gaps,omitempty"`
	// Restricted is true if the caller lacks access to some of what it asked
	// for, whether or not there are objects there.
	Restricted bool `json:"restricted,omitempty"`
	// ListOnly names the kinds that a stream of rows leaves out, and a list would have.
	ListOnly []string `json:"listOnly,omitempty"`
	// Scope is set if the instance covers only part of the cluster.
	Scope scopeInfo `json:"scope,omitzero"`
}

type scopeInfo struct {
	Namespaces    []string `json:"namespaces,omitempty"`
	LabelSelector string   `json:"labelSelector,omitempty"`
	Shard         string   `json:"shard,omitempty"`
	ShardBy       string   `json:"shardBy,omitempty"`
}

func (v *view) completeness(coverage *feed.Coverage) completeness {
	c := completeness{Restricted: v.restricted, Scope: v.scopeInfo(coverage)}
	for _, g := range coverage.Explained() {
		if g.Of == nil || v.knows(g.Of) {
			c.Gaps = append(c.Gaps, g)
		}
	}
	c.Complete = len(c.Gaps) == 0
	for _, k := range coverage.Kinds {
		if v.listOnly.Has(k.Resource) {
			c.ListOnly = append(c.ListOnly, k.Kind.String())
		}
	}
	return c
}

func shardKey(shard informerfactory.Shard) string {
	switch {
	case shard.Count == 0:
		return ""
	case shard.ByNamespace:
		return "namespace"
	}
	return "uid"
}

func (v *view) scopeInfo(coverage *feed.Coverage) scopeInfo {
	info := scopeInfo{Shard: v.scope.Shard.String(), ShardBy: shardKey(v.scope.Shard)}
	if v.scope.Labels != nil {
		info.LabelSelector = v.scope.Labels.String()
	}
	for _, namespace := range v.scope.Namespaces {
		isProven := !v.restricted && admits(v.namespaces, namespace) // for each kind that was asked for
		if v.grants == nil || slices.ContainsFunc(coverage.Kinds, func(k follow.KindSync) bool {
			return k.Namespaced && ((isProven && v.selects(&k.Kind)) || v.grants.Allows(access.Place{Resource: k.Resource, Namespace: namespace}))
		}) {
			info.Namespaces = append(info.Namespaces, namespace)
		}
	}
	return info
}

var comma = []byte(",")

// members returns c as members of a JSON object, in pieces. Those of the gaps,
// which are nearly all of it, are shared with every other client.
func (c completeness) members() [][]byte {
	gaps := c.Gaps
	c.Gaps = nil
	pieces := [][]byte{membersOf(c)}
	if len(gaps) == 0 {
		return pieces
	}
	pieces = append(slices.Grow(pieces, 2*len(gaps)+1), []byte(`,"gaps":[`))
	for _, g := range gaps {
		pieces = append(pieces, g.JSON, comma)
	}
	pieces[len(pieces)-1] = []byte("]")
	return pieces
}

// membersOf returns a struct as JSON, without its braces.
func membersOf(value any) []byte { return bytes.TrimSuffix(line(value)[1:], []byte("}\n")) }

// unavailable is the answer when nothing that was asked for could be read. c has a gap.
func unavailable(c completeness) error {
	err := failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "no kind could be read: %s", c.Gaps[0])
	err.status.Details = &metav1.StatusDetails{}
	for _, g := range c.Gaps {
		err.status.Details.Causes = append(err.status.Details.Causes, metav1.StatusCause{Message: g.String()})
	}
	return err
}
