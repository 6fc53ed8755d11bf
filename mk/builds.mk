# Builds against glibc 2.34 and against musl, and runs sandboxes with each build. It needs micromamba,
# for the older glibc from conda-forge.
BUILDS ?= glibc-2.34 musl
BUILD_TESTS ?= $(shell sed 's/\#.*//' tests/builds/tests.txt)
OTHER_BUILDS := $(abspath $(BUILD))/builds

.PHONY: test-builds
test-builds:
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all
	@mkdir -p $(OTHER_BUILDS)/bundles
	@for policy in policies/*.ambit tests/builds/*.ambit; do for arch in x86_64 aarch64; do \
		$(BUILD)/ambit compile $$policy --arch $$arch \
			-o $(OTHER_BUILDS)/bundles/$$(basename $$policy .ambit).$$arch || exit; \
	done; done
	@status=0; for kind in $(BUILDS); do \
		echo "== $$kind"; \
		$(PRIVILEGED) env AMBIT_TEST_BUNDLES=$(OTHER_BUILDS)/bundles \
			tests/builds/run $$kind $(OTHER_BUILDS)/$$kind $(PYTEST_FLAGS) $(BUILD_TESTS) || status=1; \
	done; exit $$status

# The README's two commands in bare roots of Debian 12 and 13. PYTEST_FLAGS can choose among the tests.
SUITES ?= bookworm trixie
BARE_COMMAND ?= make demo; make test PYTEST_FLAGS="$(PYTEST_FLAGS)"

.PHONY: test-bare
test-bare: export BARE_COMMAND := $(BARE_COMMAND)
test-bare:
	@tools/install-packages git mmdebstrap
	@status=0; for suite in $(SUITES); do \
		echo "== $$suite"; \
		$(PRIVILEGED) tests/builds/bare $$suite $(OTHER_BUILDS)/$$suite "$$BARE_COMMAND" || status=1; \
	done; exit $$status
