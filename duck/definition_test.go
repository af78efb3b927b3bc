package duck_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/duckwatch/duckwatch/duck"
)

type Listening struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Port   *int32 `json:"port"`
		Routes []struct {
			Host string `json:"host"`
		} `json:"routes"`
		Host string `json:"host"`
		TLS  bool   `json:"tls"`
	} `json:"spec"`
}

func ExampleDefine() {
	listening, err := duck.Define(duck.Spec{
		Name:     "listening",
		Type:     &Listening{},
		Required: []duck.Requirement{{"spec.port"}, {"spec.host", "spec.routes[].host"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	report := listening.Examine(&unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"port": "http"}}})
	fmt.Println(report.Verdict, report.Problems, report.Missing)
	// Output: malformed [spec.port: expected an integer (int32), found a string] [spec.host or spec.routes[].host]
}

func defineListening(t *testing.T) *duck.Definition {
	t.Helper()
	d, err := duck.Define(duck.Spec{Name: "listening", Type: (*Listening)(nil), Required: []duck.Requirement{{"spec.port"}, {"spec.host", "spec.routes[].host"}}})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := utilyaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestDefineRefusesWhatCannotWork(t *testing.T) {
	for want, spec := range map[string]duck.Spec{
		"needs a name":              {Type: &Listening{}},
		"either a Type or a Schema": {Name: "a"},
		`no path "spec.prot"`:       {Name: "a", Type: &Listening{}, Required: []duck.Requirement{{"spec.prot"}}},
		`no path "spec.routes.host`: {Name: "a", Type: &Listening{}, Kept: []string{"spec.routes.host"}},
		`no path ".spec"`:           {Name: "a", Type: &Listening{}, Kept: []string{".spec"}},
		"has no path":               {Name: "a", Type: &Listening{}, Required: []duck.Requirement{{}}},
		"needs a Value":             {Name: "a", Type: &Listening{}, Columns: []duck.Column{{Name: "A"}}},
	} {
		if _, err := duck.Define(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q in it", err, want)
		}
	}
}

func TestExamineAndJudgeAgree(t *testing.T) {
	d := defineListening(t)
	for spec, want := range map[string]string{
		`{port: 0, host: a}`:                  "conforms [] []",
		`{port: 80, routes: [{}, {host: a}]}`: "conforms [] []",
		`{port: 80, host: "", routes: [{}]}`:  "pending [] [spec.host or spec.routes[].host]",
		`{port: null, host: a}`:               "pending [] [spec.port]",
		`{routes: [{host: 1}], tls: 1}`:       "malformed [spec.routes[0].host spec.tls] [spec.port]",
		`3`:                                   "malformed [spec] []",
	} {
		obj := &unstructured.Unstructured{Object: fromYAML[map[string]any](t, "spec: "+spec)}
		report := d.Examine(obj)
		paths := []string{}
		for _, p := range report.Problems {
			paths = append(paths, p.Path)
		}
		if got := fmt.Sprint(report.Verdict, " ", paths, report.Missing); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
		if diff := cmp.Diff(report.Judgement, d.Judge(duck.Convert(d, obj))); diff != "" {
			t.Errorf("%s (-Examine +Judge):\n%s", spec, diff)
		}
	}
}

func TestCheckSchema(t *testing.T) {
	const port, host = "port: {type: integer}, ", "host: {type: string}, "
	d := defineListening(t)
	for _, test := range []struct {
		name, spec string
		fit        duck.Fit
		declared   bool
		findings   string
	}{
		{"an optional path may be pruned", `properties: {` + port + host + `}`, duck.FitConforms, true,
			"spec.host! conforms; spec.port! conforms; spec.routes would be pruned; spec.tls would be pruned"},
		{"either path of a requirement", `properties: {` + port + `tls: {type: boolean}, routes: {type: array, items: {type: object, properties: {` + host + `}}}}`, duck.FitConforms, true,
			"spec.host would be pruned; spec.port! conforms; spec.routes[].host! conforms; spec.tls conforms"},
		{"a required path is pruned", `properties: {` + host + `}`, duck.FitPruned, false,
			"spec.host! conforms; spec.port! would be pruned; spec.routes would be pruned; spec.tls would be pruned"},
		{"an optional path clashes", `properties: {` + port + host + `tls: {type: object}}`, duck.FitClashes, true,
			"spec.host! conforms; spec.port! conforms; spec.routes would be pruned; spec.tls clashes"},
		{"a wider type clashes", `x-kubernetes-preserve-unknown-fields: true, properties: {` + host + `port: {x-kubernetes-int-or-string: true}}`, duck.FitClashes, false,
			"spec.host! conforms; spec.port! clashes; spec.routes cannot tell; spec.tls cannot tell"},
		{"pruning resumes in a declared member", `x-kubernetes-preserve-unknown-fields: true, properties: {routes: {type: array, items: {type: object}}}`, duck.FitUnknown, false,
			"spec.host! cannot tell; spec.port! cannot tell; spec.routes[].host would be pruned; spec.tls cannot tell"},
		{"additionalProperties: true keeps one level", `additionalProperties: true`, duck.FitUnknown, false,
			"spec.host! cannot tell; spec.port! cannot tell; spec.routes[] would be pruned; spec.tls cannot tell"},
		{"even where unknown fields are preserved", `x-kubernetes-preserve-unknown-fields: true, additionalProperties: true`, duck.FitUnknown, false,
			"spec.host! cannot tell; spec.port! cannot tell; spec.routes[] would be pruned; spec.tls cannot tell"},
		{"a map of strings", `additionalProperties: {type: string}`, duck.FitClashes, false,
			"spec.host! conforms; spec.port! clashes; spec.routes clashes; spec.tls clashes"},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := d.CheckSchema(fromYAML[*apiextensionsv1.JSONSchemaProps](t, "type: object\nproperties: {spec: {type: object, "+test.spec+"}}"))
			var findings []string
			for _, f := range report.Findings {
				findings = append(findings, f.Path+map[bool]string{true: "!"}[f.Required]+" "+string(f.Fit))
			}
			if got := strings.Join(findings, "; "); report.Fit != test.fit || report.Declared != test.declared || got != test.findings {
				t.Errorf("got  %s, %t, %s\nwant %s, %t, %s", report.Fit, report.Declared, got, test.fit, test.declared, test.findings)
			}
		})
	}
}

func TestCheckCRDCoversEachServedVersion(t *testing.T) {
	crd := fromYAML[*apiextensionsv1.CustomResourceDefinition](t, `
spec:
  versions:
  - {name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: false}
  - {name: v3, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: string}}}}}`)
	for preserve, want := range map[bool]string{false: "v1 would be pruned, v3 clashes, ", true: "v1 cannot tell, v3 clashes, "} {
		crd.Spec.PreserveUnknownFields = preserve
		got := ""
		for _, report := range defineListening(t).CheckCRD(crd) {
			got += fmt.Sprintf("%s %s, ", report.Version, report.Fit)
		}
		if got != want {
			t.Errorf("with preserveUnknownFields %t: got %q, want %q", preserve, got, want)
		}
	}
}
