# The Python package: its wheel, and the tests of its pool that are too long for `make test`.
USES ?= 10000
SDK_TESTS ?= tests/sdk

.PHONY: wheel test-sdk

# setuptools writes into the tree that it builds, so it gets a copy.
wheel:
	@$(INSTALL_BUILD) python3-pip python3-setuptools python3-wheel
	rm -rf $(BUILD)/wheel && mkdir -p $(BUILD) && cp -r sdk/python $(BUILD)/wheel
	cp LICENSE $(BUILD)/wheel
	$(PYTHON) -m pip wheel --quiet --no-index --no-build-isolation -w $(BUILD) $(abspath $(BUILD))/wheel

test-sdk: images
	@$(MAKE) -s $(PARALLEL) all guests
	$(PRIVILEGED) env AMBIT_TEST_STRICT=1 AMBIT_TEST_PATIENCE=300 AMBIT_TEST_USES=$(USES) \
		$(PYTEST) $(SDK_TESTS)
