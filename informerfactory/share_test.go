package informerfactory_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
)

func TestPartsAreSharedOnlyOnRequest(t *testing.T) {
	client := fake.NewSimpleDynamicClient(runtime.NewScheme(),
		widget("shop", "a", at("http://same")), widget("shop", "b", at("http://same")), widget("shop", "c", at("http://same")))
	copies := func(objects []any) int {
		addresses := map[*duckv1.Addressable]bool{}
		for _, obj := range objects {
			addresses[obj.(*duckv1.AddressableType).Status.Address] = true
		}
		return len(addresses)
	}
	for _, isOn := range []bool{false, true} {
		f := informerfactory.New(client, informerfactory.Options{ShareEqualParts: isOn})
		t.Cleanup(f.Close)
		informer, err := acquire[*duckv1.AddressableType](t, f, scope{}).Informer("")
		if err != nil {
			t.Fatal(err)
		}
		if got := copies(informer.GetStore().List()); (got < 3) != isOn {
			t.Errorf("with ShareEqualParts %v, three objects have %d addresses", isOn, got)
		}
	}
	informer, _, err := typedFactory(t, client).Get(t.Context(), widgets)
	if err != nil {
		t.Fatal(err)
	}
	if got := copies(informer.GetStore().List()); got != 3 {
		t.Errorf("in a TypedInformerFactory, three objects have %d addresses", got)
	}
}
