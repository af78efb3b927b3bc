package feed

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/follow"
	"github.com/duckwatch/duckwatch/informerfactory"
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
		if k := &c.Kinds[i]; isGap(k.Phase) {
			ofKinds = append(ofKinds, &Gap{
				Resource: k.Kind.String(), State: k.Phase, Message: c.Message(*k), Cause: causeOf(k.Phase, k.Err),
				Group: k.Resource.Group, Kind: k.Kind.Kind, Since: metav1.NewTime(k.Since), Of: &k.Kind,
			})
		}
	}
	for _, err := range c.Gaps {
		g := &Gap{Message: err.Error(), Cause: Cause(err)}
		if errors.Is(err, ErrSecrets) || errors.Is(err, ErrSyncing) {
			g.Cause = g.Message
		} else if c.discreet {
			g.Message = "the service could not look for kinds everywhere; see its log"
		}
		if g.Cause == unexplained || g.Cause == forbidden { // which speak of one kind
			g.Cause = "the service could not find out from the API server which kinds there are"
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
	if kind.Err == nil {
		return ""
	}
	switch cause := causeOf(kind.Phase, kind.Err); {
	case !c.discreet && cause != firstRead:
		return kind.Err.Error()
	case cause == firstRead || cause == forbidden || kind.Phase == informerfactory.Missing:
		return cause
	default:
		return cause + "; see its log"
	}
}

const (
	firstRead   = "it is being read for the first time"
	unexplained = "the service cannot read it at present"
	forbidden   = "the service may not list and watch it"
)

// Cause says in plain words why something could not be read. It repeats nothing of err, so any caller may be told.
func Cause(err error) string { return causeOf(informerfactory.Failed, err) }

func causeOf(phase informerfactory.Phase, err error) string {
	_, isAnswer := errors.AsType[*apierrors.StatusError](err)
	_, isNetwork := errors.AsType[net.Error](err)
	switch {
	case phase == informerfactory.Missing:
		return "the API server no longer serves it"
	case apierrors.IsTooManyRequests(err):
		return "the API server asks the service to wait"
	case phase == informerfactory.Syncing:
		return firstRead
	case apierrors.IsForbidden(err):
		return forbidden
	case apierrors.IsUnauthorized(err):
		return "the API server does not accept the service's credentials"
	case strings.Contains(err.Error(), "conversion webhook"): // the server gives it no reason of its own
		return "the service cannot read it, because its conversion webhook fails"
	case isAnswer:
		return "the API server answers the service with an error"
	case isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "the service cannot reach the API server"
	}
	return unexplained
}

func isGap(phase informerfactory.Phase) bool {
	return phase == informerfactory.Syncing || phase == informerfactory.Stale || phase == informerfactory.Failed
}

// unknowns counts what keeps the Coverage from being whole.
func (c *Coverage) unknowns() int {
	n := len(c.Gaps)
	for _, k := range c.Kinds {
		if isGap(k.Phase) {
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
