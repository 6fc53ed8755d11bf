# `make` builds the four programs into build/ and installs nothing. Each part keeps its rules in mk/.
BUILD ?= build
VERSION := 0.2.0

CFLAGS ?= -O2 -g
HARDENING ?= -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
INCLUDES = -std=gnu17 -D_GNU_SOURCE -DAMBIT_VERSION='"$(VERSION)"' -I. -I$(BUILD) $(LIBRARY_FLAGS)
ALL_CFLAGS = $(INCLUDES) $(WARNINGS) $(WERROR) $(HARDENING) $(SANITIZE) -fPIE \
	-ffunction-sections -fdata-sections -ffile-prefix-map=$(CURDIR)=. $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,--gc-sections,--as-needed,--build-id=sha1 $(SANITIZE) $(LDFLAGS)

PKG_CONFIG ?= pkg-config
pkg_config = $(shell $(PKG_CONFIG) $(1))$(if $(filter 0,$(.SHELLSTATUS)),,$(error \
	A library or pkg-config is missing; tools/packages/build.txt lists what the build needs))
# This asks once, and not before a compilation needs it, since a target may first install packages.
LIBRARY_FLAGS = $(eval LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(call pkg_config,--cflags \
	$(COMPILER_PACKAGES) libssl $(LLHTTP_PACKAGE))))$(LIBRARY_FLAGS)

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

# Links $@ from its prerequisites and the given flags. A service is started after the change to the
# workload's user, so every user must be able to run it, whatever the builder's umask is.
link = $(CC) $(ALL_LDFLAGS) $^ $(1) $(LDLIBS) -o $@ && chmod 755 $@

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: all clean
all: $(BUILD)/ambit $(BUILD)/ambit-run $(BUILD)/ambit-services $(BUILD)/ambit-gate

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf $(BUILD)

include mk/layers.mk $(filter-out mk/layers.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(addprefix $(BUILD)/,bpf compiler enforcer grammar sdk tests) -type f -name '*.d' \
	2>/dev/null)
