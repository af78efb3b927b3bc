#!/usr/bin/env bash
# Runs the end-to-end tests, and fails if one was skipped or none ran.
# Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."

# Prints each top-level result, and every line that is not a result or a marker.
report='
  /^ *--- SKIP/ { skipped++ }
  /^--- PASS/   { passed++ }
  !/^=== (RUN|PAUSE|CONT|NAME)|^ +--- PASS/ { print; fflush() }
  END {
    if (skipped) { print "e2e: " skipped " skipped, and a skipped test proves nothing"; exit 1 }
    if (!passed) { print "e2e: no test passed"; exit 1 }
  }'

# -count=1, because the test cache does not notice a different kube-apiserver.
go test -tags e2e -count=1 -v "$@" ./test/e2e/... | awk "$report"
