# ambit-run links only the core and these three libraries, so a call from it to any other code fails
# to link. All the rest of the enforcer is in the second archive, of which each program takes the
# parts that it calls.
CORE_LIBRARY := $(BUILD)/libcore.a
CORE_FOLDERS := $(addprefix enforcer/lib/,base bundle plan)
ENFORCER_LIBRARY := $(BUILD)/libenforcer.a
ENFORCER_LIBS := -l:libsodium.a -l:libjansson.a -l:libmd.a
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

$(CORE_LIBRARY): $(call objects,$(call sources,$(CORE_FOLDERS)))
$(ENFORCER_LIBRARY): $(call objects,$(filter-out enforcer/services/main.c enforcer/services/gate/%,\
	$(call sources,enforcer/lib enforcer/services)))

# Both are static. ambit-run must look for no library while it has privilege, and init starts in a
# root that may hold none.
$(BUILD)/ambit-run: $(call objects,$(call sources,enforcer/core)) $(CORE_LIBRARY)
	$(call link,-static-pie -l:libsodium.a)

$(BUILD)/ambit-services: $(BUILD)/enforcer/services/main.o $(ENFORCER_LIBRARY)
	$(call link,-static-pie $(ENFORCER_LIBS))

# ambit-run carries a copy of ambit-services, and knows ambit-gate by its build id.
$(BUILD)/services.stripped: $(BUILD)/ambit-services
	$(OBJCOPY) --strip-all $< $@

$(BUILD)/enforcer/core/programs.o: $(BUILD)/services.stripped $(BUILD)/ambit-gate
