package watchproxy_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/flowcontrol"
)

type countingLimiter struct {
	flowcontrol.RateLimiter
	waits int
}

func (l *countingLimiter) Wait(context.Context) error {
	l.waits++
	return nil
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

const emptyList = `{"kind":"WidgetList","apiVersion":"example.com/v1","items":[]}`

func TestClientHonoursTheConfig(t *testing.T) {
	echo, err := exec.LookPath("echo")
	if err != nil {
		t.Skip("an exec credential needs the echo program")
	}
	bothSources(t, func(t *testing.T, connect connect) {
		requests := make(chan string, 2)
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests <- fmt.Sprint(r.URL, " ", r.Header["Authorization"], r.Header["Impersonate-User"], r.Header["User-Agent"])
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Warning", `299 - "deprecated"`)
			_, _ = io.WriteString(w, emptyList)
		}))
		defer server.Close()
		limiter, warned := &countingLimiter{}, &warnings{}
		source := connect(t, &rest.Config{
			Host:            server.URL + "/clusters/one",
			TLSClientConfig: rest.TLSClientConfig{CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			ExecProvider: &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: echo,
				Args: []string{`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"minted"}}`},
			},
			Impersonate: rest.ImpersonationConfig{UserName: "reader"},
			UserAgent:   "mine", RateLimiter: limiter, WarningHandler: warned,
		})
		source.Namespace = "shop"
		if _, err := source.List(t.Context(), metav1.ListOptions{Limit: 5, LabelSelector: "a=b"}); err != nil {
			t.Fatal(err)
		}
		stream, err := source.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "3"})
		if err != nil {
			t.Fatal(err)
		}
		stream.Close()

		const path, headers = "/clusters/one/apis/example.com/v1/namespaces/shop/widgets?", " [Bearer minted] [reader] [mine]"
		want := []string{path + "labelSelector=a%3Db&limit=5" + headers, path + "resourceVersion=3&watch=true" + headers}
		if diff := cmp.Diff(want, []string{<-requests, <-requests}); diff != "" {
			t.Errorf("requests (-want +got):\n%s", diff)
		}
		if limiter.waits != 1 || len(*warned) != 2 {
			t.Errorf("%d waits and warnings %q; want a wait for the list alone, and a warning for each", limiter.waits, *warned)
		}
	})
}

func TestClientUsesTheProxy(t *testing.T) {
	origin := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the request went around the proxy") })
	proxy, _ := url.Parse(serve(t, answer(emptyList)).Host)
	origin.Proxy = http.ProxyURL(proxy)
	if _, err := direct(t, origin).List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Error(err)
	}
}
