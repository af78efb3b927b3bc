package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	texts := []string{
		"a: &a {b: 1, c: 1}\nd: &d {b: 2, e: 2}\nf: {<<: [*a, *d], c: 3}\ng: {b: 3, <<: *a}\nh: {'<<': *a}",
		"&k a: |\n  yes\nb: >-\n  no\nc: {*k : []}\nd: {}",
	}
	for scalar := range strings.SplitSeq(`y|No|ON|oFF|"yes"|!!str on|!!bool yes|True|~|null|=|<<|0644|0o17|0x1F|0b11|1_000|+1|08|1.0|1.5|1e3|-0.0|.5|`+
		`9223372036854775807|18446744073709551615|1e30|1:30|2026-01-02|2026-01-02T03:04:05+01:00|!!timestamp 2026-01-02|`+
		`!!binary aGk=|!!binary /w==|!!float 1|!!int "1"|!!int a|!Ref a|!Ref 1|.nan|"\xe9\0"`, "|") {
		texts = append(texts, "a: "+scalar)
	}
	for key := range strings.SplitSeq("on|n|1|0x10|1.5|2026-01-02|~|[a]|''", "|") {
		texts = append(texts, key+": a")
	}
	for _, text := range texts {
		var want any
		raw, wantErr := yaml.YAMLToJSON([]byte(text))
		if wantErr == nil {
			wantErr = utiljson.Unmarshal(raw, &want)
		}
		got, err := Documents(strings.NewReader(text))
		if (err == nil) != (wantErr == nil) {
			t.Errorf("%q: %v; kubectl says %v", text, err, wantErr)
		} else if diff := cmp.Diff([]any{want}, got); err == nil && diff != "" {
			t.Errorf("%q (-kubectl +ours):\n%s", text, diff)
		}
	}
}
