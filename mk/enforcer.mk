# The enforcer's three programs. Each is linked from the archives of its own layer and of the layers
# that it may use, so a call from the core to a service, or from a service to the gate, fails to link.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# These two are static. ambit-run must look for no library while it has privilege, and init starts
# in a root that may hold none. `make core-size` reads the map. The kernel maps a file
# in aligned runs of 64 KiB, so that alignment saves each start a few page faults.
STATIC = -static-pie -Xlinker -zmax-page-size=0x10000
CORE_LIBS = $(call pkg_config,--static --libs libsodium)
$(BUILD)/ambit-run: $(call objects,enforcer/core/main.c enforcer/core/programs.c) \
		$(call archives,enforcer/core)
	$(call link,$(STATIC) $(CORE_LIBS) -Xlinker -Map=$@.map)

# Without this definition libfuse would bring in its character devices, and with them `dlopen`.
SERVICES_LIBS = -Xlinker --defsym=cuse_lowlevel_init=abort \
	$(call pkg_config,--static --libs libsodium jansson libmd fuse3)
$(BUILD)/ambit-services: $(BUILD)/enforcer/services/main.o $(call archives,enforcer/services/main)
	$(call link,$(STATIC) $(SERVICES_LIBS))

# ambit-run carries a copy of ambit-services, and knows ambit-gate by its build id.
$(BUILD)/services.stripped: $(BUILD)/ambit-services
	$(OBJCOPY) --strip-all $< $@

$(BUILD)/enforcer/core/programs.o: $(BUILD)/services.stripped $(BUILD)/ambit-gate

# libev has no pkg-config file. OpenSSL is loaded only when a policy needs it (tls/library.h), so the
# build takes nothing but its headers.
GATE_LIBS = $(call pkg_config,--libs libsodium $(LLHTTP_PACKAGE)) -lev -lm -pthread
$(BUILD)/ambit-gate: $(BUILD)/enforcer/services/gate/main.o $(call archives,enforcer/services/gate)
	$(call link,$(GATE_LIBS))

# libev's macros cast between its watcher types.
$(BUILD)/enforcer/services/gate/%.o: ALL_CFLAGS += -fno-strict-aliasing

# Debian 12 has llhttp only as C sources, in node-llhttp. They are built in their strict mode, which
# is the only mode of later releases.
LLHTTP_PACKAGE := $(shell $(PKG_CONFIG) --exists libllhttp 2>/dev/null && echo libllhttp)
ifeq ($(LLHTTP_PACKAGE),)
LLHTTP_SOURCES ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/llhttp/%.o,llhttp api http)
INCLUDES += -isystem $(LLHTTP_INCLUDE) -DLLHTTP_STRICT_MODE=1

$(BUILD)/enforcer/services/gate.a: $(LLHTTP_OBJECTS)
$(LLHTTP_OBJECTS): $(BUILD)/llhttp/%.o: $(LLHTTP_SOURCES)/%.c
	@mkdir -p $(@D)
	$(CC) $(filter-out $(WARNINGS) $(WERROR),$(ALL_CFLAGS)) -c $< -o $@
endif
