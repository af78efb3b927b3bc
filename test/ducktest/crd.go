package ducktest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/manifest"
)

// CRDHolds fails the test unless every served version of every CRD in the YAML
// conforms to d, as in `duckwatch check --strict`. The failure lists the paths at fault.
func CRDHolds(t testing.TB, d *duck.Definition, yaml string) {
	t.Helper()
	objects, err := manifest.Decode(strings.NewReader(dedent(yaml)))
	if err != nil {
		t.Errorf("read the CRD: %v", err)
		return
	}
	checked := false
	for _, obj := range objects {
		if !manifest.IsCRD(obj) {
			continue
		}
		checked = true
		crd, err := manifest.CRD(obj)
		if err != nil {
			t.Errorf("%v", err)
			continue
		}
		for _, report := range d.CheckCRD(crd) {
			if report.Fit != duck.FitConforms {
				t.Errorf("%s %s does not hold %s: %s%s", crd.Name, report.Version, d, report.Fit, faults(report))
			}
		}
	}
	if !checked {
		t.Errorf("the YAML holds no CustomResourceDefinition")
	}
}

func faults(report duck.SchemaReport) string {
	var text strings.Builder
	for _, f := range report.Findings {
		if f.Fit == duck.FitClashes || (f.Required && f.Fit != duck.FitConforms) {
			fmt.Fprintf(&text, "\n%s: %s: expected %s, found %s", f.Path, f.Fit, f.Expected, f.Found)
		}
	}
	return text.String()
}
