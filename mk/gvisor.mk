# The end-to-end tests under `isolation gvisor`, but for those that
# tests/e2e/isolation/not_under_gvisor.txt lists.
GVISOR_TESTS ?= $(addprefix tests/e2e/,asking audit checkout cleanup default_deny drafts hold \
	keep limits network ordinary_work places workspace)

.PHONY: test-gvisor
test-gvisor:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all guests
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) env AMBIT_TEST_MODES=gvisor $(PYTEST) --junitxml=$(REPORTS)/gvisor-modes.xml \
		tests/e2e/fail_closed/test_modes.py tests/e2e/isolation/test_gvisor.py
	$(PRIVILEGED) env AMBIT_TEST_ISOLATION=gvisor $(PYTEST) --junitxml=$(REPORTS)/gvisor.xml \
		$(GVISOR_TESTS)
