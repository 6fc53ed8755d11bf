# The end-to-end tests on Debian's kernels, with systemd and pure cgroup v2, under slow emulation.
KERNELS ?= 6.1
GUEST_TESTS ?= tests/kernels $(addprefix tests/e2e/test_,limits.py cleanup.py files.py commands.py) \
	tests/e2e/network/test_addresses.py tests/e2e/network/test_direct.py
GUEST_PYTEST = env AMBIT_BUILD=$(abspath $(BUILD)) AMBIT_TEST_PATIENCE=300 \
	$(PYTHON) -B -m pytest -q -p no:cacheprovider $(PYTEST_FLAGS)

.PHONY: test-kernels
test-kernels:
	@$(INSTALL_ALL) tests/kernels/packages.txt
	@$(MAKE) -s $(PARALLEL) all
	@for series in $(KERNELS); do \
		AMBIT_BUILD=$(abspath $(BUILD)) tests/kernels/boot $$series \
			'tools/with-cgroup $(GUEST_PYTEST) $(GUEST_TESTS)' || exit; \
	done

# The aarch64 programs cannot enforce anything under user-mode emulation, but the compiler can run.
.PHONY: test-cross
test-cross:
	@$(INSTALL_ALL) tests/kernels/cross-packages.txt
	@$(MAKE) -s $(PARALLEL) all
	tools/cross-build $(BUILD)/aarch64
	$(BUILD)/ambit compile policies/coding-agent.ambit --arch aarch64 -o $(BUILD)/aarch64/here.ambc
	qemu-aarch64 -L /usr/aarch64-linux-gnu $(BUILD)/aarch64/ambit compile \
		policies/coding-agent.ambit -o $(BUILD)/aarch64/there.ambc
	cmp $(BUILD)/aarch64/here.ambc $(BUILD)/aarch64/there.ambc
