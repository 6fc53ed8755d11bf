# libenforcer.a holds what the three programs share; each links only the parts that it calls.
ENFORCER_LIBRARY := $(BUILD)/libenforcer.a
ENFORCER_LIBS := -l:libsodium.a -l:libjansson.a

$(ENFORCER_LIBRARY): $(call objects,$(call sources,$(addprefix enforcer/,base bundle match helper)))

$(BUILD)/ambit-run: $(call objects,$(call sources,enforcer/run)) $(ENFORCER_LIBRARY)
	$(CC) $(ALL_LDFLAGS) $^ $(ENFORCER_LIBS) -o $@
