package cli_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/duckwatch/duckwatch/test/internal/command"
)

var update = flag.Bool("update", false, "rewrite the golden files from the commands in them")

// A golden file is a transcript. Each "$ duckwatch" line is followed by its
// stdout, its stderr with "! " before each line, and its exit status.
const prompt = "$ duckwatch "

func TestGoldenOutput(t *testing.T) {
	_, kubeconfig := stockedPond(t)
	paths, err := filepath.Glob("testdata/golden/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no golden files: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			kubeconfig := kubeconfig
			if strings.HasPrefix(filepath.Base(path), "offline") {
				kubeconfig = ""
			}
			want, err := os.ReadFile(path)
			must(t, err)
			var got []string
			for line := range strings.Lines(string(want)) {
				if args, ok := strings.CutPrefix(line, prompt); ok {
					got = append(got, line+transcribe(t, kubeconfig, args))
				}
			}
			if *update {
				must(t, os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o644))
			} else if diff := cmp.Diff(string(want), strings.Join(got, "\n")); diff != "" {
				t.Errorf("run with -update if this is right (-want +got):\n%s", diff)
			}
		})
	}
}

func transcribe(t *testing.T, kubeconfig, args string) string {
	cmd := command.New(t, kubeconfig, strings.Fields(args)...)
	cmd.Dir = "testdata/files"
	result := command.Start(t, cmd).Wait()
	text := steady(result.Stdout)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "%\n"
	}
	for line := range strings.Lines(result.Stderr) {
		text += strings.TrimSpace("! "+line) + "\n"
	}
	return text + fmt.Sprintf("exit %d\n", result.Status)
}

var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?m)   (AGE|(\d+[smh])+)$`), "   AGE"},
	{regexp.MustCompile(`   (AGE|(\d+[smh])+) +`), "   AGE   "},
	{regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`), "UID"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`), "TIME"},
	{regexp.MustCompile(`(resourceVersion"?: ?)"\d+"`), `$1"N"`},
}

// steady replaces what differs from one run to the next.
func steady(text string) string {
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.with)
	}
	return text
}
