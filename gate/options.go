package gate

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/kinds"
)

// Options tunes [Wait]. The zero value waits until the objects are healthy.
type Options struct {
	// Namespace is the release's. Objects that name none are in it, and it is an
	// error if that leaves none there, as then they are another release's.
	Namespace string
	// DefaultNamespace serves without a Namespace, and is no such claim. The
	// default is "default".
	DefaultNamespace string

	// For is the goal: "ready", which is the default, "delete", "address", or
	// "condition=TYPE" with an optional "=STATUS".
	For string
	// Duck is what "ready" goes by. The default is apis.HealthDuck, to which
	// apis.HealthRules adds rules of your own.
	Duck *duck.Definition
	// FailFast ends the wait once an object has failed. It is on for the duck health.
	FailFast *bool
	// AllowSuspended lets a suspended or paused object pass for ready.
	AllowSuspended bool
	// Ignore excuses each RESOURCE or RESOURCE/NAME, as kubectl takes them. So does
	// the annotation duckwatch/ignore: "true" on an object.
	Ignore []string

	// MaxDegraded makes it a failure if an object, or a pod of its current revision,
	// is seen to be degraded for this long. By default that may pass.
	MaxDegraded time.Duration
	// StableFor asks that all meet the goal for this long, and no such pod restarts.
	// Both need the rights to list and watch pods and what owns them.
	StableFor time.Duration
	// Once ends the wait as soon as everything has been read.
	Once bool

	// Logs adds to each cause the last lines of its failing container. They may hold secrets.
	Logs bool
	// Progress is given the state of the wait when that may have changed, and every
	// second. It is called on the goroutine of Wait, and may keep the Result.
	Progress func(*Result)
	// Hold lets several waits pass together. It is told whether nothing is left to wait
	// for, as often as Progress is called. While it returns true the wait goes on even
	// so, and sees any lapse or failure. Once overrides it.
	Hold func(isDone bool) bool

	// Resources, Labels and Fields select what to wait for, in place of objects.
	// Resources are as for Ignore. Without any, every kind that implements the Duck
	// is watched, though with a Namespace none that is cluster-scoped.
	Resources []string
	Labels    labels.Selector
	Fields    fields.Selector
	// AllNamespaces has them select in every namespace.
	AllNamespaces bool

	// Scheme gives the kind of a typed object that lacks it, as clients return them.
	// The built-in kinds need none.
	Scheme runtime.ObjectTyper
	// Finder saves a round of discovery if the program has one for this server.
	Finder *kinds.Finder
}

// Validate finds the mistakes that need no server to find. [Wait] calls it too.
func (o Options) Validate() error {
	_, goalErr := o.parseGoal()
	_, ignoreErr := parseArguments(o.Ignore)
	_, resourcesErr := parseArguments(o.Resources)
	errs := []error{goalErr, ignoreErr, resourcesErr}
	if o.MaxDegraded < 0 || o.StableFor < 0 {
		errs = append(errs, errors.New("a time to be degraded or stable for cannot be negative"))
	}
	return errors.Join(errs...)
}

func (o Options) hasSelector() bool {
	return (o.Labels != nil && !o.Labels.Empty()) || (o.Fields != nil && !o.Fields.Empty())
}

func (o Options) selects() bool {
	return len(o.Resources) > 0 || o.Labels != nil || o.Fields != nil || o.AllNamespaces
}
