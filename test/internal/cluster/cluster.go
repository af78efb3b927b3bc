// Package cluster runs a full kube-apiserver on an embedded etcd, for tests
// and benchmarks that need built-in kinds, RBAC or service-account tokens.
//
// With [Options.Controllers], rollouts really run. Without, nothing else of a
// cluster does: Pods can be created and stay Pending, Deployments make no Pods,
// and owner references collect no garbage. A deleted namespace stays Terminating
// unless [Options.Scheduler] is set. Aggregated ClusterRoles such as view, edit
// and admin have no rules: grant rules directly.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/duckwatch/duckwatch/test/internal/etcd"
	"github.com/duckwatch/duckwatch/test/internal/serving"
)

// Options configure a Server.
type Options struct {
	// ExtraArgs follow kube-apiserver's other flags, and so override them.
	ExtraArgs []string
	// Controllers adds kube-controller-manager, with the controllers of the
	// workloads, Jobs, CronJobs, disruption budgets and garbage, and one Node.
	// No container runs there: a Pod's status follows from the names of its
	// images. See [ImageMissing].
	Controllers bool
	// Scheduler adds to Controllers kube-scheduler, the controllers of volumes,
	// endpoints and namespaces, and the default class [StorageClass]. A Pod then
	// waits for its claims and for room on the Node, whatever its images are.
	Scheduler bool
}

// Server is a running kube-apiserver. It is killed if this process dies.
type Server struct {
	binary      string
	extraArgs   []string
	dir         string
	addr        string
	credentials serving.Credentials
	etcd        *etcd.Server
	client      *kubernetes.Clientset
	// These are set for the second server of a Pair.
	etcdEndpoint, logName string

	mu        sync.Mutex // Orders Stop and Restart.
	process   *process
	manager   *process
	scheduler *process
	kubelet   *kubelet
	stopped   bool
}

// New starts a Server that stops when the test ends. Starting takes seconds,
// so most packages share one from TestMain instead.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context(), Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

// Start returns once the Server is ready and has its default namespace. The
// context governs only this call: the Server runs until Stop.
func Start(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{extraArgs: opts.ExtraArgs}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start kube-apiserver: %w", err), s.Stop())
	}
	if opts.Controllers {
		if err := s.startControllers(ctx, opts.Scheduler); err != nil {
			return nil, errors.Join(fmt.Errorf("start the controllers: %w", err), s.Stop())
		}
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.binary, err = find("kube-apiserver"); err != nil {
		return err
	}
	if err = s.writeCredentials(); err != nil {
		return err
	}
	if s.etcd, err = etcd.Start(ctx); err != nil {
		return err
	}
	listener, err := serving.Listen()
	if err != nil {
		return err
	}
	s.addr = listener.Addr().String()
	if err = listener.Close(); err != nil {
		return err
	}
	if s.client, err = kubernetes.NewForConfig(s.Config()); err != nil {
		return err
	}
	return s.run(ctx)
}

func (s *Server) writeCredentials() (err error) {
	if s.credentials, err = serving.NewCredentials(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "duckwatch-cluster-"); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(s.path("tls.crt"), s.credentials.Cert, 0o600),
		os.WriteFile(s.path("tls.key"), s.credentials.Key, 0o600),
		os.WriteFile(s.path("tokens.csv"), []byte(s.credentials.Token+",admin,admin,system:masters\n"), 0o600),
	)
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) run(ctx context.Context) error {
	host, port, err := net.SplitHostPort(s.addr)
	if err != nil {
		return err
	}
	args := append([]string{
		"--etcd-servers=" + cmp.Or(s.etcdEndpoint, s.etcd.Endpoint()),
		"--etcd-prefix=" + etcd.Prefix,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none", // It refuses a loopback address.
		"--tls-cert-file=" + s.path("tls.crt"),
		"--tls-private-key-file=" + s.path("tls.key"),
		"--token-auth-file=" + s.path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://" + s.addr,
		"--service-account-key-file=" + s.path("tls.key"),
		"--service-account-signing-key-file=" + s.path("tls.key"),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--disable-admission-plugins=ServiceAccount", // No controller makes the account that Pods default to.
	}, s.extraArgs...)
	if s.process, err = startProcess(s.binary, args, s.path(cmp.Or(s.logName, "kube-apiserver.log"))); err != nil {
		return err
	}
	return s.process.await(ctx, func(ctx context.Context) error {
		if err := serving.WaitReady(ctx, s.Config()); err != nil {
			return err
		}
		return serving.Poll(ctx, func() error {
			_, err := s.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
			return err
		})
	})
}

// Config returns a fresh client configuration with full access and no rate limit.
func (s *Server) Config() *rest.Config { return s.credentials.Config(s.addr) }

// Client returns a clientset with full access.
func (s *Server) Client() *kubernetes.Clientset { return s.client }

// EtcdEndpoint returns etcd's client URL. Keys start with etcd.Prefix.
func (s *Server) EtcdEndpoint() string { return s.etcd.Endpoint() }

// WriteKubeconfig writes a kubeconfig with full access. The file must not exist.
func (s *Server) WriteKubeconfig(path string) error {
	return serving.WriteKubeconfig(path, "cluster", s.Config())
}

// InstallCRD creates crd and returns once it is served and in discovery.
func (s *Server) InstallCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	return serving.InstallCRD(ctx, s.Config(), crd)
}

// Restart kills kube-apiserver and starts it again. The data, port,
// certificate and tokens stay, so existing clients carry on.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("restart kube-apiserver: it has been stopped")
	}
	s.process.kill()
	if err := s.run(ctx); err != nil {
		return fmt.Errorf("restart kube-apiserver: %w", err)
	}
	return nil
}

// Stop kills kube-apiserver and any controllers, and deletes the data. It may
// be called more than once.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.kubelet.stop()
	s.scheduler.kill()
	s.manager.kill()
	s.process.kill()
	err := os.RemoveAll(s.dir)
	if s.etcd != nil {
		err = errors.Join(err, s.etcd.Stop())
	}
	return err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
