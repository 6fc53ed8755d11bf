# The tests of `isolation vm`. Their guests are emulated, and boot Debian's cloud kernel, which is
# unpacked here and never installed.
GUEST_SERIES ?= 6.12
GUEST_KERNEL := $(BUILD)/kernels/guest

$(GUEST_KERNEL):
	rm -rf $@.new && mkdir -p $@.new
	tests/kernels/download $(GUEST_SERIES) cloud-amd64 $@.new
	dpkg-deb -x $@.new/*.deb $@.new && rm $@.new/*.deb
	mv $@.new $@

# The same with its image unpacked, which saves each emulated boot about a third of its time.
$(GUEST_KERNEL)-unpacked: $(GUEST_KERNEL)
	rm -rf $@.new && cp -a $< $@.new
	for image in $</boot/vmlinuz-*; do tests/kernels/unpack $$image > $@.new/boot/$${image##*/}; done
	mv $@.new $@

# A copy of ambit-services whose guest ignores every rule, as one would whose kernel was taken over.
HOSTILE_SERVICES := $(BUILD)/tests/e2e/isolation/hostile-services
HOSTILE_FUNCTIONS := guest_serve guest_root_build confine confine_init_files confine_files \
	filter_install process_limits_apply service_drop_capabilities setresuid prctl agent_catch_up

$(HOSTILE_SERVICES): $(BUILD)/tests/e2e/isolation/hostile_guest.o \
		$(BUILD)/enforcer/services/main.o $(call archives,enforcer/services/main) \
		| $(BUILD)/ambit-services
	$(call link,-static-pie $(SERVICES_LIBS) $(HOSTILE_FUNCTIONS:%=-Xlinker --wrap=%) \
		-Xlinker --build-id=0x$(SERVICES_BUILD_ID))

.PHONY: guests test-vm
guests test-e2e: $(GUEST_KERNEL) $(HOSTILE_SERVICES)

vm_tests = $(shell sed 's/\#.*//; /^$$/d; s|^|tests/e2e/|' tests/e2e/isolation/$(1).txt)
VM_TESTS ?= $(call vm_tests,under_vm)
HOSTILE_TESTS ?= $(call vm_tests,under_hostile_guest)
IN_GUESTS = $(PRIVILEGED) env AMBIT_TEST_PATIENCE=300 AMBIT_TEST_ISOLATION=vm \
	AMBIT_TEST_GUEST_KERNEL=guest-unpacked

test-vm:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all guests $(GUEST_KERNEL)-unpacked
	@mkdir -p $(REPORTS)
	$(IN_GUESTS) $(PYTEST) --junitxml=$(REPORTS)/vm.xml tests/vm $(VM_TESTS)
	$(IN_GUESTS) AMBIT_TEST_HOSTILE_GUEST=1 $(PYTEST) --junitxml=$(REPORTS)/hostile-guest.xml \
		$(HOSTILE_TESTS)
