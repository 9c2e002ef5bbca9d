# Tools are pinned in tools/go.mod, and built on first use.
tool = $(shell go -C tools tool -n $(1))

MODULE  := $(shell go list -m)
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# The race detector needs a C compiler.
RACE    := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
REPORT   = $(call tool,gotestsum) --format pkgname --format-hide-empty-pkg --jsonfile $(CURDIR)/bin/test-$(1).json --

# No default may find a real cluster.
unexport KUBECONFIG KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT

.PHONY: test lint api api-check soak trials model mutants interop bench dist image cluster-test

# -cpu 1, because Go 1.26's race detector can crash when two cores fire timers in
# one synctest bubble (golang/go#78156). -short cuts only the simulations, which then
# run in full on all cores.
test:
	@mkdir -p bin $(if $(RACE),,&& echo "There is no C compiler, so the race detector is off.")
	@$(call REPORT,unit) -count=1 $(RACE) -timeout 40m -cpu 1 -short ./...
	@$(call REPORT,large) -count=1 -run FullLedgerWhoseJobsAllFail ./scheduler
	@$(call REPORT,simulation) -count=1 ./internal/testkit/sim -seeds 300
	@$(call REPORT,engines) -count=1 ./scheduler/internal/enginesim -seeds 15000
	@cd tools && $(call REPORT,tools) -count=1 ./apicheck ./image ./mutants ./purity
	@cd e2e && $(call REPORT,servers) -count=1 $(RACE) -timeout 40m ./...

lint:
	go vet ./...
	go -C tools vet ./...
	cd e2e && go vet -tags interop,node ./...
	GOOS=windows go build $$(go list ./... | grep -v -e /cmd/ -e /examples/ -e /internal/)
	$(call tool,golangci-lint) run ./...
	cd e2e && $(call tool,golangci-lint) run ./...
	cd tools && $(call tool,golangci-lint) run ./...
	go -C tools run ./purity ./scheduler/internal/engine ./scheduler/internal/jobstate
	go mod tidy -diff
	cd e2e && go mod tidy -diff

# Records the exported API as the latest release's.
api:
	go -C tools run ./apicheck -record

# Fails on a change that breaks that API, unless api/changes.txt may and does list it.
api-check:
	go -C tools run ./apicheck

soak:
	go test -count=1 -v -timeout 60m ./scheduler/internal/enginesim -seeds 1000000
	go test -count=1 -v -timeout 240m ./internal/testkit/sim -soak
	cd e2e && go test -count=1 -v -timeout 90m ./soak -faults 500
	cd e2e && go test -count=1 -v -timeout 50m -run SixRoles ./roles -lease 15s -still 10m
	cd e2e && go test -count=1 -v -run Failover ./postgres -failovers 20

# The billing trial and the migrations of earlier ledgers, at their full size.
trials:
	cd e2e && go test -count=1 -v -timeout 30m ./billing -full
	cd e2e && go test -count=1 -v -timeout 30m -run Earlier ./formats -every-step
	cd e2e && go test -count=1 -v -timeout 60m -run Earlier -parallel 2 ./formats -full

# Checks the ledger's protocol exhaustively. Needs Spin and a C compiler.
model:
	tools/model/check.sh

# Takes each safeguard out of a copy of the tree, and requires the tests to fail.
# MUTANTS=fence picks some by name.
mutants:
	go -C tools run ./mutants -run '$(MUTANTS)'

# Needs Java 17 and Maven.
interop:
	cd e2e && go test -tags interop -count=1 -timeout 20m -bench . -benchtime 1x ./interop/...
	cd e2e && go test -tags interop -count=1 ./internal/dbscheduler
	cd e2e && go test -tags interop -run '^$$' -timeout 30m -bench BesideDBScheduler -benchtime 1x ./bench

# Runs pods on a real kubelet and containerd, in an emulated machine. Needs root on Debian 12, and micromamba.
cluster-test:
	cd e2e && go test -tags node -count=1 -v -timeout 60m ./node

# About three hours. BENCH=Handover picks one experiment.
BENCH ?= .
bench:
	go test -run '^$$' -bench IsLeader ./leader
	go test -run '^$$' -bench Masking -benchtime 3x ./app/internal/action
	cd e2e && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 300m ./bench
	cd e2e && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 20m ./page

PLATFORMS := linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=leadcron_$(VERSION)_$$platform; echo "dist/$$name.tar.gz"; mkdir -p dist/$$name/examples; \
		CGO_ENABLED=0 GOOS=$${platform%_*} GOARCH=$${platform#*_} \
			go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$name ./cmd/leadcron; \
		cp -R LICENSE README.md CHANGELOG.md docs deploy dist/$$name; cp examples/leadcron.yaml dist/$$name/examples; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

# Writes an archive for each architecture to dist/, or with PUSH=true pushes them under one tag.
# BASE is an image in a registry, an archive that ends in .tar, or scratch.
IMAGE   ?= leadcron:dev
BASE    ?= alpine:3.22
ARCHS   ?= amd64,arm64
PROGRAM ?= ./cmd/leadcron
PUSH    ?= false
image:
	go -C tools run ./image -tag '$(IMAGE)' -base '$(BASE)' -archs '$(ARCHS)' -program '$(PROGRAM)' -version '$(VERSION)' -push=$(PUSH)
