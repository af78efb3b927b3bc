package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/internal/bulletin"
	"github.com/duckwatch/duckwatch/internal/printable"
	"github.com/duckwatch/duckwatch/watchproxy"
	"github.com/duckwatch/duckwatch/why"
)

// A Cause is why some Items block, as package why finds it. They are its Affected.
type Cause struct {
	*why.Tree
	// Logs are the last lines of the failing container, if they were asked for.
	Logs []string `json:"logs,omitempty"`

	namespace string // goes without saying
}

// String gives a paragraph that starts with "Cause:", escaped for a terminal.
func (c Cause) String() string {
	lines := []string{why.Printer{Namespace: c.namespace}.Cause(c.Tree)}
	if len(c.Logs) > 0 {
		lines = append(lines, "  The log of its container "+printable.Line(c.Cause.Container)+" ends:")
	}
	for _, line := range c.Logs {
		lines = append(lines, "  | "+printable.Text(line))
	}
	return strings.Join(lines, "\n")
}

const (
	causesTime, logsTime = 4 * time.Second, 2 * time.Second
	logLines, logBytes   = 20, 256 << 10
	logLineLength        = 1000
	parallelLogs         = 8
)

// explain adds the causes of what blocks, and a note for whatever hid one.
func (g *gate) explain(outer context.Context, r *Result) {
	var refs []why.Ref
	for _, item := range append(r.With(Failed), r.With(Waiting)...) {
		if item.suspect != nil {
			refs = append(refs, *item.suspect)
		}
	}
	if len(refs) == 0 || errors.Is(outer.Err(), context.Canceled) {
		return
	}
	// The caller's deadline is for the wait, and may be what ended it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(outer))
	defer cancel()
	defer context.AfterFunc(outer, func() {
		if errors.Is(outer.Err(), context.Canceled) {
			cancel()
		}
	})()

	config := rest.CopyConfig(g.config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil // about kinds that the user did not ask for
	err := g.findCauses(ctx, config, refs, r)
	if err == nil && g.Logs {
		err = addLogs(ctx, config, r)
	}
	if err != nil {
		r.Notes = append(r.Notes, "the causes may lack something: "+err.Error())
	}
}

func (g *gate) findCauses(ctx context.Context, config *rest.Config, refs []why.Ref, r *Result) error {
	client, err := watchproxy.NewClient(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, causesTime)
	defer cancel()
	report, err := why.OnCluster(client, g.survey, why.Options{Duck: g.healthDuck()}).Explain(ctx, refs...)
	if err != nil {
		r.Notes = append(r.Notes, "the search for causes was cut short after "+causesTime.String())
	}
	for _, problem := range report.Problems {
		c := Cause{Tree: problem}
		if !g.spansNamespaces {
			c.namespace = g.DefaultNamespace
		}
		r.Causes = append(r.Causes, c)
	}
	for _, unread := range report.Unreadable {
		where := cmp.Or(bulletin.Few(unread.Resources, 5), "other kinds")
		r.Notes = append(r.Notes, "a deeper cause may be hidden in "+where+": "+unread.Cause)
	}
	return nil
}

// addLogs returns the first failure, and keeps the logs that it could read.
func addLogs(ctx context.Context, config *rest.Config, r *Result) error {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, logsTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(parallelLogs)
	for i, c := range r.Causes {
		if pod := c.Cause; pod != nil && pod.Container != "" {
			group.Go(func() (err error) {
				r.Causes[i].Logs, err = lastLines(ctx, client, pod)
				return err
			})
		}
	}
	return group.Wait()
}

func lastLines(ctx context.Context, client corev1client.PodsGetter, pod *why.Node) (lines []string, _ error) {
	options := &corev1.PodLogOptions{Container: pod.Container, Previous: pod.Previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes))}
	answer := client.Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx)
	if err := answer.Error(); err != nil {
		return nil, fmt.Errorf("read the log of %s: %w", pod.Ref, err)
	}
	text, _ := answer.Raw() // its error is the one above
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimRight(line, "\r\n"); len(line) > logLineLength {
			line = line[:logLineLength] + "…"
		}
		lines = append(lines, strings.ToValidUTF8(line, "\uFFFD"))
	}
	return lines[max(0, len(lines)-logLines):], nil
}
