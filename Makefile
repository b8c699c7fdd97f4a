MODULES   := $(sort $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*')))
QUICK     := $(filter-out ./integration,$(MODULES))
PUBLISHED := $(filter-out ./examples/%,$(QUICK))
SIMULATOR := github.com/robustretry/retry/retrysim github.com/robustretry/retry/cmd/retrysim

# Tools are pinned here and run with `go run`, so that they stay out of go.mod.
LINT      := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
BENCHSTAT := go run golang.org/x/perf/cmd/benchstat@v0.0.0-20260929162123-406019bb8b68
APIDIFF   := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

# The latest release.
RELEASED := 4a112a334ff35cdcb32bd36c226efd5ecfb81491

# The release of Go after the one that go.mod names.
NEXT_GO := go1.27.5

COUNT    ?= 30
FUZZTIME ?= 20s
SEED     ?= 1

SHELL       := bash
.SHELLFLAGS := -eu -o pipefail -c

# $(call each,MODULES,COMMAND) runs COMMAND in each of the modules.
each = @for m in $(1); do echo "== $$m"; (cd $$m && $(2)); done

.PHONY: help test test-sim-race test-next-go test-integration test-servers soak fuzz check-install check-api check-released lint vet bench bench-peers bench-clients bench-pace bench-sim chart

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' Makefile

# The race detector makes the simulator and retrygen several times slower. retrygen starts no goroutine,
# and test-sim-race covers the simulator.
test: ## Run the tests of the published modules and the examples, most under the race detector
	go test -race $(filter-out $(SIMULATOR),$(shell go list ./...))
	go test $(SIMULATOR)
	$(call each,$(filter-out . ./cmd/retrygen,$(QUICK)),go test -race ./...)
	$(call each,./cmd/retrygen,go test ./...)

test-sim-race: ## Run the simulator's tests under the race detector
	go test -race $(SIMULATOR)

test-next-go: ## Run the tests of the published modules under NEXT_GO, which the go command fetches
	$(call each,$(PUBLISHED),GOTOOLCHAIN=$(NEXT_GO) go test ./...)

test-integration: ## Run the tests against other people's libraries, which take minutes to compile
	cd integration && go test -race -timeout 30m -count 1 ./...

test-servers: ## Run the tests that start nginx, PostgreSQL, PgBouncer, MariaDB, MySQL, Redis and NATS
	cd integration && go test -race -timeout 30m -count 1 -tags servers -run 'Nginx|Server' ./...

soak: ## Make 100,000 calls to a faulty loopback server, and check the simulator and the pacer on real sockets
	go test -race -count 1 -timeout 10m -v -run TestSoak ./retryhttp -soak.calls 100000 -soak.seed $(SEED)
	go test -tags soak -count 1 -timeout 20m -v -run RealSockets ./retrysim
	cd integration && go test -tags soak,servers -count 1 -parallel 3 -v -run LimitReq ./pace

fuzz: ## Run each fuzz target for FUZZTIME
	@git grep '^func Fuzz' -- '*_test.go' | sed -E 's/:func (Fuzz[[:alnum:]]*).*/ \1/' | while read -r file target; do \
	  echo "== $$target"; go -C $$(dirname $$file) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME); \
	done

check-install: ## Install the modules at HEAD from outside the checkout
	scripts/check-install.sh

check-api: ## Fail on an incompatible change since the RELEASED commit
	scripts/check-api.sh $(RELEASED) '$(PUBLISHED)' $(APIDIFF)

check-released: ## Run the tests of the RELEASED retrygrpc and retryotel over this root module
	scripts/check-released.sh $(RELEASED)

lint: ## Run golangci-lint and check that go.mod is tidy, in every module
	$(call each,$(MODULES),$(LINT) run ./... && go mod tidy -diff)

vet: ## Run go vet in every module, and in the published ones for Windows, macOS and 32 bits too
	$(call each,$(MODULES),go vet -tags servers,soak ./...)
	$(call each,$(PUBLISHED),for t in windows/amd64 darwin/arm64 linux/386; do GOOS=$${t%/*} GOARCH=$${t#*/} go vet ./...; done)

# The rounds are interleaved, so that a noisy moment hits every contestant alike.
bench: ## Compare the decorators with a loop written by hand
	@for i in $$(seq $(COUNT)); do for m in . retryhttp examples/generated; do go -C $$m test -run '^$$' -bench . -benchtime 50ms .; done; done | $(BENCHSTAT) -table .name -row /impl -

bench-peers: ## Compare with other retry libraries
	@cd integration/peers && bin=$$(mktemp) && trap 'rm -f $$bin' EXIT && go test -c -o $$bin && \
	for i in $$(seq $(COUNT)); do \
	  $$bin -test.run '^$$' -test.bench Peers -test.benchtime 50ms; \
	  for impl in retry hand cenkalti avast sethvargo eapache failsafe; do \
	    $$bin -test.run '^$$' -test.bench "Waiting/impl=$$impl$$" -test.benchtime 1x; \
	  done; \
	done | $(BENCHSTAT) -table .name -row /impl -

bench-clients: ## Measure the reading of the errors of real SDKs
	@cd integration && go test -run '^$$' -bench . -benchtime 50ms -count $(COUNT) ./clients | $(BENCHSTAT) -table .name -row /impl -

bench-pace: ## Compare RateLimited with other ways to keep to a quota, on virtual time
	@cd integration && go test -tags soak -count 1 -v -run OtherWays ./pace

bench-sim: ## Measure the simulator on one core
	@for i in $$(seq 10); do go test -run '^$$' -bench . -cpu 1 -benchtime 300ms ./retrysim; done | $(BENCHSTAT) -

chart: ## Redraw docs/outage.svg
	go run ./cmd/retrysim outage -svg docs/outage.svg attempts=1 attempts=4 recommended
