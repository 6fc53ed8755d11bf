# The end-to-end tests on Debian's kernels, with systemd and pure cgroup v2, under slow emulation.
KERNELS ?= 6.1 6.12
listed = $(shell sed 's/\#.*//' tests/kernels/$(1).txt)
GUEST_TESTS ?= $(call listed,enforcement) -k 'not sudo'

.PHONY: test-kernels test-kernels-quick
test-kernels-quick: KERNELS = 6.1
test-kernels-quick: GUEST_TESTS = $(call listed,quick)
test-kernels test-kernels-quick:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all altered-services
	@mkdir -p $(REPORTS)
	@status=0; for series in $(KERNELS); do \
		AMBIT_BUILD=$(abspath $(BUILD)) tools/as-root tests/kernels/run $$series \
			$(REPORTS)/linux-$$series.tap $(PYTEST_FLAGS) $(GUEST_TESTS) || status=1; \
	done; exit $$status

# The aarch64 programs cannot enforce anything under user-mode emulation, but the compiler can run.
# So can the services that ambit-run carries, which it enters when it is started under their name.
EMULATED = qemu-aarch64 -L $(BUILD)/aarch64/sysroot
.PHONY: test-cross
test-cross:
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all
	tools/cross-build $(BUILD)/aarch64
	$(BUILD)/ambit compile policies/coding-agent.ambit --arch aarch64 -o $(BUILD)/aarch64/here.ambc
	$(EMULATED) $(BUILD)/aarch64/ambit compile \
		policies/coding-agent.ambit -o $(BUILD)/aarch64/there.ambc
	cmp $(BUILD)/aarch64/here.ambc $(BUILD)/aarch64/there.ambc
	test "$$($(EMULATED) -0 ambit-services $(BUILD)/aarch64/ambit-run --version)" = \
		"ambit-services $(VERSION)"
