//go:build e2e

package informers

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/shardtest"
)

func TestShardsOnAServerThatIgnoresThem(t *testing.T) {
	names := strings.Fields("shop bank mail search billing games maps music")
	for _, name := range names {
		if _, err := server.Client().CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	everyWay(t, func(e env) {
		kind, byNamespace := fixture.Install(e.T, server.Config()), !e.direct
		if copies := shardtest.Check(e.T, kind, names, e.proxy, e.factory(server.Config()).Client(), byNamespace); copies < 3.9 {
			e.Errorf("the server has filtered: it sent the collection %.1f times", copies)
		}
	})
}
