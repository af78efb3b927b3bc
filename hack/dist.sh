#!/usr/bin/env bash
# Builds an archive of duckwatch and duckpond for each platform, and their checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
mkdir -p "${DIST:-dist}"
dist=$(cd "${DIST:-dist}" && pwd)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
source hack/current-releases.sh "$stage"
rm -f "$dist"/duckwatch_*.tar.gz "$dist"/duckwatch_*.zip

for platform in $platforms; do
  name=duckwatch_${version}_${platform/\//_}
  echo "Building $name" >&2
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath \
    -ldflags "-s -w -X github.com/duckwatch/duckwatch/internal/version.version=$version" -o "$stage/$name/" ./cmd/...
  cp LICENSE README.md "$stage/$name/"
  if [[ $platform == windows/* ]]; then
    (cd "$stage" && zip -qr "$dist/$name.zip" "$name")
  else
    tar -C "$stage" -czf "$dist/$name.tar.gz" "$name"
  fi
done

cd "$dist"
shasum -a 256 duckwatch_* | tee checksums.txt
