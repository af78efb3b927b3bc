package cli

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/duckwatch/duckwatch/internal/version"
)

func newConnectionFlags() *genericclioptions.ConfigFlags {
	// Without this, a missing kubeconfig means whatever listens on localhost:8080.
	clientcmd.ClusterDefaults = clientcmdapi.Cluster{}
	flags := genericclioptions.NewConfigFlags(true)
	flags.CacheDir = nil // nothing is cached on disk
	return flags
}

var errNoCluster = errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or choose a current context")

func (a *app) kubeconfig() clientcmd.ClientConfig {
	if a.clientConfig != nil {
		return a.clientConfig
	}
	return a.connection.ToRawKubeConfigLoader()
}

// sharedOverrides are the connection flags that hold for each of several contexts.
func (a *app) sharedOverrides() *clientcmd.ConfigOverrides {
	f := a.connection
	extra := map[string][]string{}
	for _, pair := range *f.ImpersonateUserExtra {
		if key, value, ok := strings.Cut(pair, "="); ok {
			extra[key] = append(extra[key], value)
		}
	}
	return &clientcmd.ConfigOverrides{
		Context:     clientcmdapi.Context{Namespace: *f.Namespace},
		AuthInfo:    clientcmdapi.AuthInfo{Impersonate: *f.Impersonate, ImpersonateUID: *f.ImpersonateUID, ImpersonateGroups: *f.ImpersonateGroup, ImpersonateUserExtra: extra},
		ClusterInfo: clientcmdapi.Cluster{InsecureSkipTLSVerify: *f.Insecure, DisableCompression: *f.DisableCompression},
		Timeout:     *f.Timeout,
	}
}

// restConfig resolves the connection flags, the kubeconfig or the pod's service account.
func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, err
	}
	// The commands bound their own parallelism, and the server has its own fairness.
	config.QPS = -1
	config.Wrap(a.wrapTransport)
	config.UserAgent = fmt.Sprintf("duckwatch/%s (%s/%s)", version.String(), runtime.GOOS, runtime.GOARCH)
	config.WarningHandler = rest.NewWarningWriter(noteWriter{a}, rest.WarningWriterOptions{Deduplicate: true})
	if a.ignoresWarnings {
		config.WarningHandler = rest.NoWarnings{}
	}
	return config, nil
}

// namespace returns that of -n or else of the context, and whether -n gave it.
func (a *app) namespace() (name string, explicit bool, err error) {
	name, explicit, err = a.kubeconfig().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		err = errNoCluster
	}
	return name, explicit, err
}

// A noteWriter sends whole lines to stderr by way of notef.
type noteWriter struct{ *app }

func (w noteWriter) Write(line []byte) (int, error) {
	w.notef("%s", w.about(strings.TrimSuffix(string(line), "\n")))
	return len(line), nil
}
