GO ?= go
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
REGAL ?= $(GO) run github.com/open-policy-agent/regal@v0.42.0
DIST ?= dist
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
BENCH ?= .
MIN_COVERAGE ?= 85
FUZZTIME ?= 1m

.PHONY: build test coverage race lint generate e2e bench compare fuzz image dist test-dist

build:
	$(GO) build -tags kustomize_disable_go_plugin_support -o bin/ ./cmd/tenantgate

test:
	$(GO) test -timeout 30m ./...
	$(GO) tool gator verify ./testdata/...

# Statements of the product that the tests reach with no cluster. Test support and code generators are not counted.
coverage: PRODUCT_PACKAGES = $(shell $(GO) list ./internal/... ./policytest | grep -v -e /testutil -e /tools/)
coverage:
	mkdir -p .tools
	@$(GO) test -timeout 30m -coverprofile .tools/coverage.out -coverpkg $$(echo $(PRODUCT_PACKAGES) | tr ' ' ,) \
		$(PRODUCT_PACKAGES) ./rego >.tools/coverage.log || { cat .tools/coverage.log; exit 1; }
	$(GO) tool cover -func .tools/coverage.out | \
		awk 'END { print $$3 " of statements"; exit $$3 + 0 < $(MIN_COVERAGE) }'

# These tests run the commands and the controllers, and through them every package that shares state between goroutines.
RACE_PACKAGES = ./rego ./internal/cli ./internal/command/check ./internal/parallel ./internal/fileutil ./internal/admission/limit \
	./internal/cluster/install ./internal/controller/... ./internal/packs/placement/provider ./internal/packs/.../reconciler

race:
	$(GO) test -race -timeout 30m $(RACE_PACKAGES)

# golangci-lint's cache holds absolute paths, so one shared with another checkout reports that checkout's files.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/.tools/golangci-lint
lint:
	$(GO) vet -tags e2e,library,dist ./...
	$(GOLANGCI_LINT) run
	$(REGAL) lint rego
	for module in . test/gatekeeper/*; do $(GO) -C $$module mod tidy -diff || exit; done

generate:
	$(GO) run ./internal/tools/kinds
	$(GO) run ./internal/tools/generate

e2e:
	test/e2e/run

image:
	$(GO) run ./internal/tools/image -out $(DIST)/image -version $(VERSION)

# Needs goreleaser and helm. Helm takes only SemVer, which a bare commit is not.
dist:
	VERSION=$(VERSION) PLATFORMS="$(PLATFORMS)" \
		CHART_VERSION=$$(echo $(VERSION) | sed -E '/^v?[0-9]+\.[0-9]+\.[0-9]+(-|$$)/!s/^/0.0.0-g/; s/^v//') \
		goreleaser release --snapshot --clean
	mkdir -p $(DIST)
	find .tools/dist .tools/chart -maxdepth 1 \( -name '*gz' -o -name '*.zip' -o -name checksums.txt \) -exec cp {} $(DIST) \;

test-dist:
	$(GO) test -tags dist -count 1 -timeout 30m -run RunsFirstExample ./test/acceptance

fuzz:
	$(GO) test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./internal/manifest
	$(GO) test -run '^$$' -fuzz FuzzSettings -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./internal/packs
	$(GO) test -run '^$$' -fuzz FuzzTable -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./internal/suite

# These two need GATEKEEPER_LIBRARY, a checkout of open-policy-agent/gatekeeper-library.
compare:
	$(GO) test -tags library -count 1 -v -run TestLibrary ./test/acceptance ./internal/admission/simulator

bench:
	$(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m ./test/bench
