//go:build e2e

package cluster_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/duckwatch/duckwatch/test/internal/cluster"
	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCluster(t *testing.T) {
	server := cluster.New(t)
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	namespace, account := server.Namespace(t), server.ServiceAccount(t)
	fixture.For(t, server.Config(), pods).PutYAML(t, `{metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}`)
	fixture.Install(t, server.Config()).PutYAML(t, `metadata: {name: a}`)

	wantAccess := func(namespace string, want bool) {
		t.Helper()
		_, err := kubernetes.NewForConfigOrDie(account.Config()).CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		if want && err != nil || !want && !apierrors.IsForbidden(err) {
			t.Fatalf("list pods in %q: %v, want allowed: %t", namespace, err, want)
		}
	}
	wantAccess(namespace, false)
	local := account.Grant(t, namespace, cluster.Rule(pods, "list"))
	wantAccess(namespace, true)
	wantAccess("", false)
	everywhere := account.Grant(t, "", cluster.Rule(pods, "list"))
	local.Revoke(t)
	wantAccess("", true)

	must(t, server.Restart(t.Context()))
	out, err := exec.CommandContext(t.Context(), cluster.Kubectl(t),
		"--kubeconfig", account.Kubeconfig(t), "--cache-dir", t.TempDir(), "get", "pods", "-o", "name").CombinedOutput()
	if err != nil || string(out) != "pod/a\n" {
		t.Errorf("kubectl after a restart: %q, %v", out, err)
	}
	everywhere.Revoke(t)
	wantAccess(namespace, false)

	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: account.Token}}
	review, err = server.Client().AuthenticationV1().TokenReviews().Create(t.Context(), review, metav1.CreateOptions{})
	must(t, err)
	if review.Status.User.Username != account.User {
		t.Errorf("TokenReview: %+v, want user %s", review.Status, account.User)
	}
}

func TestStartSaysWhyItFailed(t *testing.T) {
	_, err := cluster.Start(t.Context(), cluster.Options{ExtraArgs: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-flag") {
		t.Errorf("with a bad flag: %v", err)
	}
	t.Setenv("PATH", t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", "")
	if _, err = cluster.Start(t.Context(), cluster.Options{}); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") {
		t.Errorf("with no binary: %v", err)
	}
}

func TestServerDiesWithItsProcess(t *testing.T) {
	if os.Getenv("CLUSTER_TEST_CHILD") != "" {
		fmt.Println(cluster.New(t).Config().Host)
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestServerDiesWithItsProcess$")
	child.Env = append(os.Environ(), "CLUSTER_TEST_CHILD=1", "TMPDIR="+t.TempDir())
	_, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	addr, ok := strings.CutPrefix(strings.TrimSpace(line), "https://")
	if !ok {
		t.Fatalf("the child printed %q", line)
	}

	must(t, child.Process.Kill())
	_ = child.Wait()
	fixture.Eventually(t, func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil
		}
		_ = conn.Close()
		return fmt.Errorf("%s is still listening", addr)
	})
}
