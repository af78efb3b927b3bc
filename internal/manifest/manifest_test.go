package manifest

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const (
		a, b         = `{"apiVersion": "v1", "kind": "Pod", "n": 9007199254740993}`, `{"apiVersion": "v1", "kind": "Pod", "n": "é"}`
		yamlA, yamlB = "apiVersion: v1\nkind: Pod\n'n': 9007199254740993\n", "apiVersion: v1\nkind: Pod\n'n': é\n"
		yaml         = yamlA + "---\n" + yamlB
	)
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	logs := "\n==== START logs for container c of pod n/p ====\n" + a + "\n==== END logs for container x of pod n/p ====\n{cut short==== END logs for container c of pod n/p ====\n"
	want := []*unstructured.Unstructured{
		{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "n": int64(9007199254740993)}},
		{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "n": "é"}},
	}
	for name, text := range map[string]string{
		"YAML":                                  yaml,
		"comments and empty documents":          "# title\n---\n---\n" + yamlA + "--- # next\n# nothing\n---\n" + yamlB + "---\n",
		"CRLF":                                  strings.ReplaceAll(yaml, "\n", "\r\n"),
		"a byte-order mark":                     "\ufeff" + a + b,
		"UTF-16LE":                              utf16(unicode.LittleEndian, yaml),
		"UTF-16BE":                              utf16(unicode.BigEndian, a+"\n"+b),
		"JSON with logs":                        a + logs + b,
		"YAML with logs":                        yamlA + logs + "---\n" + yamlB + "Cluster info dumped to standard output\n",
		"logs in UTF-16":                        utf16(unicode.LittleEndian, a+logs+b),
		"a log that is no text, and has no end": a + b + "\n==== START logs for container c of pod n/p ====\n\xff\x00{",
		"JSON lines":                            a + "\n\n" + b + "\n",
		"JSON between separators":               a + "\n---\n" + b,
		"JSON lines with comments":              "# title\n" + a + "\n  // next\n" + b,
		"a JSON array":                          "[" + a + ", " + b + "]",
		"a List":                                `{"kind": "List", "items": [` + a + `, {"kind": "List", "items": [` + b + `]}]}`,
		"a list of a built-in kind":             `{"apiVersion": "v1", "kind": "PodList", "items": [{"n": 9007199254740993}, {"n": "é"}]}`,
		"CR":                                    strings.ReplaceAll(yaml, "\n", "\r"),
		"directives":                            "%YAML 1.1\n---\n" + yamlA + "...\n%YAML 1.2\n%TAG !e! tag:example.com,2000:\n---\n" + yamlB + "...\n",
		"documents on the separators":           "--- " + a + "\n--- !!map\n" + yamlB,
		"YAML that starts as JSON":              "{apiVersion: v1, kind: Pod, 'n': 9007199254740993}\n---\n" + b,
		"a repeat in YAML":                      yamlA + "kind: 'Pod'\n---\n" + yamlB,
		"a repeat in JSON":                      `{"kind": "Pod", ` + a[1:] + b,
		"a merge key":                           "kind: List\nitems:\n- &a " + a + "\n- {<<: *a, 'n': é}",
	} {
		got, err := Decode(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	const pod = `{"kind": "Pod"}` + "\n"
	for _, test := range []struct {
		text, want string
		kept       int
	}{
		{"kind: Pod\n---\na: b\nc: d: e\n", "yaml: line 4", 0},
		{pod + pod + `{"kind": Pod}`, "json: line 3", 0},
		{pod + `{"kind": `, "ends in the middle", 0},
		{"kind: Job\n---\n" + pod + pod, "yaml: line", 0},
		{"```yaml\nkind: Pod\n```", "line 1 is a Markdown fence", 0},
		{"kind: Pod\nspec:\n\ta: b", "line 3 is indented with a tab", 0},
		{"kind:\u00a0Pod\na: b", "line 1 has a no-break space", 0},
		{`{"kind": "Pod", "kind": "Job"}`, `duplicate field "kind"`, 0},
		{"kind: Secret\npassword: *hunter2\n", "a value starts with *", 0},
		{"kind: Pod\nkind: Job\n", `line 2: key "kind" is already set on line 1`, 0},
		{"kind: Pod\nyes: 1\n'true': 2\n", `line 3: key "true" is already set on line 2`, 0},
		{"kind: Pod\na: {b: 1}\na: {b: '1'}\n", `line 3: key "a" is already set on line 2`, 0},
		{"a: &a [*a]", "inside its own anchor", 0},
		{"a: {{ .Values.a }}", "line 1: a key must be a string", 0},
		{"<<: 1", "line 1: << takes a mapping", 0},
		{"a: .inf", "line 1: JSON has no infinity", 0},
		{`{"a": 1e999}`, "out of range", 0},
		{"kind: Caf\xe9\n", "save it as UTF-8", 0},
		{"k\x00i\x00n\x00d\x00", "byte-order mark", 0},
		{"kind: Pod\n---\nreplicas: 3\n---\nkind: Job", "document 2 has no kind", 2},
		{"just words", "document 1 is a string", 0},
		{`{"kind": "List", "items": [` + pod + `, 3]}`, "document 1, item 2 is an integer", 1},
		{`{"kind": "List", "items": {}}`, "not a list", 0},
		{strings.Repeat(`{"a":`, 10001), "exceeded max depth", 0},
		{"a: " + strings.Repeat("[", 10001), "exceeded max depth", 0},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 2000) + "]", "aliases expanded", 0},
	} {
		objects, err := Decode(strings.NewReader(test.text))
		if err == nil || !strings.Contains(err.Error(), test.want) || len(objects) != test.kept {
			t.Errorf("%.40q: %d objects, %v; want %d, and %q", test.text, len(objects), err, test.kept, test.want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Decode(endless{}); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("the error is %v, want the limit", err)
	}
}

func TestFilesGoesOnAfterABadOne(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"d/a.yaml": "{", "d/b.YML": "kind: B", "d/c.txt": "kind: C", "d/e/f.json": `{"kind": "F"}`, "none/README": ""} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]string{
		false: "absent! d/a.yaml! d/b.YML=B none! stdin=S d/c.txt=C",
		true:  "absent! d/a.yaml! d/b.YML=B d/e/f.json=F none! stdin=S d/c.txt=C",
	} {
		var stdin io.Reader = strings.NewReader("kind: S")
		var got []string
		for file := range Files([]string{"absent", "d", "none", Stdin, "d/c.txt"}, stdin, Options{Recursive: recursive}) {
			if file.Err != nil {
				got = append(got, file.Name+"!")
			} else {
				got = append(got, file.Name+"="+file.Objects[0].GetKind())
			}
		}
		if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
			t.Errorf("recursive %t (-want +got):\n%s", recursive, diff)
		}
	}
}
