# Tests, fuzzing, benchmarks and the demo. Test programs are found by wildcard.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
FUZZ_RUNS ?= 20000
REPORTS ?= $(BUILD)/reports
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

RUN_LIBRARY := $(BUILD)/librun.a
TEST_SUPPORT_LIBRARY := $(BUILD)/libtestsupport.a
TESTED_LIBRARIES = $(COMPILER_LIBRARY) $(GATE_LIBRARY) $(RUN_LIBRARY) $(ENFORCER_LIBRARY)
TESTED_LIBS = $(COMPILER_LIBS) $(GATE_LIBS) $(ENFORCER_LIBS)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))

PYTEST = env AMBIT_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -q -n $(JOBS) $(PYTEST_FLAGS)

$(RUN_LIBRARY): $(call objects,$(filter-out enforcer/run/main.c,$(call sources,enforcer/run)))
$(TEST_SUPPORT_LIBRARY): $(call objects,$(call sources,tests/unit/support))

$(UNIT_TESTS): %: %.o $(TEST_SUPPORT_LIBRARY) $(TESTED_LIBRARIES)
	$(CC) $(ALL_LDFLAGS) -Wl,--start-group $^ -Wl,--end-group $(TESTED_LIBS) -lcmocka -o $@

$(FUZZERS): %: %.o $(TEST_SUPPORT_LIBRARY) $(TESTED_LIBRARIES)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -Wl,--start-group $^ -Wl,--end-group $(TESTED_LIBS) -o $@

.PHONY: test-unit test-compiler test-e2e test-sanitized fuzz run-fuzzers

test-unit: $(UNIT_TESTS)
	@tools/run-unit-tests $(REPORTS) $^

test-compiler: $(BUILD)/ambit
	$(PYTEST) --junitxml=$(REPORTS)/compiler.xml tests/compiler

test-e2e: all
	$(PYTEST) --junitxml=$(REPORTS)/e2e.xml tests/e2e

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized REPORTS=$(REPORTS)/sanitized HARDENING= CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS)' test-unit test-compiler

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz REPORTS=$(REPORTS) CC=clang HARDENING= CFLAGS='-O1 -g' \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' run-fuzzers

run-fuzzers: $(FUZZERS)
	@FUZZ_RUNS=$(FUZZ_RUNS) tools/run-fuzzers $(REPORTS) $^
