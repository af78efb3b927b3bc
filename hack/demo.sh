#!/usr/bin/env bash
# Starts duckpond, shows its samples through duckwatch, and cleans up.
set -euo pipefail
cd "$(dirname "$0")/.."

# duckpond's story takes ten seconds and repeats, so this covers a whole
# malformation and its recovery wherever the watch joins it.
watch_seconds=14

work=$(mktemp -d)
pond='' watcher=''

# stop ends a child and returns its exit status.
stop() {
  kill "$1" 2>/dev/null || true
  wait "$1"
}

cleanup() {
  for pid in $watcher $pond; do stop "$pid" || true; done
  rm -rf "$work"
}
trap cleanup EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

fail() {
  echo "demo: $1" >&2
  exit 1
}

# duckwatch exits with 1 when it has seen a malformed object, as it will here.
check() {
  [ "$2" -le 1 ] || fail "duckwatch $1 exited with status $2"
}

echo "Building duckwatch and duckpond. The first build takes a few minutes."
go build -o bin/ ./cmd/duckwatch ./cmd/duckpond

export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/cache
echo "Starting duckpond, a real API server with a few sample kinds."
# The duration ends it even if this script is killed outright.
bin/duckpond --kubeconfig "$KUBECONFIG" --release --duration 2m >"$work/duckpond.log" 2>&1 &
pond=$!
until [ -e "$KUBECONFIG" ]; do
  kill -0 "$pond" 2>/dev/null || fail "duckpond did not start: $(cat "$work/duckpond.log")"
  sleep 0.1
done

# expect runs duckwatch, which must exit with the given status.
expect() {
  local want=$1 got=0
  shift
  printf '\n$ duckwatch %s\n' "$*"
  bin/duckwatch "$@" || got=$?
  echo "(exit status $got)"
  [ "$got" -eq "$want" ] || fail "duckwatch $1 exited with status $got, not $want"
}

printf '\nA release has just been applied, with a slip in its image tag. wait would allow it\n'
printf 'five minutes, and ends as soon as it has failed.\n'
expect 3 wait -f examples/release.yaml --timeout 5m

printf '\nwhy goes down through what it owns.\n'
expect 1 why app/checkout -n staging

printf '\nOne table for every kind that has an address:\n\n$ duckwatch get addressable\n'
bin/duckwatch get addressable || check get $?

printf '\nThe same, live, for %d seconds. The website "shop" becomes ready. The queue\n' "$watch_seconds"
printf '"orders" gets a URL that does not parse, is reported as a 422, and recovers.\n\n$ duckwatch watch addressable\n'
bin/duckwatch watch addressable &
watcher=$!
sleep "$watch_seconds"
kill -0 "$watcher" 2>/dev/null || fail "duckwatch watch ended early"
stop "$watcher" || check watch $?
watcher=''

printf '\nTo explore, run bin/duckpond and set KUBECONFIG to the path that it prints.\n'
