MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */go.mod))

# Tools are pinned here and run with `go run`, so that they stay out of go.mod.
LINT      := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
BENCHSTAT := go run golang.org/x/perf/cmd/benchstat@v0.0.0-20260929162123-406019bb8b68

COUNT ?= 10

SHELL       := bash
.SHELLFLAGS := -eu -o pipefail -c

# $(call each,COMMAND) runs COMMAND in every module.
each = @for m in $(MODULES); do echo "== $$m"; (cd $$m && $(1)); done

.PHONY: help test lint vet bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

test: ## Run the tests of every module under the race detector
	$(call each,go test -race ./...)

lint: ## Run golangci-lint and check that go.mod is tidy, in every module
	$(call each,$(LINT) run ./... && go mod tidy -diff)

vet: ## Run go vet in every module, for Linux, Windows, macOS and a 32-bit target
	$(call each,for t in linux/amd64 windows/amd64 darwin/arm64 linux/386; do GOOS=$${t%/*} GOARCH=$${t#*/} go vet ./...; done)

bench: ## Compare the decorators with a loop written by hand
	go test -run '^$$' -bench . -benchtime 200ms -count $(COUNT) . | $(BENCHSTAT) -col /impl -
