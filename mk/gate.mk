# libgate.a is all of ambit-gate but its main. Libraries are linked statically where Debian allows,
# since a workload's first connection waits for the gate to start. OpenSSL is loaded only when a
# policy needs it (tls/library.h), so the build takes nothing but its headers.
GATE_LIBRARY := $(BUILD)/libgate.a
GATE_LIBS := -l:libev.a -lm -pthread
GATE_SOURCES := $(filter-out enforcer/services/gate/main.c,$(call sources,enforcer/services/gate))

# Debian 12 ships llhttp as C sources, in node-llhttp. They are built in their strict mode.
LLHTTP_SOURCES ?= /usr/share/llhttp
LLHTTP_INCLUDE ?= /usr/share/include/llhttp
LLHTTP_OBJECTS := $(patsubst %,$(BUILD)/llhttp/%.o,llhttp api http)
INCLUDES += -isystem $(LLHTTP_INCLUDE) -DLLHTTP_STRICT_MODE=1

$(LLHTTP_OBJECTS): $(BUILD)/llhttp/%.o: $(LLHTTP_SOURCES)/%.c
	@mkdir -p $(@D)
	$(CC) $(filter-out $(WARNINGS) $(WERROR),$(ALL_CFLAGS)) -c $< -o $@

# libev's macros cast between its watcher types.
$(BUILD)/enforcer/services/gate/%.o: ALL_CFLAGS += -fno-strict-aliasing

$(GATE_LIBRARY): $(call objects,$(GATE_SOURCES)) $(LLHTTP_OBJECTS)

$(BUILD)/ambit-gate: $(BUILD)/enforcer/services/gate/main.o $(GATE_LIBRARY) $(ENFORCER_LIBRARY)
	$(call link,$(GATE_LIBS) $(ENFORCER_LIBS))
