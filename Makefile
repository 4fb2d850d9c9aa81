PYTHON ?= python3
TOOLS := .tools
UV := $(TOOLS)/uv/bin/uv
PYTEST := $(TOOLS)/test/bin/python -m pytest
PYTEST_PARALLEL := $(PYTEST) -n 3 --dist loadgroup
PYTEST_OLDEST := TEST_RUNTIME=oldest $(PYTEST_PARALLEL) tests/session tests/data \
	$(addprefix --ignore=tests/session/,test_lifetime.py test_faults.py test_manual.py test_whole_notebooks.py)
NOTEBOOK := $(CURDIR)/$(TOOLS)/notebook
GOLANGCI_LINT := $(TOOLS)/lint/bin/golangci-lint
NPM_BIN := $(TOOLS)/javascript/node_modules/.bin
MICROMAMBA ?= micromamba
export CGO_ENABLED ?= 0

# RACE=1 applies to the Go tests and to the binary that the Python tests run. It requires cgo, and so a C compiler.
GO := $(if $(RACE),CGO_ENABLED=1) go
RACE_FLAG := $(if $(RACE),-race)

.PHONY: build fakes demo lab example test test-dependencies oldest-dependencies test-oldest test-short test-pool
.PHONY: test-extended build-uninstrumented soak lint lint-dependencies bench dist browser

build:
	$(GO) build $(RACE_FLAG) -o bin/synapse-kernel ./cmd/synapse-kernel

build-uninstrumented:
	go build -o bin/synapse-kernel-uninstrumented ./cmd/synapse-kernel

# The order lets it reuse the packages that both programs have, which concurrent builds would each compile.
fakes: | build-uninstrumented
	go build -o bin/fake-services ./internal/testing/fake/cmd

demo: export PATH := $(CURDIR)/bin:$(NOTEBOOK)/bin:$(PATH)
demo: example
	cd out && papermill --log-output --log-level INFO --no-progress-bar trips.ipynb trips-run.ipynb
	cd out && synapse-kernel export trips-run.ipynb -o job --force
	cd out && synapse-kernel job run job/job.yaml --for day=2026-03-02..2026-03-03 --name trips-demo --force
	bin/synapse-kernel job logs | tail -n 8
	bin/synapse-kernel job report trips-demo -o out/report.html

lab: example
	cd out && "$(NOTEBOOK)/bin/jupyter-lab" trips.ipynb

example: build $(TOOLS)/notebook/.installed out/trips.ipynb out/Files/trips
	bin/synapse-kernel install --prefix "$(NOTEBOOK)" --python "$(NOTEBOOK)/bin/python"

# No prerequisite, so that a later run does not overwrite the user's edits to the copy.
out/%:
	mkdir -p $(@D) && cp -R examples/$* $@

# make lint runs go vet. The race detector would otherwise sleep for a second after each package.
test: test-dependencies
	GORACE=atexit_sleep_ms=0 $(GO) test $(RACE_FLAG) -vet=off ./...
	$(PYTEST_PARALLEL)

test-oldest: test-dependencies oldest-dependencies
	$(PYTEST_OLDEST) tests/export/test_equivalence.py

test-extended: test-dependencies oldest-dependencies
	$(PYTEST_PARALLEL) -m 'not soak'
	$(PYTEST_OLDEST) tests/export -m 'not soak'

test-short:
	go test -short ./...

test-pool: test-dependencies
	$(PYTEST) tests/session -m 'not soak' --pool="$(or $(POOL),$(error POOL is not set. Example: make test-pool POOL=local))"

soak: test-dependencies
	$(PYTEST) -m soak -rP

# Apache Livy 0.9 runs only on Spark 3.5, so LIVY_HOME selects the oldest pool runtime.
# The longest chain of downloads comes first, so that a parallel make compiles during it.
test-dependencies: $(TOOLS)/test/spark.jsa build build-uninstrumented fakes browser $(TOOLS)/azurite/.installed \
	$(TOOLS)/vendors/.installed $(TOOLS)/test/connectors/.installed $(TOOLS)/newest-local/.installed \
	$(TOOLS)/kerberos/bin/kinit $(if $(LIVY_HOME),oldest-dependencies)

oldest-dependencies: $(TOOLS)/oldest-local/.installed $(TOOLS)/oldest-pool/connectors/.installed

lint-dependencies: $(TOOLS)/test/.installed $(GOLANGCI_LINT) $(TOOLS)/javascript/.installed

lint: export PATH := $(CURDIR)/$(TOOLS)/javascript/bin:$(PATH)
lint: lint-dependencies
	$(GOLANGCI_LINT) run
	$(TOOLS)/test/bin/ruff check
	$(TOOLS)/test/bin/ruff format --check
	$(TOOLS)/test/bin/mypy
	$(NPM_BIN)/biome lint --error-on-warnings
	$(NPM_BIN)/tsc --allowJs --checkJs --strict --noEmit --target esnext --lib esnext,dom internal/render/assets/*.js

# BENCH selects scripts in bench/, such as BENCH=kernel.
BENCH ?= local profile_shapes explorer table_page wrangle lakehouse completion cells encoding serverless kernel export \
	jobs azureml
bench: test-dependencies $(if $(filter cells,$(BENCH)),$(TOOLS)/bench/.installed)
	for name in $(BENCH); do $(TOOLS)/test/bin/python bench/$$name.py || exit; done

# A wheel and an archive for each of PLATFORMS (such as linux/amd64), or for all six.
DIST ?= dist
DIST_GOFLAGS ?= -trimpath
dist: $(TOOLS)/dist/.installed
	GOFLAGS="$$(go env GOFLAGS) $(DIST_GOFLAGS)" $(TOOLS)/dist/bin/python release/dist.py "$(DIST)" $(PLATFORMS)

include environments.mk
