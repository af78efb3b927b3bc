package watchproxy

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/apis"
	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/internal/jsonscan"
)

// ownContainer decodes itself, out of the plan's sight.
type ownContainer corev1.Container

func (c *ownContainer) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, (*corev1.Container)(c))
}

type costly struct {
	Quantity  *resource.Quantity
	Embedded  resource.QuantityValue
	Array     [1]resource.Quantity
	IntKeys   map[int]resource.Quantity
	Hint      apis.Hint[corev1.ResourceList]
	Container ownContainer
	Int       *big.Int
	Rat       *big.Rat
	Schema    apiextensionsv1.JSONSchemaProps
	Lists     map[string][]int
}

func TestValuesThatWouldStallAStreamAreMalformed(t *testing.T) {
	const exponent, length = "exponent beyond ±324", "over 1000 characters"
	digits := strings.Repeat("1", 1001)
	nested := func(n int) string {
		return strings.Repeat(`{"items":`, n) + `{"title":"\"{["}` + strings.Repeat("}", n)
	}
	for members, want := range map[string]string{
		`"quantity":"1e-324"`:                                       "",
		`"quantity":1.7e308`:                                        "",
		`"quantity":"2Ei"`:                                          "",
		`"quantity":"` + digits[1:] + `"`:                           "",
		`"quantity":"` + digits + `"`:                               length,
		`"quantity":"1e-325"`:                                       exponent,
		`"quantity":" 1E+00099999 "`:                                exponent,
		`"quantity":"1e-99999999999999999999"`:                      exponent,
		`"embedded":"1e-99999"`:                                     exponent,
		`"embedded":1e308`:                                          "",
		`"array":["1e-99999"]`:                                      exponent,
		`"intKeys":{"1":"1e-99999"}`:                                exponent,
		`"hint":{"cpu":"1e-99999"}`:                                 exponent,
		`"container":{"resources":{"LIMITS":{"cpu":"1e-99999"}}}`:   exponent,
		`"container":{"image":"1e99999","resources":{"limits":{}}}`: "",
		`"Quantity":"1e-99999","quantity":"1"`:                      exponent,
		`"int":"` + digits + `"`:                                    length,
		`"rat":"1\u0070-99_999"`:                                    exponent,
		`"schema":` + nested(200):                                   "",
		`"schema":` + nested(201):                                   "deeper than 200 levels",
		`"lists":{"` + digits + `":[true]}`:                         `1…"][0]`,
	} {
		for reader, obj := range everyReader(t, &Source{Shape: duck.ShapeOf(&spec[costly]{})}, `{"spec":{`+members+`}}`) {
			if status := duck.Failure(obj); (status == nil) != (want == "") || (status != nil && !strings.Contains(status.Message, want)) {
				t.Errorf("%s, %.60s: %.200v, want %q", reader, members, status, want)
			}
		}
	}
}

func TestProtobufRefusesTheQuantitiesThatJSONDoes(t *testing.T) {
	d, quick := sampleDeployment("a"), resource.MustParse("123456789")
	d.APIVersion, d.Kind = "apps/v1", "Deployment"
	pod := &d.Spec.Template.Spec
	pod.Containers = append(pod.Containers, corev1.Container{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": quick}}})
	pod.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &quick}}}}
	slowed := func(data []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return bytes.ReplaceAll(data, []byte("123456789"), []byte("1e-999999"))
	}
	r := protobufFor(deployments, &duckv1.WithPod{})
	want, err1 := r.fromStream(jsonscan.New(bytes.NewReader(slowed(json.Marshal(d)))))
	got, err2 := r.object(slowed(d.Marshal()))
	if err1 != nil || err2 != nil || len(duck.Failure(want).Details.Causes) != 2 {
		t.Fatal(err1, err2, duck.Failure(want))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-JSON +protobuf):\n%s", diff)
	}
}

// BenchmarkSlowestQuantities reads a megabyte of each kind of quantity that is just within the limits.
func BenchmarkSlowestQuantities(b *testing.B) {
	for name, text := range map[string]string{"plain": "1", "small": "1e-324", "large": "1111111111111111111e324", "long": strings.Repeat("1", 1000)} {
		body := []byte(`{"spec":[` + strings.Repeat(`"`+text+`",`, 1<<20/(len(text)+3)) + `"1"]}`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			c := newConverter(&Source{Shape: duck.ShapeOf(&spec[[]resource.Quantity]{})})
			for b.Loop() {
				if obj, err := c.fromStream(jsonscan.New(bytes.NewReader(body))); err != nil || duck.IsStandIn(obj) {
					b.Fatal(err, duck.Failure(obj))
				}
			}
		})
	}
}
