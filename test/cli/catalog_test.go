package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/duckwatch/duckwatch/test/internal/command"
)

func TestDucksAndRulesFromTheEnvironment(t *testing.T) {
	t.Parallel()
	run := func(rules, flags string) command.Result {
		cmd := command.New(t, "", strings.Fields("explain scheduled -f databases.txt -o jsonpath={.items[0].health} "+flags)...)
		cmd.Dir = "testdata/files"
		cmd.Env = append(cmd.Env, "DUCKWATCH_DUCKS=ducks.yaml", "DUCKWATCH_HEALTH_RULES="+rules)
		return command.Start(t, cmd).Wait()
	}
	const and = string(os.PathListSeparator)
	run("", "").Expect(t, 0, "healthy")
	run(and+"rules.txt"+and+"rules.txt", "").Expect(t, 0, "failed")
	run("absent.yaml", "").Expect(t, 2, "", "DUCKWATCH_HEALTH_RULES absent.yaml: no such file")
	run("absent.yaml", "--health-rules rules.txt").Expect(t, 0, "failed")
}
