# Tests, fuzzing, benchmarks and the demo. Test programs are found by wildcard.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
FUZZ_RUNS ?= 20000
REPORTS ?= $(BUILD)/reports
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

TEST_SUPPORT_LIBRARY := $(BUILD)/libtestsupport.a
TESTED_LIBRARIES := $(call archives,$(LAYERS))
TESTED_LIBS = $(COMPILER_LIBS) $(GATE_LIBS)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))

# A target that installs packages builds in a second make, which then sees what was installed.
INSTALL_BUILD := tools/install-packages tools/packages/build.txt
INSTALL_TEST := $(INSTALL_BUILD) tools/packages/test.txt
INSTALL_LONG := $(INSTALL_TEST) tools/packages/long.txt
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
PRIVILEGED := tools/as-root tools/with-cgroup
PYTEST = env AMBIT_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -q -n $(JOBS) $(PYTEST_FLAGS)

$(TEST_SUPPORT_LIBRARY): $(call objects,$(call sources,tests/unit/support))

$(UNIT_TESTS): %: %.o $(TEST_SUPPORT_LIBRARY) $(TESTED_LIBRARIES)
	$(CC) $(ALL_LDFLAGS) -Wl,--start-group $^ -Wl,--end-group $(TESTED_LIBS) -lcmocka -o $@

$(FUZZERS): %: %.o $(TEST_SUPPORT_LIBRARY) $(TESTED_LIBRARIES)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -Wl,--start-group $^ -Wl,--end-group $(TESTED_LIBS) -o $@

.PHONY: test test-programs test-unit test-compiler test-e2e test-sanitized
.PHONY: fuzz run-fuzzers bench demo

test:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all test-programs
	@$(MAKE) --no-print-directory -j1 --keep-going test-unit test-compiler test-e2e test-docs test-export

test-programs: $(BUILD)/ambit $(UNIT_TESTS)

# The tests of the eBPF programs load them, which takes root.
test-unit: $(UNIT_TESTS)
	@mkdir -p $(REPORTS)
	@tools/as-root tools/run-unit-tests $(REPORTS) $^

test-compiler: $(BUILD)/ambit
	$(PYTEST) --junitxml=$(REPORTS)/compiler.xml tests/compiler

test-e2e: all
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) $(PYTEST) --junitxml=$(REPORTS)/e2e.xml tests/e2e tests/compat

# The random work of a person and two sandboxes in one repository, at length.
.PHONY: test-sharing
test-sharing:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all
	$(PRIVILEGED) env AMBIT_TEST_STEPS=2000 AMBIT_TEST_SEEDS=$(or $(SEEDS),4) \
		$(PYTEST) tests/e2e/checkout/test_random_work.py

SANITIZED = BUILD=$(BUILD)/sanitized REPORTS=$(REPORTS)/sanitized HARDENING= CFLAGS='-O1 -g' \
	SANITIZE='$(SANITIZERS)'

test-sanitized:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) $(SANITIZED) test-programs
	@$(MAKE) --no-print-directory -j1 --keep-going $(SANITIZED) test-unit test-compiler

# Brief and seeded. For a real search: make fuzz FUZZ_SECONDS=600
fuzz:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/fuzz REPORTS=$(REPORTS) CC=clang HARDENING= \
		CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' run-fuzzers

run-fuzzers: $(FUZZERS)
	@FUZZ_RUNS=$(FUZZ_RUNS) tools/run-fuzzers $(REPORTS) $^

BENCHMARKS ?= $(wildcard tests/bench/*.py)

bench:
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all
	@for benchmark in $(BENCHMARKS); do \
		$(PRIVILEGED) env AMBIT_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests \
			$(PYTHON) -B $$benchmark || exit; \
	done

demo:
	@$(INSTALL_BUILD) curl python3
	@echo "Building into $(BUILD)/"
	@$(MAKE) -s $(PARALLEL) all
	@$(PYTHON) -B examples/demo/demo.py $(BUILD)
