#!/usr/bin/env bash
# Installs duckwatch outside the checkout in each way that the docs give, and
# uses each result against duckpond. The git checks see only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
module=$(go list -m)
commit=$(git rev-parse HEAD)

work=$(mktemp -d)
pond=
trap '[ -z "$pond" ] || { kill "$pond"; wait "$pond" || true; }; rm -rf "$work"' EXIT

# eventually FILE TEXT waits up to a minute for FILE to hold TEXT.
eventually() {
  for _ in $(seq 300); do
    grep -qs "$2" "$1" && return
    sleep 0.2
  done
  echo "$1 never held \"$2\":" >&2
  cat "$1" >&2
  return 1
}

# watches BINARY succeeds once it has shown an address and a malformed object.
watches() {
  "$1" watch addressable -o json >"$work/events" &
  local watcher=$! status=0
  eventually "$work/events" '"url":"http' && eventually "$work/events" '"code":422' || status=$?
  kill "$watcher"
  wait "$watcher" || true
  return "$status"
}

echo "== An unpacked archive"
VERSION=v0.0.0-check PLATFORMS=$(go env GOOS)/$(go env GOARCH) DIST=$work/dist hack/dist.sh
cd "$work/dist"
shasum -a 256 -c checksums.txt
tar -xzf duckwatch_*.tar.gz --strip-components 1
./duckwatch version | grep v0.0.0-check
export KUBECONFIG=$work/kubeconfig
./duckpond --kubeconfig "$KUBECONFIG" --duration 1h >"$work/pond.log" 2>&1 &
pond=$!
eventually "$KUBECONFIG" server:
watches ./duckwatch

echo "== go install from a git URL"
cd "$work"
export GOPRIVATE=$module GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$checkout.insteadOf GIT_CONFIG_VALUE_0=https://$module
GOBIN=$work/bin go install "$module/cmd/duckwatch@$commit"
watches bin/duckwatch

echo "== A new module that runs the README's example"
mkdir app
cd app
cp "$checkout/examples/quickstart/main.go" .
go mod init example.com/app
go get "$module@$commit"
go mod tidy
go run . | grep -Fx 'blog https://blog.pond.example'

echo "Every way of installing works."
