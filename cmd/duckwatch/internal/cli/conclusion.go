package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/gate"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// A waitResult is the gate's Result, over all the clusters.
type waitResult struct {
	Outcome gate.Outcome `json:"result"`
	// Clusters has the outcome of each, if the command names them.
	Clusters map[string]gate.Outcome `json:"clusters,omitempty"`
	Items    []inCluster             `json:"items"`
	Causes   []inCluster             `json:"causes,omitempty"`
	Errors   []string                `json:"errors,omitempty"`
	Notes    []string                `json:"notes,omitempty"`
}

func (r *waitResult) add(v verdict) {
	worstLast := []gate.Outcome{gate.Met, gate.Waiting, gate.Incomplete, gate.Timeout, gate.Failed}
	if slices.Index(worstLast, v.Outcome) > slices.Index(worstLast, r.Outcome) {
		r.Outcome = v.Outcome
	}
	if v.cluster != "" {
		r.Clusters[v.cluster] = v.Outcome
	}
	r.Items = append(r.Items, mapped(v.Items, func(item gate.Item) inCluster { return inCluster{v.cluster, item} })...)
	r.Causes = append(r.Causes, mapped(v.Causes, func(c gate.Cause) inCluster { return inCluster{v.cluster, c} })...)
	r.Errors = append(r.Errors, mapped(v.Errors, v.about)...)
	r.Notes = append(r.Notes, mapped(v.Notes, v.about)...)
}

// conclude prints the result of a wait, and sets the exit status.
func (a *app) conclude(o *waitOptions, verdicts []verdict) error {
	r := waitResult{Clusters: map[string]gate.Outcome{}, Items: []inCluster{}}
	var done, findings, tallies []string
	for _, v := range verdicts {
		tallies = append(tallies, v.about(fmt.Sprintf("%s, with %d of %d done", v.Outcome, len(v.With(gate.Met)), len(v.With(gate.Met, gate.Waiting, gate.Failed)))))
		if o.quiet {
			v.Items = slices.DeleteFunc(v.Items, func(item gate.Item) bool { return item.Outcome == gate.Met })
		}
		r.add(v)
		done = append(done, mapped(mapped(v.With(gate.Met), o.line), v.about)...)
		findings = append(findings, v.findings(o, v.Result)...)
	}
	if len(r.Errors) > 0 {
		a.raise(exitIncomplete)
	}
	a.raise(map[gate.Outcome]int{gate.Timeout: exitFinding, gate.Failed: exitFailed}[r.Outcome])
	headline := tallies[0]
	if len(r.Clusters) > 0 {
		headline, findings = string(r.Outcome), append(findings, tallies...)
	}

	var err error
	if o.output.forPeople() {
		err = writeLines(a.Out, done...)
	} else {
		err = o.output.print(a.Out, r)
	}
	for _, text := range findings { // last, where a reader of the log looks first
		a.notef("%s", text)
	}
	if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		if err := appendTo(path, stepSummary(a.name+" wait: "+headline, slices.Concat(findings, done))); err != nil {
			a.notef("warning: the step summary was not written: %v", err)
		}
	}
	return err
}

// line gives an item as one line of text.
func (o *waitOptions) line(item gate.Item) string {
	text := item.String()
	if item.Outcome == gate.Waiting && item.Judgement != nil && item.Health == duck.Suspended && strings.EqualFold(o.gate.For, "ready") {
		text += "; --allow-suspended lets it pass"
	}
	return printable.Line(text)
}

const causeLabel = "Cause: "

// findings is all that a result has to say beside what has met the goal.
func (a *app) findings(o *waitOptions, r *gate.Result) (texts []string) {
	add := func(prefix string, lines []string) {
		for _, line := range lines {
			texts = append(texts, prefix+a.about(printable.Line(line)))
		}
	}
	failures := r.With(gate.Failed)
	add("note: ", mapped(r.With(gate.Left, gate.Skipped), o.line))
	add("note: ", r.Notes)
	add("error: ", r.Errors)
	add("error: ", mapped(failures, o.line))
	if r.Outcome == gate.Timeout {
		add("error: ", []string{fmt.Sprintf("timed out after %v, still waiting for:", o.timeout)})
		add("  ", mapped(r.With(gate.Waiting), o.line))
	}
	for _, c := range r.Causes {
		texts = append(texts, strings.Replace(c.String(), causeLabel, causeLabel+a.about(""), 1))
	}
	if len(failures) > 0 && !failures[0].Removed {
		line := a.whyLine(failures[0].Resource, failures[0].Namespace, failures[0].Name)
		if a.cluster != "" {
			line += " --context " + a.cluster
		}
		texts = append(texts, printable.Line("See '"+line+"' for the whole tree"))
	}
	return texts
}

// summaryBytes is well within the 1 MiB that GitHub takes from one step.
const summaryBytes = 128 << 10

// stepSummary gives texts as Markdown, in a block that none of them can end.
func stepSummary(headline string, texts []string) string {
	summary := "### " + headline + "\n\n"
	var block strings.Builder
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if block.Len()+len(line) > summaryBytes {
			block.WriteString("    … the step's log has the rest")
			break
		}
		block.WriteString("    " + line) // an indented block has no fence
	}
	return summary + block.String() + "\n\n"
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
