package pond

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdoptions "k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	generatedopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/healthz"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	basecompatibility "k8s.io/component-base/compatibility"

	"github.com/duckwatch/duckwatch/test/internal/etcd"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

const startTimeout = 2 * time.Minute

// building serialises the construction of servers, which writes to package
// variables of k8s.io/apiserver.
var building sync.Mutex

// runAPIServer serves on listener, which it takes over, and returns once ready.
func (s *Server) runAPIServer(ctx context.Context, listener net.Listener) (stop func() error, err error) {
	run, err := s.buildAPIServer(listener)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	runCtx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(runCtx) }()
	stop = func() error {
		cancel()
		return <-done
	}

	// A server that is stopped before its start-up hooks finish exits the whole
	// process. So ctx cannot cut this wait short, and a server that never gets
	// ready has to be left running.
	readyCtx, cancelReady := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancelReady()
	if err := serving.WaitReady(readyCtx, s.Config()); err != nil {
		return nil, fmt.Errorf("wait for the API server: %w", err)
	}
	if ctx.Err() != nil {
		return nil, errors.Join(context.Cause(ctx), stop())
	}
	return stop, nil
}

func (s *Server) buildAPIServer(listener net.Listener) (run func(context.Context) error, err error) {
	building.Lock()
	defer building.Unlock()

	generic, err := s.genericConfig(listener)
	if err != nil {
		return nil, err
	}
	codec := apiserver.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)
	storage := genericoptions.NewEtcdOptions(storagebackend.NewDefaultConfig(etcd.Prefix, codec))
	storage.StorageConfig.Transport.ServerList = []string{s.etcd.Endpoint()}
	storage.SkipHealthEndpoints = true
	if err := storage.ApplyTo(&generic.Config); err != nil {
		return nil, err
	}
	customStorage := &trackedStorage{
		RESTOptionsGetter: crdoptions.NewCRDRESTOptionsGetter(*storage, generic.ResourceTransformers, generic.StorageObjectCountTracker),
	}
	config := apiserver.Config{
		GenericConfig: generic,
		ExtraConfig: apiserver.ExtraConfig{
			CRDRESTOptionsGetter: customStorage,
			ServiceResolver:      noWebhooks{},
			AuthResolverWrapper:  func(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver { return noWebhooks{} },
		},
	}
	server, err := config.Complete().New(genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	server.GenericAPIServer.RegisterDestroyFunc(customStorage.closeAll)
	installDiscovery(server)
	return server.GenericAPIServer.PrepareRun().RunWithContext, nil
}

// genericConfig is built by hand because the stock options expect a
// kube-apiserver to delegate to, and watch its Services and ConfigMaps.
func (s *Server) genericConfig(listener net.Listener) (*genericapiserver.RecommendedConfig, error) {
	cert, err := dynamiccertificates.NewStaticCertKeyContent("pond", s.credentials.Cert, s.credentials.Key)
	if err != nil {
		return nil, err
	}
	c := genericapiserver.NewRecommendedConfig(apiserver.Codecs)
	c.SecureServing = &genericapiserver.SecureServingInfo{Listener: listener, Cert: cert, HTTP2MaxStreamsPerConnection: 1000}
	c.ExternalAddress = s.addr
	c.LoopbackClientConfig = s.Config()
	c.LoopbackClientConfig.BearerToken = rand.Text()
	c.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{
		s.credentials.Token: {Name: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}},
	}, nil)
	c.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	c.AdmissionControl = admission.NewChainHandler()
	c.EffectiveVersion = taggedVersion{compatibility.DefaultBuildEffectiveVersion()}
	c.MergedResourceConfig = apiserver.DefaultAPIResourceConfigSource()
	c.EnableProfiling = false
	c.EnableIndex = false
	// The default checks include one on klog, whose goroutine never ends.
	ping := healthz.PingHealthz
	c.HealthzChecks, c.LivezChecks, c.ReadyzChecks = []healthz.HealthChecker{ping}, []healthz.HealthChecker{ping}, []healthz.HealthChecker{ping}

	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions)
	namer := openapinamer.NewDefinitionNamer(apiserver.Scheme)
	c.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(definitions, namer)
	c.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(definitions, namer)
	return c, nil
}

// taggedVersion replaces the placeholder that Kubernetes' own build fills in,
// which clients that check the server's version cannot parse.
type taggedVersion struct {
	basecompatibility.EffectiveVersion
}

func (v taggedVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = fmt.Sprintf("v%s.%s.0+pond", info.Major, info.Minor)
	info.GitCommit = ""
	return info
}

var errNoWebhooks = errors.New("pond does not call conversion webhooks; use the CRD's storage version")

// noWebhooks accepts a CRD that names a conversion webhook, as many published
// ones do, and fails only the requests that would call it.
type noWebhooks struct{}

func (noWebhooks) ResolveEndpoint(string, string, int32) (*url.URL, error) {
	return nil, errNoWebhooks
}

func (noWebhooks) ClientConfigFor(string) (*rest.Config, error) {
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errNoWebhooks }
	return &rest.Config{Dial: refuse}, nil
}

func (n noWebhooks) ClientConfigForService(name, _ string, _ int) (*rest.Config, error) {
	return n.ClientConfigFor(name)
}
