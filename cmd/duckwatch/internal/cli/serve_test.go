package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// The kubeconfig is empty, so a mistake that got through would still start nothing.
func TestServeRefusesBadFlags(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for args, want := range map[string]string{
		"goose":                           `unknown duck "goose"`,
		"--only":                          "--only needs the name of a duck",
		"--listen=8080":                   "not a host and port",
		"--listen=:0":                     "needs TLS",
		"--listen=:0 --delegate-access":   "needs TLS",
		"--tls-cert-file=a":               "go together",
		"--token-audience=a":              "needs --delegate-access",
		"--namespaces=":                   "--namespaces is empty",
		"--namespaces=a,":                 `"" is not the name of a namespace`,
		"--namespace=Team":                `"Team" is not the name of a namespace`,
		"--selector=":                     "--selector is empty",
		"--selector=a=(":                  "--selector: ",
		"--shard=":                        "--shard is empty",
		"--shard=4/4":                     "from 0 to N-1",
		"--shard=0/0":                     "from 0 to N-1",
		"--shard=1":                       "is not I/N",
		"--shard-by=namespace":            "needs --shard",
		"--shard=0/2 --shard-by=name":     "neither uid nor namespace",
		"--max-clients=0":                 "at least 1",
		"--max-backlog=0":                 "must be positive",
		"--recheck-interval=0s":           "must be positive",
		"--heartbeat-interval=10ms":       "at least 1s",
		"--stall-timeout=0s":              "must be positive",
		"--object-metrics":                "needs the name of a duck",
		"--max-object-metrics=0":          "at least 1",
		"--log-level=loud":                "--log-level",
		"conditions --listen=127.0.0.1:0": "no cluster is configured",
	} {
		var stderr bytes.Buffer
		line := append([]string{"duckwatch", "serve", "--kubeconfig", kubeconfig}, strings.Fields(args)...)
		if status := Main(t.Context(), line, genericiooptions.IOStreams{Out: &stderr, ErrOut: &stderr}); status != exitIncomplete || !strings.Contains(stderr.String(), want) {
			t.Errorf("serve %s: status %d and %q, want 2 and %q", args, status, stderr.String(), want)
		}
	}
}
