package feed

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/internal/cause"
	"github.com/duckwatch/duckwatch/kinds"
)

// Idle is the state of a kind whose duck nobody has asked for.
const Idle informerfactory.Phase = "idle"

// ErrSyncing is among the Gaps of a feed until each kind has been read or has failed.
var ErrSyncing = errors.New("the duck's kinds are being read for the first time")

// A Coverage says how much of a duck is known at one moment. It never changes.
type Coverage struct {
	follow.Coverage
	// Explained returns all that is unknown. It is worded and encoded once, for all clients.
	Explained func() []*Gap

	discreet bool
}

// A Gap is a kind whose objects may be absent or old or, without a Resource, a
// reason why there may be more kinds.
type Gap struct {
	Resource string                `json:"resource,omitempty"`
	State    informerfactory.Phase `json:"state,omitempty"`
	Message  string                `json:"message"`
	// Cause is in plain words, and the same for all that have the same trouble.
	Cause string      `json:"cause"`
	Group string      `json:"group,omitempty"`
	Kind  string      `json:"kind,omitempty"`
	Since metav1.Time `json:"since,omitzero"`
	// LastContact is when a stale kind was last known to be current.
	LastContact metav1.Time `json:"lastContact,omitzero"`

	// Of is the kind, or nil.
	Of   *kinds.Kind `json:"-"`
	JSON []byte      `json:"-"`
}

// String gives the Gap on one line.
func (g *Gap) String() string {
	if g.Of == nil {
		return g.Message
	}
	return g.Resource + " (" + string(g.State) + "): " + g.Message
}

func newCoverage(of follow.Coverage, discreet bool) *Coverage {
	c := &Coverage{Coverage: of, discreet: discreet}
	c.Explained = sync.OnceValue(c.explain)
	return c
}

func (c *Coverage) explain() []*Gap {
	var ofKinds, others []*Gap
	for i := range c.Kinds {
		if k := &c.Kinds[i]; IsGap(k.Phase) {
			ofKinds = append(ofKinds, &Gap{
				Resource: k.Kind.String(), State: k.Phase, Message: c.Message(*k), Cause: causeOf(*k),
				Group: k.Resource.Group, Kind: k.Kind.Kind, Since: metav1.NewTime(k.Since), LastContact: metav1.NewTime(k.LastContact), Of: &k.Kind,
			})
		}
	}
	for _, err := range c.Gaps {
		g := &Gap{Message: err.Error(), Cause: cmp.Or(ServerCause(err), "the service could not find out from the API server which kinds there are")}
		if errors.Is(err, ErrSecrets) || errors.Is(err, ErrSyncing) {
			g.Cause = g.Message
		} else if c.discreet {
			g.Message = "the service could not look for kinds everywhere; see its log"
		}
		if !slices.ContainsFunc(others, func(other *Gap) bool { return other.Message == g.Message }) {
			others = append(others, g)
		}
	}
	all := append(ofKinds, others...)
	for _, g := range all {
		g.JSON, _ = encode(nil, g) // strings and a time cannot fail
	}
	return all
}

// Message says what is wrong with a kind, if anything is.
func (c *Coverage) Message(kind follow.KindSync) string {
	switch {
	case kind.Err == nil:
		return ""
	case isFirstRead(kind), c.discreet && (cause.Of(kind.Err) == cause.Forbidden || kind.Phase == informerfactory.Missing):
		return causeOf(kind)
	case c.discreet:
		return causeOf(kind) + "; see its log"
	}
	return kind.Err.Error()
}

// isFirstRead is false of a kind that is kept from syncing by some trouble.
func isFirstRead(kind follow.KindSync) bool {
	return kind.Phase == informerfactory.Syncing && cause.Of(kind.Err) == cause.Other
}

func causeOf(kind follow.KindSync) string {
	switch {
	case kind.Phase == informerfactory.Missing:
		return "the API server no longer serves it"
	case isFirstRead(kind):
		return "it is being read for the first time"
	}
	return Cause(kind.Err)
}

// ofTheService words the causes that a caller could take to be about itself.
var ofTheService = map[cause.Cause]string{
	cause.Other:        "the service cannot read it at present",
	cause.Unreachable:  "the service cannot reach the API server",
	cause.NoAnswer:     "the API server does not answer the service",
	cause.Unauthorized: "the API server does not accept the service's credentials",
	cause.Forbidden:    "the service may not list and watch it",
	cause.Throttled:    "the API server asks the service to wait",
	cause.ServerError:  "the API server answers the service with an error",
	cause.Webhook:      "the service cannot read it, because its conversion webhook fails",
}

// Cause says in plain words why a kind could not be read. It repeats nothing of err, so any caller may be told.
func Cause(err error) string {
	c := cause.Of(err)
	return cmp.Or(ofTheService[c], string(c))
}

// ServerCause is [Cause] for a trouble with the API server as a whole, and "" for any other.
func ServerCause(err error) string {
	switch cause.Of(err) {
	case cause.Unreachable, cause.NoAnswer, cause.Unauthorized, cause.Throttled, cause.ServerError:
		return Cause(err)
	default:
		return ""
	}
}

// IsGap reports whether a kind's objects may be absent or old.
func IsGap(phase informerfactory.Phase) bool {
	return phase == informerfactory.Syncing || phase == informerfactory.Stale || phase == informerfactory.Failed
}

// unknowns counts what keeps the Coverage from being whole.
func (c *Coverage) unknowns() int {
	n := len(c.Gaps)
	for _, k := range c.Kinds {
		if IsGap(k.Phase) {
			n++
		}
	}
	return n
}

// size is what the Coverage counts for in a backlog.
func (c *Coverage) size() int64 {
	if c == nil {
		return 0
	}
	return 256 * int64(1+len(c.Kinds)+c.unknowns())
}
