package health

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/duck"
)

// The values that a status is made of, read as controllers really write them.

// The standard statuses of a condition.
const (
	isTrue    = "True"
	isFalse   = "False"
	isUnknown = "Unknown"
)

// StandardStatus reads True, False and Unknown in any case, and keeps any other text.
func StandardStatus(text string) string {
	for _, standard := range []string{isTrue, isFalse, isUnknown} {
		if strings.EqualFold(text, standard) {
			return standard
		}
	}
	return text
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700 MST"}

// ParseTime reads RFC 3339 and its close relatives that state an offset. "" is the zero time.
func ParseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range timeLayouts {
		// An offset can carry a time beyond the years that JSON can be written for.
		if t, err := time.Parse(layout, text); err == nil && t.UTC().Year() >= 0 && t.UTC().Year() <= 9999 {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("not a time with an offset")
}

// A Generation is an observedGeneration, if one is known.
type Generation struct {
	Value int64
	Known bool
}

func (g Generation) behind(current int64) bool { return g.Known && g.Value < current }

// A Condition has what the conditions of all built-in kinds have.
type Condition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

// String gives the type and the status, as in Ready=True.
func (c *Condition) String() string {
	if c.Status == "" {
		return c.Type + " has no status"
	}
	return c.Type + "=" + c.Status
}

func (c *Condition) means(health duck.Health) duck.Diagnosis {
	d := duck.Diagnosis{Health: health, Reason: c.Reason, Since: since(c.LastTransitionTime.Time)}
	if health != duck.Healthy {
		d.Reason, d.Message = cmp.Or(c.Reason, c.Type), cmp.Or(c.Message, c.String())
		if c.Reason == "" && c.Status != isTrue {
			d.Reason = "Not" + c.Type
		}
	}
	return d
}

type conditions []Condition

// with returns the first condition that has the status and one of the types, or nil.
func (all conditions) with(status string, types ...string) *Condition {
	for i, c := range all {
		if c.Status == status && slices.Contains(types, c.Type) {
			return &all[i]
		}
	}
	return nil
}

// since returns when the condition of a type became true, if it is.
func (all conditions) since(conditionType string) metav1.Time {
	if c := all.with(isTrue, conditionType); c != nil {
		return since(c.LastTransitionTime.Time)
	}
	return metav1.Time{}
}

// A sign is a condition that decides a built-in kind's health.
type sign struct {
	conditionType, status string
	health                duck.Health
}

// first goes by the first of the signs that is there, or else gives the fallback.
func (all conditions) first(fallback duck.Diagnosis, signs ...sign) duck.Diagnosis {
	for _, s := range signs {
		if c := all.with(s.status, s.conditionType); c != nil {
			return c.means(s.health)
		}
	}
	return fallback
}

// members are those of a JSON object. Each accessor takes a value of another type as absent.
type members map[string]any

func membersOf(value any) members {
	m, _ := value.(map[string]any)
	return m
}

func (m members) text(name string) string { return textOf(m[name]) }

// number returns the first of the named members that is a number.
func (m members) number(names ...string) (int64, bool) {
	for _, name := range names {
		if n, ok := numberOf(m[name]); ok {
			return n, true
		}
	}
	return 0, false
}

func (m members) generation(names ...string) Generation {
	n, ok := m.number(names...)
	return Generation{Value: n, Known: ok}
}

func textOf(value any) string {
	text, _ := value.(string)
	return text
}

func itemsOf(value any) []any {
	items, _ := value.([]any)
	return items
}

// numberOf reads a number, or a string that holds one.
func numberOf(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case float64:
		return int64(v), true
	case string:
		if v != "" && v[0] <= '9' { // an error costs more than all else here
			n, err := strconv.ParseInt(v, 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// truthOf reads a boolean, or a word for one.
func truthOf(value any) string {
	if b, ok := value.(bool); ok {
		return StandardStatus(strconv.FormatBool(b))
	}
	return StandardStatus(textOf(value))
}

// maxDetail bounds what is quoted of a message from the cluster, in bytes.
const maxDetail = 4096

// withDetail continues a message with one from the cluster, unless it has that already.
func withDetail(message, detail string) string {
	detail = strings.TrimSpace(clip(detail, maxDetail))
	_, afterReason, _ := strings.Cut(detail, ": ")
	if strings.Contains(message, strings.TrimSuffix(detail, "…")) || message != "" && afterReason == message {
		return message
	}
	return message + ": " + detail
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
