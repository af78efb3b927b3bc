package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
)

const (
	// The YAML library needs a hundred times the size of what it writes, so it is
	// given an item of more than maxWhole bytes in pieces, and lists in runs.
	maxWhole  = 1 << 20
	runLength = 1000
)

// A listWriter writes a List one item at a time, unless it is for a template,
// which has to see all at once. After an error it only counts, and close returns
// the error.
type listWriter struct {
	out    *bufio.Writer
	output *outputFlags
	count  int
	err    error

	held     []json.RawMessage
	heldSize int
	// maxHeld, if set, bounds the JSON that is held for a template.
	maxHeld int
}

func newListWriter(w io.Writer, output *outputFlags) *listWriter {
	return &listWriter{out: bufio.NewWriter(w), output: output, held: []json.RawMessage{}}
}

// add writes an item, which must be an object in JSON, or for people its paragraph.
func (w *listWriter) add(item any, paragraph func() string) {
	if w.count++; w.err != nil {
		return
	}
	if w.output.forPeople() {
		w.begin("", "\n")
		w.write([]byte(paragraph() + "\n"))
		return
	}
	var line []byte
	if line, w.err = watchline.Marshal(item); w.err != nil {
		return
	}
	switch line = bytes.TrimSpace(line); w.output.format {
	case formatJSON, formatRows:
		const margin = "        "
		w.begin("{\n    \"apiVersion\": \"v1\",\n    \"kind\": \"List\",\n    \"items\": [\n"+margin, ",\n"+margin)
		var indented bytes.Buffer
		_ = json.Indent(&indented, line, margin, "    ") // it has just been marshalled
		w.write(indented.Bytes())
	case formatYAML:
		w.begin("apiVersion: v1\nitems:\n", "")
		w.addYAML(line)
	default:
		if w.held, w.heldSize = append(w.held, line), w.heldSize+len(line); w.maxHeld > 0 && w.heldSize > w.maxHeld {
			w.held, w.err = nil, fmt.Errorf("--output: the answers pass the limit of %d MiB for a template; use -o json", w.maxHeld>>20)
		}
	}
}

func (w *listWriter) begin(beforeFirst, beforeOthers string) {
	if w.count == 1 {
		beforeOthers = beforeFirst
	}
	w.write([]byte(beforeOthers))
}

func (w *listWriter) write(text []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(text)
	}
}

func (w *listWriter) addYAML(line []byte) {
	if len(line) <= maxWhole {
		w.write(w.asYAMLItem(line))
		return
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(line, &members) // it has just been marshalled
	for i, name := range slices.Sorted(maps.Keys(members)) {
		for j, value := range runsOf(members[name]) {
			text := w.asYAMLItem(fmt.Appendf(nil, "{%q:%s}", name, value))
			if j > 0 {
				_, text, _ = bytes.Cut(text, []byte("\n")) // the name has been written
			} else if i > 0 && len(text) > 0 {
				text[0] = ' ' // and so has the dash
			}
			w.write(text)
		}
	}
}

func (w *listWriter) asYAMLItem(object []byte) (text []byte) {
	if w.err == nil {
		text, w.err = yaml.JSONToYAML(fmt.Appendf(nil, "[%s]", object))
	}
	return text
}

// runsOf splits a long list into shorter ones, and leaves any other value whole.
func runsOf(value json.RawMessage) (runs [][]byte) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil || len(items) == 0 {
		return [][]byte{value}
	}
	for run := range slices.Chunk(items, runLength) {
		text, _ := watchline.Marshal(run) // each is JSON
		runs = append(runs, text)
	}
	return runs
}

type wholeList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

func (w *listWriter) close() error {
	switch {
	case w.err != nil, w.output.forPeople():
	case w.count == 0, w.output.template != nil:
		w.err = w.output.print(w.out, wholeList{"v1", "List", w.held})
	case w.output.format == formatYAML:
		w.write([]byte("kind: List\n"))
	default:
		w.write([]byte("\n    ]\n}\n"))
	}
	return w.flush()
}

// flush passes on what has been written, and leaves the list open.
func (w *listWriter) flush() error {
	if err := w.out.Flush(); w.err == nil {
		w.err = err
	}
	return w.err
}
