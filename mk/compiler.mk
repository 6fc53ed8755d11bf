# `ambit`. libunistring has no pkg-config file.
COMPILER_PACKAGES := jansson libbpf libidn2 libmd libpsl libseccomp libsodium
COMPILER_LIBS = $(call pkg_config,--libs $(COMPILER_PACKAGES)) -lunistring

COMMAND_NAMES := $(sort $(patsubst compiler/cli/command_%.c,%,$(wildcard compiler/cli/command_*.c)))
LIBRARY_MODULES := $(sort $(wildcard policies/std/*.ambit))
COMPILER_GENERATED := $(addprefix $(BUILD)/,grammar/lexer.o grammar/parser.tab.o \
	compiler/cli/command_table.o compiler/front/load/library_table.o)
EMBEDDED_BPF := $(BUILD)/compiler/back/egress/objects.o

$(BUILD)/ambit: $(BUILD)/compiler/cli/main.o $(call archives,compiler/cli)
	$(call link,$(COMPILER_LIBS))

$(BUILD)/grammar.a: $(filter $(BUILD)/grammar/%,$(COMPILER_GENERATED))
$(BUILD)/compiler/cli.a: $(BUILD)/compiler/cli/command_table.o
$(BUILD)/compiler/front.a: $(BUILD)/compiler/front/load/library_table.o
$(BUILD)/compiler/back.a: $(EMBEDDED_BPF)

$(COMPILER_GENERATED): %.o: %.c
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/grammar/parser.tab.c $(BUILD)/grammar/parser.tab.h &: grammar/parser.y
	@mkdir -p $(@D)
	bison -Wall -Werror=conflicts-sr,conflicts-rr -d -o $(BUILD)/grammar/parser.tab.c $<

$(BUILD)/grammar/lexer.c: grammar/lexer.l $(BUILD)/grammar/parser.tab.h
	flex -o $@ $<

# Changes only when a command or a module comes or goes, which no file's date would show.
.PHONY: compiler-names
$(BUILD)/compiler/names: compiler-names
	@mkdir -p $(@D)
	@echo $(COMMAND_NAMES) $(LIBRARY_MODULES) | cmp -s - $@ || \
		echo $(COMMAND_NAMES) $(LIBRARY_MODULES) > $@

$(BUILD)/compiler/cli/command_table.c: compiler/cli/command_table.sh $(BUILD)/compiler/names
	@mkdir -p $(@D)
	sh $< $(COMMAND_NAMES) > $@

$(BUILD)/compiler/front/load/library_table.c: compiler/front/load/library_table.sh \
		$(BUILD)/compiler/names $(LIBRARY_MODULES)
	@mkdir -p $(@D)
	sh $< $(LIBRARY_MODULES) > $@

# The eBPF programs are compiled once, with Ambit, and built into `ambit` as ELF objects.
BPF_CC ?= clang
BPF_HEADERS ?= /usr/include/$(shell $(CC) -print-multiarch)
BPF_CFLAGS = -target bpfel -mcpu=v3 -O2 -std=gnu17 -ffreestanding -Wall -Wextra -I. \
	-idirafter $(BPF_HEADERS)
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))

$(BPF_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_CFLAGS) $(WERROR) -MMD -MP -c $< -o $@

# For `ambit compile --emit`. libbpf reads the maps from the debugging information.
BPF_STANDALONE := $(BPF_OBJECTS:.bpf.o=.standalone.o)
$(BPF_STANDALONE): $(BUILD)/%.standalone.o: %.bpf.c
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_CFLAGS) $(WERROR) -DSTANDALONE -g -fdebug-compilation-dir=. -MMD -MP -c $< -o $@

$(EMBEDDED_BPF): compiler/back/egress/objects.S $(BPF_OBJECTS) $(BPF_STANDALONE)
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(BUILD) $(CFLAGS) -ffile-prefix-map=$(CURDIR)=. -c $< -o $@
