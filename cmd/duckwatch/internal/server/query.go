package server

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
	"github.com/duckwatch/duckwatch/duck"
)

// maxValues bounds the values of one parameter, since each may cost reviews.
const maxValues = 100

// everyNamespace is the value of namespace that sets [query.clusterWide].
const everyNamespace = "*"

// A query is the parameters of a request. An empty list lets everything through.
type query struct {
	namespaces, resources, objectNames []string
	labels                             labels.Selector // or nil
	verdicts                           []duck.Verdict
	states                             []duck.State
	healths                            []duck.Health

	// clusterWide keeps only the kinds that the caller may read in every namespace.
	clusterWide bool

	watch, rows, omitKinds bool
	timeout                time.Duration
	limit                  int64
	from                   continueToken
}

var objectParameters = []string{"namespace", "name", "labelSelector", "resource", "verdict", "state", "health", "as", "limit", "continue", "watch", "timeoutSeconds"}

// parseQuery refuses a parameter that is not among known, because a misspelt
// filter would otherwise let everything through.
func parseQuery(raw string, known ...string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, badRequest("cannot read the query: %v", err)
	}
	delete(values, tokenParameter)
	var q query
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return query{}, badRequest("unknown parameter %q; there are %s", name, strings.Join(known, ", "))
		}
		if text := strings.Join(slices.DeleteFunc(values[name], func(v string) bool { return v == "" }), ","); text != "" {
			if err := q.set(name, text); err != nil {
				return query{}, badRequest("%s: %v", name, err)
			}
		}
	}
	if q.timeout > 0 && !q.watch {
		return query{}, badRequest("timeoutSeconds needs watch=true")
	}
	if q.watch && (q.limit > 0 || q.from.Moment != "") {
		return query{}, badRequest("limit and continue are for lists, and do not go with watch=true")
	}
	return q, nil
}

func (q *query) set(name, text string) (err error) {
	list := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(list) > maxValues && name != "labelSelector" {
		return fmt.Errorf("it takes at most %d values", maxValues)
	}
	switch name {
	case "namespace":
		if q.clusterWide = text == everyNamespace; !q.clusterWide {
			q.namespaces, err = slices.Compact(slices.Sorted(slices.Values(list))), checkNamespaces(list)
		}
	case "resource":
		q.resources = list
	case "name":
		q.objectNames = list
	case "labelSelector":
		q.labels, err = labels.Parse(text)
	case "verdict":
		q.verdicts, err = among(list, duck.Conforms, duck.Pending, duck.Malformed)
	case "state":
		q.states, err = among(list, allStates...)
	case "health":
		q.healths, err = among(list, feed.WorstFirst...)
	case "limit":
		if q.limit, err = strconv.ParseInt(text, 10, 64); err != nil || q.limit < 0 {
			err = fmt.Errorf("%q is not a number of items", text)
		}
	case "continue":
		q.from, err = parseContinueToken(text)
	case "as":
		_, err = among([]string{text}, "objects", "rows")
		q.rows = text == "rows"
	case "watch":
		q.watch, err = parseBool(text)
	case "omitKinds":
		q.omitKinds, err = parseBool(text)
	case "timeoutSeconds":
		seconds, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("%q is not a number of seconds", text)
		}
		q.timeout = time.Duration(seconds) * time.Second
	}
	return err
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is not true or false", text)
	}
	return value, nil
}

var allStates = []duck.State{duck.StateReady, duck.StateNotReady, duck.StatePending, duck.StateMalformed}

func among[T ~string](list []string, allowed ...T) ([]T, error) {
	var values []T
	for _, text := range list {
		if !slices.Contains(allowed, T(text)) {
			return nil, fmt.Errorf("%q is not one of %v", text, allowed)
		}
		values = append(values, T(text))
	}
	return values, nil
}

// matches applies the filters that an object can enter or leave by changing.
func (q *query) matches(r *feed.Record) bool {
	return r != nil && admits(q.verdicts, r.Verdict) && admits(q.states, r.State) && admits(q.healths, r.Health) &&
		admits(q.objectNames, r.Name) && (q.labels == nil || q.labels.Matches(r.Labels))
}

func admits[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}
