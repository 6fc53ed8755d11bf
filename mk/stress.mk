# Injected faults, kills and load: minutes of work, so not a part of `make test`.
.PHONY: test-stress
test-stress:
	@$(INSTALL_ALL)
	@$(MAKE) -s $(PARALLEL) all
	$(PRIVILEGED) $(PYTEST) tests/stress
