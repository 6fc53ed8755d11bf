# The eBPF programs are compiled once, with Ambit, and built into `ambit` as ELF objects.
BPF_CC ?= clang
BPF_HEADERS ?= /usr/include/$(shell $(CC) -print-multiarch)
BPF_CFLAGS := -target bpfel -mcpu=v3 -O2 -std=gnu17 -ffreestanding -Wall -Wextra -I. \
	-idirafter $(BPF_HEADERS)
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))

BACKEND_LIBS := -l:libseccomp.a -l:libbpf.a -l:libelf.a -l:libz.a
COMPILER_EXTRA := $(BUILD)/compiler/backend/egress/objects.o

$(BPF_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_CFLAGS) $(WERROR) -MMD -MP -c $< -o $@

$(COMPILER_EXTRA): compiler/backend/egress/objects.S $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -Wa,-I$(BUILD) $(CFLAGS) -ffile-prefix-map=$(CURDIR)=. -c $< -o $@
