# libenforcer.a holds what the three programs share; each links only the parts that it calls.
ENFORCER_LIBRARY := $(BUILD)/libenforcer.a
ENFORCER_LIBS := -l:libsodium.a -l:libjansson.a -l:libmd.a

$(ENFORCER_LIBRARY): $(call objects,$(filter-out enforcer/services/gate/%,$(call sources,enforcer/lib enforcer/services)))

# Static, so that no library is looked for or loaded with privilege; it also starts and forks faster.
RUN_LINKING ?= $(if $(SANITIZE),,-static-pie)

$(BUILD)/ambit-run: $(call objects,$(call sources,enforcer/run)) $(ENFORCER_LIBRARY)
	$(CC) $(ALL_LDFLAGS) $(RUN_LINKING) $^ $(ENFORCER_LIBS) -o $@
