package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/access"
	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/kinds"
)

// previewTimeout bounds the search for the kinds of ducks that are not running.
const previewTimeout = 20 * time.Second

type duckList struct {
	Ducks []duckInfo `json:"ducks"`
	// User is the caller, if access is delegated.
	User string `json:"user,omitempty"`
}

type duckInfo struct {
	Name        string       `json:"name"`
	Aliases     []string     `json:"aliases,omitempty"`
	Description string       `json:"description"`
	Columns     []columnInfo `json:"columns"`
	// Pinned is true if it was named, and so is always followed.
	Pinned bool `json:"pinned,omitempty"`
	// It is nil if the kinds were not asked for.
	*duckKinds
}

type duckKinds struct {
	// Running is true if any of Kinds is followed.
	Running bool       `json:"running"`
	Kinds   []kindInfo `json:"kinds"`
	completeness
}

type columnInfo struct {
	Name string `json:"name"`
	Wide bool   `json:"wide,omitempty"`
	Time bool   `json:"time,omitempty"`
}

type kindInfo struct {
	Resource   string                `json:"resource"`
	APIVersion string                `json:"apiVersion"`
	Kind       string                `json:"kind"`
	Namespaced bool                  `json:"namespaced"`
	Via        kinds.Evidence        `json:"via"`
	State      informerfactory.Phase `json:"state"`
	Message    string                `json:"message,omitempty"`
	Objects    map[duck.State]int    `json:"objects,omitempty"`
}

func (s *Server) preview(ctx context.Context, ducks ...*duck.Definition) []feed.Summary {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	return s.feeds.Preview(ctx, ducks...)
}

// serveDucks starts no informer.
func (s *Server) serveDucks(w http.ResponseWriter, r *http.Request, caller *access.Caller) error {
	q, err := parseQuery(r.URL.RawQuery, "namespace", "omitKinds")
	if err != nil {
		return err
	}
	answer := duckList{User: caller.Name()}
	for _, d := range s.options.Ducks {
		answer.Ducks = append(answer.Ducks, s.describe(d))
	}
	if !q.omitKinds {
		grants := caller.Grants("list")
		for i, summary := range s.preview(r.Context(), s.options.Ducks...) {
			v := s.newView(s.options.Ducks[i], q, caller, grants)
			v.namesEveryKind = true
			if err := v.open(r.Context(), summary); err != nil {
				return err
			}
			answer.Ducks[i].duckKinds = v.describeKinds(summary)
		}
	}
	s.outlet.send(w, r, head{code: http.StatusOK}, line(answer))
	return nil
}

func (s *Server) describe(d *duck.Definition) duckInfo {
	info := duckInfo{Name: d.Name, Aliases: d.Aliases, Description: d.Description, Columns: []columnInfo{}, Pinned: slices.Contains(s.options.Pinned, d)}
	for _, column := range d.Columns {
		info.Columns = append(info.Columns, columnInfo{Name: column.Name, Wide: column.Wide, Time: column.Time})
	}
	return info
}

func (v *view) describeKinds(summary feed.Summary) *duckKinds {
	info := &duckKinds{Kinds: []kindInfo{}, completeness: v.completeness(summary.Coverage)}
	counts := v.counts(summary)
	for _, kind := range v.kinds(summary.Coverage) {
		k := kindInfo{
			Resource: kind.Kind.String(), APIVersion: kind.Resource.GroupVersion().String(), Kind: kind.Kind.Kind,
			Namespaced: kind.Namespaced, Via: kind.Via, State: kind.Phase, Message: summary.Message(kind),
		}
		if isCounted(kind) {
			k.Objects = counts[kind.Resource]
		}
		info.Kinds = append(info.Kinds, k)
	}
	info.Running = slices.ContainsFunc(info.Kinds, func(k kindInfo) bool { return k.State != feed.Idle })
	return info
}

// isCounted is false where a count of zero would be no more than ignorance.
func isCounted(kind follow.KindSync) bool { return wasRead(kind) && kind.Phase != feed.Idle }
