//go:build e2e

package serve

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/test/internal/servetest"
)

func TestDeadConversionWebhookIsNamed(t *testing.T) {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer webhook.Close()
	widgets := fixture.Install(t, api.Config(), addressable)
	put(t, widgets, "", "a")
	crds := fixture.For(t, api.Config(), apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	crd := crds.Get(t, "", widgets.CRD().Name).Object
	spec := crd["spec"].(map[string]any)
	second := widgets.CRD().Spec.Versions[0]
	second.Name, second.Storage = "v2", false
	spec["versions"] = append(spec["versions"].([]any), second)
	spec["conversion"] = apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig: &apiextensionsv1.WebhookClientConfig{
			URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}),
		},
	}}
	crds.Put(t, crd)
	defer func() { // or its objects could not be deleted
		spec["conversion"] = apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
		crds.Put(t, crd)
	}()

	began := time.Now()
	servetest.Start(t, adminKubeconfig(t)).Await(t, 503, listAll, "(failed)", "conversion webhook for")
	t.Log("the cause was given after", time.Since(began))
	caller := startDelegated(t, adminKubeconfig(t)).As(api.Config().BearerToken)
	caller.Await(t, 503, listAll, "its conversion webhook fails")
	wantNoMention(t, "the answer", caller.Want(t, 503, listAll).Body, "127.0.0.1")
}
