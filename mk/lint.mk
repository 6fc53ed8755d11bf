# `make lint` runs every check. Each also runs alone, as in: make tidy TIDY_FILES=compiler/cli/main.c
SOURCE_FOLDERS := $(wildcard .ci bpf compiler enforcer examples grammar packaging sdk tests tools)
files_named = $(sort $(shell find $(SOURCE_FOLDERS) -type f -name '$(1)'))

# What examples/ holds in C is a workload, built by its own rules.
HOST_C_FILES := $(call sources,compiler enforcer grammar sdk/c tests/e2e/libambit tests/unit tests/fuzz tests/stress tests/e2e/privilege tests/e2e/isolation)
TIDY_FILES ?= $(HOST_C_FILES) $(call sources,bpf)
SHELL_FILES = $(shell grep -rlE '^\#!/(usr/)?bin/(env )?(ba)?sh' $(SOURCE_FOLDERS) --exclude='*.py')
TYPED_FILES = $(filter-out tests/% examples/grader/%,$(call files_named,*.py))

.PHONY: lint format format-check warnings layers core-size tidy shellcheck flake8 mypy

lint:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) --keep-going --output-sync BUILD=$(BUILD)/lint WERROR=-Werror \
		format-check shellcheck flake8 mypy warnings layers core-size tidy

format:
	clang-format -i $(call files_named,*.[ch])

format-check:
	clang-format --dry-run --Werror $(call files_named,*.[ch])

warnings: all $(call objects,$(HOST_C_FILES))

LAYERED_FOLDERS := bpf compiler enforcer grammar sdk/c
layers: $(call objects,$(call sources,$(LAYERED_FOLDERS)))
	$(PYTHON) tools/check-layers.py mk/layers.txt $(BUILD) $(LAYERED_FOLDERS)

# All the code that runs with privilege must stay short enough to audit.
CORE_LINES_MAX := 4600
core-size: $(BUILD)/ambit-run
	$(PYTHON) tools/count-linked-lines.py $<.map $(CORE_LINES_MAX)

tidy: $(patsubst %.c,$(BUILD)/%.tidy,$(TIDY_FILES))

# How many states the analyzer explores in a function. Its own default, 225000, takes four times as
# long, which CI cannot spare.
TIDY_STATES ?= 50000
TIDY_DEPTH = -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)
TIDY_FLAGS = $(INCLUDES) $(CPPFLAGS)
$(BUILD)/bpf/%.tidy: TIDY_FLAGS = -target bpf -I. -I/usr/include/$(shell $(CC) -print-multiarch)

# The object stands for every header that the file includes, generated ones too.
$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_DEPTH) > $@ 2>&1 || { cat $@; exit 1; }

shellcheck:
	shellcheck $(SHELL_FILES)

flake8:
	$(PYTHON) -m flake8 $(SOURCE_FOLDERS)

mypy:
	$(PYTHON) -m mypy --strict --scripts-are-modules --no-error-summary \
		--cache-dir=$(BUILD)/mypy $(TYPED_FILES)
