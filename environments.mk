# Installs the Python environments, JVMs and services that the targets of the Makefile require into $(TOOLS).

$(UV):
	$(PYTHON) -m venv $(TOOLS)/uv
	$(TOOLS)/uv/bin/python -m pip install --quiet uv

# One virtual environment for each file in requirements/. uv finds the Python in .python-version, or downloads it.
ENVIRONMENT_PYTHON = $(shell cat .python-version)
$(TOOLS)/%/.installed: requirements/%.txt .python-version | $(UV)
	$(UV) venv --quiet --seed --clear --python "$(ENVIRONMENT_PYTHON)" $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python $(BUILD_POLICY) -r $< \
		$(addprefix --find-links ,$(dir $(filter %/.built,$^)))
	touch $@

# A package with no wheel fails the installation instead of compiling for minutes.
BUILD_POLICY = --only-binary :all:
# sparkmagic's Kerberos bindings have no wheels.
$(TOOLS)/bench/.installed: BUILD_POLICY =

# PySpark publishes no wheel, so the environments share one for each release. Its jars are already compressed.
$(TOOLS)/wheels/%/.built: requirements/%.txt | $(UV)
	rm -rf $(@D)
	$(TOOLS)/uv/bin/python -m pip wheel --quiet --no-deps --no-cache-dir --wheel-dir $(@D) \
		--config-settings=--build-option=--compression=stored "$$(grep '^pyspark' $<)"
	touch $@

$(TOOLS)/notebook/.installed $(TOOLS)/test/.installed $(TOOLS)/newest-local/.installed: $(TOOLS)/wheels/local/.built
$(TOOLS)/oldest-pool/.installed $(TOOLS)/oldest-local/.installed: $(TOOLS)/wheels/oldest-pool/.built
$(TOOLS)/test/.installed: requirements/notebook.txt requirements/dist.txt

$(TOOLS)/newest-local/.installed: ENVIRONMENT_PYTHON = 3.15
$(TOOLS)/oldest-pool/.installed: ENVIRONMENT_PYTHON = $(TOOLS)/oldest-runtime/bin/python
$(TOOLS)/oldest-pool/.installed: | $(TOOLS)/oldest-runtime/bin/python
$(TOOLS)/oldest-local/.installed: ENVIRONMENT_PYTHON = $(TOOLS)/python3.11/bin/python
$(TOOLS)/oldest-local/.installed: | $(TOOLS)/python3.11/bin/python

$(TOOLS)/oldest-runtime/bin/python:
	$(MICROMAMBA) create --quiet --yes --prefix "$(CURDIR)/$(TOOLS)/oldest-runtime" --channel conda-forge \
		python=3.9 openjdk=11

$(TOOLS)/python3.11/bin/python:
	$(MICROMAMBA) create --quiet --yes --prefix "$(CURDIR)/$(TOOLS)/python3.11" --channel conda-forge python=3.11

$(TOOLS)/kerberos/bin/kinit:
	$(MICROMAMBA) create --quiet --yes --prefix "$(CURDIR)/$(TOOLS)/kerberos" --channel conda-forge krb5

# Playwright's own Chromium is preferred to a system package, because installing it requires no root privileges.
browser: $(TOOLS)/test/.installed
	command -v chromium || $(TOOLS)/test/bin/playwright install chromium || \
		{ apt-get update -qq && apt-get install -qq --no-install-recommends chromium; }

# The tests' JVMs start from this class data archive, which saves about a third of a short run.
$(TOOLS)/test/spark.jsa: $(TOOLS)/test/.installed
	rm -f $@
	cd $(@D) && PATH="$$PWD/bin:$$PATH" SPARK_LOCAL_IP=127.0.0.1 spark-submit \
		--driver-java-options "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ArchiveClassesAtExit=$(@F)" \
		"$(CURDIR)/tests/harness/class_archive_workload.py" >spark.jsa.log 2>&1 || { cat spark.jsa.log; exit 1; }

# If npm is missing, nodeenv installs Node.js into the directory of the packages.
$(TOOLS)/azurite/.installed: NPM_PACKAGES = azurite@3.38.0
$(TOOLS)/javascript/.installed: NPM_PACKAGES = typescript@7 @biomejs/biome@2
$(TOOLS)/azurite/.installed $(TOOLS)/javascript/.installed: | $(TOOLS)/test/.installed
	command -v npm >/dev/null || $(TOOLS)/test/bin/python -m nodeenv --force $(@D)
	PATH="$(CURDIR)/$(@D)/bin:$$PATH" npm install --silent --no-audit --no-fund --prefix $(@D) $(NPM_PACKAGES)
	touch $@

# A golangci-lint that was compiled by an older Go cannot load this module.
$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest

$(TOOLS)/%/connectors/.installed: $(TOOLS)/%/.installed tests/harness/fetch_connectors.py
	$(TOOLS)/$*/bin/python tests/harness/fetch_connectors.py $(@D)
	touch $@
