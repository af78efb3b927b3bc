package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/watchline"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/printable"
)

// The values of -o, apart from templates.
const (
	formatText = ""
	formatWide = "wide"
	formatJSON = "json"
	formatYAML = "yaml"
	formatName = "name"
	formatRows = "rows"
	// formatColumns is followed by the columns.
	formatColumns = "custom-columns="
)

// outputFlags are -o and the flags for tables.
type outputFlags struct {
	format       string
	noHeaders    bool
	labelColumns []string
	showLabels   bool

	formats  []string
	template printers.ResourcePrinter // set by validate, for jsonpath and go-template
	columns  []customColumn           // set by validate, for custom-columns
}

// addForObjects is addTo for a command that has a row for each object.
func (o *outputFlags) addForObjects(cmd *cobra.Command) {
	o.addTo(cmd, formatWide, formatName, formatRows, formatColumns)
	cmd.Flags().StringSliceVarP(&o.labelColumns, "label-columns", "L", nil, "Labels to show as columns, as in -L app,tier; may be repeated")
	cmd.Flags().BoolVar(&o.showLabels, "show-labels", false, "Show all labels in a last column")
}

// addTo allows JSON, YAML, templates and the given formats. A command that has
// a wide format has tables.
func (o *outputFlags) addTo(cmd *cobra.Command, formats ...string) {
	o.formats = slices.Concat(formats, []string{formatJSON, formatYAML, "jsonpath=", "go-template="})
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "Output format: "+o.choices())
	if slices.Contains(formats, formatWide) {
		cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Leave out the heading of a table")
	}
	completeFlag(cmd, "output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
}

func (o *outputFlags) choices() string {
	return strings.NewReplacer(formatColumns, formatColumns+"SPEC", "=", "=TEMPLATE").Replace(strings.Join(o.formats, ", "))
}

func (o *outputFlags) validate() (err error) {
	if spec, ok := strings.CutPrefix(o.format+"=", formatColumns); ok && slices.Contains(o.formats, formatColumns) {
		if o.columns, err = parseCustomColumns(strings.TrimSuffix(spec, "=")); err != nil {
			return usagef("--output: %w", err)
		}
		return nil
	}
	if o.format == formatText || (slices.Contains(o.formats, o.format) && !strings.HasSuffix(o.format, "=")) {
		return nil
	}
	o.template, err = genericclioptions.NewKubeTemplatePrintFlags().ToPrinter(o.format)
	if genericclioptions.IsNoCompatiblePrinterError(err) {
		return usagef("--output %q is none of %s", o.format, o.choices())
	} else if err != nil {
		return usagef("--output: %w", err)
	}
	return nil
}

// forPeople reports whether the format is a table or prose.
func (o *outputFlags) forPeople() bool {
	return o.format == formatText || o.format == formatWide || o.columns != nil
}

// showsFailures reports whether the format says in plain view that an object is malformed.
func (o *outputFlags) showsFailures() bool {
	return o.format == formatText || o.format == formatWide || o.format == formatRows
}

// printList writes a List in a structured format.
func printList[T any](w io.Writer, o *outputFlags, items []T) error {
	out := newListWriter(w, o)
	for _, item := range items {
		out.add(item, nil)
	}
	return out.close()
}

// print writes value, which must be an object in JSON, in a structured format.
func (o *outputFlags) print(w io.Writer, value any) error {
	line, err := watchline.Marshal(value)
	if err != nil {
		return err
	}
	var text []byte
	switch o.format {
	case formatJSON, formatRows:
		var indented bytes.Buffer
		err = json.Indent(&indented, line, "", "    ")
		text = indented.Bytes()
	case formatYAML:
		text, err = yaml.JSONToYAML(line)
	default:
		text, err = o.execute(line)
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func (o *outputFlags) execute(line []byte) (text []byte, err error) {
	var obj unstructured.Unstructured
	if err := utiljson.Unmarshal(line, &obj.Object); err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil { // the JSONPath library reflects on nulls
			err = fmt.Errorf("--output %s does not suit the data", o.format)
		}
	}()
	var out strings.Builder
	if err := o.template.PrintObj(&obj, &out); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest is a dump of the data
		return nil, fmt.Errorf("--output: %s", strings.TrimSuffix(cause, " Printing more information for debugging the template:"))
	}
	return []byte(printable.Text(out.String())), nil
}

// resourceName names an object as kubectl's -o name does.
func resourceName(obj duck.Object) string {
	return printable.Line(strings.ToLower(obj.GetObjectKind().GroupVersionKind().GroupKind().String()) + "/" + obj.GetName())
}

// writeLines writes each line with a newline, in one call.
func writeLines(w io.Writer, lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
