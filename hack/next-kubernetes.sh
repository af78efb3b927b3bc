#!/usr/bin/env bash
# Builds everything and runs the library's tests with the k8s.io modules one
# release ahead of go.mod, and the others at their current releases. Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."

kubernetes=v0.37.2
controller_runtime=v0.25.3 # the release for that Kubernetes

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source hack/current-releases.sh "$work"

current=$(go list -m -f '{{.Version}}' k8s.io/client-go)
modules=$(awk -v current="$current" -v next_="$kubernetes" '$1 ~ /^k8s\.io\// && $2 == current { print $1 "@" next_ }' "$work/go.mod")
# shellcheck disable=SC2086 # one argument for each module
go get $modules "sigs.k8s.io/controller-runtime@$controller_runtime"
test "$(go list -m -f '{{.Version}}' k8s.io/client-go)" = "$kubernetes"

go build ./...
go test "$@" ./apis/... ./duck/... ./watchproxy/... ./informerfactory/... ./refs/... ./test/ctrlcache ./test/ducktest ./test/faults ./test/refs
