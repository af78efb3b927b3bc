# RACE=1 adds the race detector. TEST_FLAGS go to go test, as in TEST_FLAGS='-run Lease -v'.
TEST_FLAGS ?=
BENCH_ARGS ?=
SOAK ?= 5m

# Most test binaries hold an API server, so only two run at a time.
test_flags = -p 2 -timeout 30m $(if $(filter 1,$(RACE)),-race) $(TEST_FLAGS)

.PHONY: help build test e2e lint soak demo bench dist check-install test-next apidiff

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build duckwatch and duckpond into bin/
	go build -o bin/ ./cmd/...

test: ## Run the unit, example and pond tests (needs only Go)
	go test $(test_flags) ./...

e2e: ## Run the tests that need kube-apiserver and kubectl; a skip fails
	hack/e2e.sh $(test_flags)

# golangci-lint's cache holds absolute paths, so one that checkouts share reports
# another checkout's files, and misses their nolint comments once those are gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/golangci-lint
lint: ## Check formatting, go vet, golangci-lint and a tidy go.mod
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "Run gofmt -w on: $$unformatted" >&2; exit 1; }
	go vet -tags e2e ./...
	golangci-lint run ./...
	go mod tidy -diff

soak: ## Mix random writes and faults for five minutes (SOAK=1h for longer)
	go test ./test/faults $(test_flags) -timeout 0 -run TestSoak -soak=$(SOAK)
	go test -tags e2e ./test/e2e/dropin $(test_flags) -timeout 0 -run TestSoak -soak=$(SOAK)

demo: ## Gate a release and watch sample objects on an embedded API server (needs only Go)
	@hack/demo.sh

bench: ## Compare duckwatch with other informers (needs kube-apiserver)
	go run ./test/bench $(BENCH_ARGS)

dist: ## Build release archives and checksums into dist/ (VERSION and PLATFORMS are optional)
	hack/dist.sh

check-install: ## Install from an archive and from a git URL, and use each
	hack/check-install.sh

test-next: ## Build, and test the library, with the next release of the k8s.io modules
	hack/next-kubernetes.sh $(test_flags)

apidiff: ## Compare the exported API with the commit BASE, by default the last release
	hack/apidiff.sh $(or $(BASE),51428f2)
