package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestANumberThatDoesNotFitGetsTrueWords(t *testing.T) {
	type numbers struct {
		Small  *int8
		Count  uint32
		Large  int64
		Ratio  float32
		Port   *intstr.IntOrString
		Quoted int `json:",string"`
		Text   string
	}
	for _, tc := range []struct {
		field string
		value any
		want  string
	}{
		{"Small", int64(300), "an integer (int8), found an integer out of range"},
		{"Count", int64(-1), "an integer (uint32), found an integer out of range"},
		{"Large", 1e30, "an integer (int64), found an integer out of range"},
		{"Large", 1.5, "an integer (int64), found a fractional number"},
		{"Ratio", 1e300, "a number, found an integer out of range"},
		{"Port", int64(1 << 40), "an integer or a string, found an integer out of range"},
		{"Port", 1.5, "an integer or a string, found a fractional number"},
		{"Quoted", int64(1), "a string holding a value of type int, found an integer"},
		{"Text", int64(1), "a string, found an integer"},
	} {
		wrong := Decode(map[string]any{tc.field: tc.value}, &numbers{})
		if len(wrong) != 1 {
			t.Fatalf("%s: %v gave %v", tc.field, tc.value, wrong)
		}
		if got := wrong[0].Node.Expected() + ", found " + wrong[0].Found(); got != tc.want {
			t.Errorf("%s: %v gave %q, want %q", tc.field, tc.value, got, tc.want)
		}
	}
}
