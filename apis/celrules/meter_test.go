package celrules_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/duckwatch/duckwatch/apis/celrules"
	"github.com/duckwatch/duckwatch/duck"
)

// doubled repeats a step that makes x twice as large.
func doubled(start, step string) string {
	return "[" + start + "]" + strings.Repeat(".map(x, "+step+")", 50)
}

// Without a bound, each of these takes from seconds to years, or more memory than there is.
var costly = map[string]string{
	"sets":                   `sets.equivalent(status.names, status.names)`,
	"sets of objects":        `sets.contains(status.objects, status.objects)`,
	"in, in a loop":          `status.names.all(a, a in status.names)`,
	"loops":                  `status.names.all(a, status.names.all(b, true)) || true`,
	"loops with no call":     `status.names.map(a, status.names.filter(b, false)) != []`,
	"lists in loops":         `status.names.map(a, status.names.map(b, [a, b, a, b])) != []`,
	"maps in loops":          `status.names.map(a, status.names.map(b, {a: b})) != []`,
	"equality in a loop":     `status.names.all(a, status.objects == status.objects)`,
	"equality of a tree":     doubled("0", "[x, x]") + `.all(x, optional.of(x) == optional.of(x))`,
	"a doubled string":       doubled("'ab'", "x + x") + ` != []`,
	"a doubled list":         doubled("[1]", "x + x") + `.all(x, 2 in x)`,
	"sums of lists":          `status.names.map(a, status.names + [a]) != []`,
	"replace":                `status.text.replace('a', status.text) != ''`,
	"replace of nothing":     `status.text.replace('', status.text, 50000) != ''`,
	"join":                   `status.names.join(status.text) != ''`,
	"split":                  `status.names.map(a, status.text.split('')) != []`,
	"format of a tree":       doubled("0", "[x, x]") + `.all(x, '%s'.format([x]) != '')`,
	"format of digits":       `status.names.map(a, '%.999999f'.format([1.0])) != []`,
	"indexOf":                `(status.text + status.text).indexOf(status.text + 'b') < 0`,
	"matches":                `status.text.matches('(a?){1000}(a?){1000}b')`,
	"patterns":               `status.names.all(a, !a.matches('\\pL{900}\\pN{900}'))`,
	"a pattern as data":      `status.text.matches(status.text + 'b')`,
	"runes":                  `status.names.all(a, status.text.upperAscii().charAt(0) == 'A')`,
	"size":                   `status.names.all(a, size(status.text) > 0)`,
	"quote":                  doubled(`'"'`, "strings.quote(x)") + ` != []`,
	"base64":                 doubled("status.text", "base64.encode(bytes(x))") + ` != []`,
	"long keys":              `status.names.exists(a, status.names.exists(b, status[status.text]))`,
	"short loops over a map": `status.names.all(a, status.byName.exists(b, true))`,
	"time zones":             `status.names.all(a, timestamp(0).getHours('Europe/Paris') == 1)`,
}

func largeJudge(t testing.TB, current string) func() duck.Diagnosis {
	t.Helper()
	var set celrules.Set
	if err := set.Load("rules.yaml", strings.NewReader(fmt.Sprintf(`{%s, current: %q}`, forDatabases, current))); err != nil {
		t.Fatal(err)
	}
	var names, objects []any
	byName := map[string]any{}
	for i := range 20_000 {
		names, objects = append(names, fmt.Sprint("name-", i)), append(objects, map[string]any{"n": int64(i), "ready": true})
		byName[fmt.Sprint(i)] = true
	}
	obj := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{
		"names": names, "some": names[:1000], "objects": objects, "byName": byName, "text": strings.Repeat("a", 100_000),
	}}}
	diagnose := set.Rules()[0].Diagnose
	return func() duck.Diagnosis { return diagnose(obj) }
}

func TestOneEvaluationIsBounded(t *testing.T) {
	for name, current := range costly {
		t.Run(name, func(t *testing.T) {
			judge := largeJudge(t, current)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			d := judge()
			runtime.ReadMemStats(&after)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; d.Reason != "RuleError" || !strings.Contains(d.Message, "more than about") || allocated > 100 {
				t.Errorf("got %+v after %d MB", d, allocated)
			}
		})
	}
}

func TestLargeObjectsFitTheBound(t *testing.T) {
	for _, current := range []string{
		`status.objects.all(o, o.ready && o.n >= 0)`,
		`status.objects.filter(o, o.ready).map(o, o.n).size() == 20000`,
		`sets.equivalent(status.some, status.some) && sets.contains(status.names, ['name-7'])`,
		`status.objects == status.objects && 'name-7' in status.names`,
		`status.names.all(a, a.startsWith('name') && status.objects != [] && size(status.names) > 0 && a != status.text)`,
		`status.text.replace('a', 'bc').matches('^(bc)+$') && status.names.join(',').split(',').size() == 20000`,
		`status.some.all(a, a.matches('^name-[0-9]+$'))`,
	} {
		if d := largeJudge(t, current)(); d.Health != duck.Healthy {
			t.Errorf("%s: %+v", current, d)
		}
	}
}

// BenchmarkTheBound shows what a whole budget takes, however it is spent.
func BenchmarkTheBound(b *testing.B) {
	for name, current := range costly {
		b.Run(name, func(b *testing.B) {
			judge := largeJudge(b, current)
			b.ReportAllocs()
			for b.Loop() {
				judge()
			}
		})
	}
}
