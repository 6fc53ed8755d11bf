# Makes one archive for each layer of mk/layers.txt. A program is linked from the archives that its
# layer may use and from no others, with each archive before those that it uses.
comma := ,
LAYER_LINES := $(shell sed '/^\#/d; s/:/ /; s/  */,/g' mk/layers.txt)

# LAYERS is in the order of linking, which is the reverse of the table's.
define read_layer
LAYERS := $(firstword $(1)) $(LAYERS)
used_by.$(firstword $(1)) := $(sort $(firstword $(1)) $(foreach used,$(1),$(used_by.$(used))))
endef
LAYERS :=
$(foreach line,$(LAYER_LINES),$(eval $(call read_layer,$(subst $(comma), ,$(line)))))

# $(call archives,LAYER...) gives the archives of those layers and of all that they may use.
archives = $(patsubst %,$(BUILD)/%.a,$(filter $(foreach layer,$(1),$(used_by.$(layer))),$(LAYERS)))

# A program's own objects are linked to it directly, so that a test can use the rest of its layer.
ARCHIVED_SOURCES := $(filter-out %/main.c enforcer/core/programs.c, \
	$(call sources,compiler enforcer grammar sdk/c/join))
patterns_of = $(addsuffix /%,$(1)) $(addsuffix .c,$(1))
sources_of = $(filter-out $(call patterns_of,$(filter $(1)/%,$(LAYERS))), \
	$(filter $(call patterns_of,$(1)),$(ARCHIVED_SOURCES)))
$(foreach layer,$(LAYERS),$(eval $(BUILD)/$(layer).a: $(call objects,$(call sources_of,$(layer)))))

# Thin, so that members keep their paths, and two may share a name.
$(BUILD)/%.a:
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcsDT $@ $^
