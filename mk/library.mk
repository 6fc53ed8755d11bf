# libambit, shared and static. It is linked from sdk/c alone, so a call to any code of the enforcer's,
# which may print or exit, fails to link.
LIBRARY_OBJECTS := $(call objects,$(call sources,sdk/c))
SONAME := libambit.so.0

all: $(BUILD)/$(SONAME) $(BUILD)/libambit.so $(BUILD)/libambit.a $(BUILD)/libambit.pc

$(LIBRARY_OBJECTS): ALL_CFLAGS += -fPIC -fvisibility=hidden

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS)
	$(CC) -shared $(filter-out -pie,$(ALL_LDFLAGS)) -Wl,-soname,$(SONAME),-z,defs $^ -o $@
	@chmod 755 $@

$(BUILD)/libambit.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# The objects become one, whose inner names cannot clash with those of the program that links it.
$(BUILD)/libambit.o: $(LIBRARY_OBJECTS)
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/libambit.a: $(BUILD)/libambit.o
	@rm -f $@
	$(AR) rcsD $@ $^

# packaging/install puts the directories in front.
$(BUILD)/libambit.pc: packaging/libambit.pc Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

LIBRARY_SCENARIOS := $(BUILD)/tests/e2e/libambit/scenarios
$(LIBRARY_SCENARIOS): $(call objects,$(call sources,tests/e2e/libambit)) $(BUILD)/libambit.a
	$(call link,-pthread)

.PHONY: library-scenarios
library-scenarios test-e2e: $(LIBRARY_SCENARIOS)
