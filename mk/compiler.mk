# libcompiler.a holds all of `ambit` but its `main`. Libraries are linked statically: the host's
# copies must not change a bundle's bytes, and loading them would cost more than a compile.
COMPILER_LIBRARY := $(BUILD)/libcompiler.a
COMPILER_LIBS = $(BACKEND_LIBS) -l:libjansson.a -l:libpsl.a -l:libidn2.a -l:libunistring.a \
	$(ENFORCER_LIBS)

COMPILER_GENERATED := $(addprefix $(BUILD)/,grammar/lexer grammar/parser.tab \
	compiler/command_table compiler/library_table)
COMPILER_OBJECTS := $(call objects,$(filter-out compiler/main.c,$(call sources,compiler grammar)))
COMMAND_NAMES := $(sort $(basename $(notdir $(wildcard compiler/commands/*.c))))
LIBRARY_MODULES := $(sort $(wildcard policies/std/*.ambit))

$(BUILD)/ambit: $(BUILD)/compiler/main.o $(COMPILER_LIBRARY) $(ENFORCER_LIBRARY)
	$(CC) $(ALL_LDFLAGS) $^ $(COMPILER_LIBS) -o $@

$(COMPILER_LIBRARY): $(COMPILER_OBJECTS) $(COMPILER_GENERATED:=.o) $(COMPILER_EXTRA)

$(COMPILER_GENERATED:=.o): %.o: %.c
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

$(BUILD)/compiler/command_table.c: compiler/cli/command_table.sh $(BUILD)/compiler/names
	sh $< $(COMMAND_NAMES) > $@

$(BUILD)/compiler/library_table.c: compiler/load/library_table.sh $(BUILD)/compiler/names \
		$(LIBRARY_MODULES)
	sh $< $(LIBRARY_MODULES) > $@
