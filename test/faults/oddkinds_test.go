package faults

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/duckwatch/duckwatch/informerfactory"
	"github.com/duckwatch/duckwatch/test/internal/faultproxy"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
	"github.com/duckwatch/duckwatch/watchproxy"
)

func TestAMetadataListLooksUpItsKindOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, server.Config(), "direct", faultproxy.Options{})
	r.Install(t, fixture.Names("Goose", "geese"), func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Names.ListKind = "Gaggle" })
	r.PutMany(t, 6, func(i int) map[string]any { return widget(fmt.Sprint("w", i), "a") })
	r.usePagedLists(2)
	f := informerfactory.New(r.client, informerfactory.Options{})
	defer f.Close()
	lease, err := informerfactory.Acquire[*metav1.PartialObjectMetadata](t.Context(), f, r.GVR(), informerfactory.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	r.put("watched", "a")
	r.eventually(func() error {
		_, err := lease.Get(t.Context(), "default", "watched")
		return err
	})
	if pages, all := r.count(faultproxy.List), r.proxy.RequestsFor(faultproxy.List, r.GVR()); pages != 3 || len(all) != 4 {
		t.Errorf("want three pages and one lookup: %v", all)
	}
	geese, _ := lease.List("", nil)
	whole, _ := r.acquire(f, informerfactory.Scope{}, func(event) {}).List("", nil)
	for n := range 7 {
		if geese[n].Kind != "Goose" || whole[n].Kind != "Goose" {
			t.Errorf("got a %s and a %s", geese[n].Kind, whole[n].Kind)
		}
	}
}

type warnings struct {
	mu    sync.Mutex
	texts []string
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

func TestADeprecatedVersionsWarningIsPassedOn(t *testing.T) {
	t.Parallel()
	const text = "use v2"
	kind := fixture.Install(t, server.Config(), func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Deprecated, crd.Spec.Versions[0].DeprecationWarning = true, new(text)
	})
	config, heard := server.Config(), &warnings{}
	config.WarningHandler = heard
	client, err := watchproxy.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	f := informerfactory.New(client, informerfactory.Options{})
	_, err = informerfactory.Acquire[addressable](t.Context(), f, kind.GVR(), informerfactory.Scope{})
	if f.Close(); err != nil || !slices.Contains(heard.texts, text) {
		t.Errorf("got the warnings %q, and %v", heard.texts, err)
	}
}
