# The end-to-end tests on Debian's kernels, with systemd and pure cgroup v2, under slow emulation.
KERNELS ?= 6.1 6.12
listed = $(shell sed 's/\#.*//' tests/kernels/$(1).txt)
GUEST_TESTS ?= $(call listed,enforcement) -k 'not sudo'

# Usage: $(call in_guests,BUILD DIRECTORY)
# The guests run side by side, since each keeps little more than one processor busy.
in_guests = mkdir -p $(REPORTS); printf '%s\n' $(KERNELS) | AMBIT_BUILD=$(abspath $(1)) \
	tools/as-root xargs -P 2 -I KERNEL \
		tests/kernels/run KERNEL $(REPORTS)/linux-KERNEL.tap $(PYTEST_FLAGS) $(GUEST_TESTS)

.PHONY: test-kernels test-kernels-quick test-arm64
test-kernels: $(BUILD)/apparmor
test-kernels-quick: KERNELS = 6.1
test-kernels-quick: GUEST_TESTS = $(call listed,quick)
test-kernels test-kernels-quick:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all altered-services
	@$(call in_guests,$(BUILD))

# The second kernel has pages of 16 KiB.
test-arm64: KERNELS = 6.1-arm64 6.12-arm64-16k
test-arm64: GUEST_TESTS = $(call listed,enforcement) $(call listed,arm64) -k 'not sudo and not apparmor'
test-arm64:
	@$(INSTALL_LONG)
	tools/cross-build $(BUILD)/aarch64 all altered-services
	@$(call in_guests,$(BUILD)/aarch64)

$(BUILD)/apparmor:
	tests/packaging/unpack-apparmor $@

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
