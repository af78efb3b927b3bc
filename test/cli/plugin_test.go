package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/command"
)

func TestTheNameOfTheProgramIsTheOneItRunsUnder(t *testing.T) {
	for name, test := range map[string]struct{ args, want string }{
		"duckwatch":             {"get --help", "\n  duckwatch get conditions -A"},
		"kubectl-duck":          {"get --help", "\n  kubectl duck get conditions -A"},
		"kubectl_complete-duck": {"wai", "wait\t"},
	} {
		cmd := command.New(t, "", strings.Fields(test.args)...)
		link := filepath.Join(t.TempDir(), name)
		must(t, os.Symlink(cmd.Path, link))
		cmd.Path, cmd.Args[0] = link, link
		if got := command.Start(t, cmd).Wait(); got.Status != 0 || !strings.Contains(got.Stdout, test.want) {
			t.Errorf("%s: got %+v, want %q in stdout", name, got, test.want)
		}
	}
}

func TestStdinIsAFile(t *testing.T) {
	cmd := command.New(t, "", "explain", "addressable", "-f", "-", "-o", "jsonpath={.items[*].verdict}")
	cmd.Stdin = strings.NewReader(`{"kind": "A"}` + "\n" + `{"kind": "B", "status": 3}`)
	command.Start(t, cmd).Wait().Expect(t, 1, "pending malformed")
}
