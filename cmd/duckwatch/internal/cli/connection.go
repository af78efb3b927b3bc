package cli

import (
	"errors"
	"fmt"
	"runtime"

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

// restConfig resolves the connection flags, the kubeconfig or the pod's service account.
func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.connection.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, err
	}
	// The commands bound their own parallelism, and the server has its own fairness.
	config.QPS = -1
	config.UserAgent = fmt.Sprintf("duckwatch/%s (%s/%s)", version.String(), runtime.GOOS, runtime.GOARCH)
	config.WarningHandler = rest.NewWarningWriter(noteWriter{a}, rest.WarningWriterOptions{Deduplicate: true})
	if a.ignoresWarnings {
		config.WarningHandler = rest.NoWarnings{}
	}
	return config, nil
}

// namespace returns that of -n or else of the context, and whether -n gave it.
func (a *app) namespace() (name string, explicit bool, err error) {
	name, explicit, err = a.connection.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		err = errNoCluster
	}
	return name, explicit, err
}

// A noteWriter sends whole lines to stderr by way of notef.
type noteWriter struct{ *app }

func (w noteWriter) Write(line []byte) (int, error) {
	w.notef("%s", line[:max(len(line)-1, 0)])
	return len(line), nil
}
