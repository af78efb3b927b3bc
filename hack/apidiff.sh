#!/usr/bin/env bash
# Lists the changes to the exported API since a commit, and fails if one would
# break a program written against it.
set -euo pipefail
cd "$(dirname "$0")/.."

base=${1:?give the commit to compare with, as in: make apidiff BASE=v0.1.0}
module=$(go list -m)

if ! git cat-file -e "$base^{commit}" 2>/dev/null && [ "$(git rev-parse --is-shallow-repository)" = true ]; then
  git fetch --quiet --unshallow
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

(cd "$work/base" && "$work/apidiff" -m -w "$work/base.api" "$module")
"$work/apidiff" -m "$work/base.api" "$module" 2> >(grep -v '^Ignoring internal package' >&2) | tee "$work/report"
if grep -q '^Incompatible changes' "$work/report"; then
  exit 1
fi
echo "The API is compatible with $base."
