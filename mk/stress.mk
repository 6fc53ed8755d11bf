# Injected faults, kills, load and missing layers: minutes of work, so not a part of `make test`.
STRESS_TESTS ?= tests/stress
SABOTEUR := $(BUILD)/tests/stress/saboteur

$(SABOTEUR): %: %.o
	$(CC) $(ALL_LDFLAGS) $^ -lseccomp -o $@

.PHONY: test-stress
test-stress:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all $(SABOTEUR)
	$(PRIVILEGED) $(PYTEST) $(STRESS_TESTS)
