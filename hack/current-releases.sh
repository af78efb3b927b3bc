# shellcheck shell=bash
# go.mod names the oldest versions that work, so as not to raise those of the programs that
# import duckwatch. Source this to have go use a copy with the current ones, in the folder $1.
cp go.mod go.sum "$1/"
GOFLAGS="$(go env GOFLAGS) -modfile=$1/go.mod -mod=mod"
export GOFLAGS
xargs go get <hack/current-releases.txt
