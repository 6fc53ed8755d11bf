# Four real coding agents, each under the policy that `ambit init --agent` writes, against a mock of its
# API. They take over a gigabyte, so this is not a part of `make test`. npm puts them in AGENTS, and
# does so again when a version below changes.
AGENTS ?= $(abspath $(BUILD))/peers/agents
AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
	opencode-ai@1.19.5
AGENTS_STAMP = $(AGENTS)/installed-$(firstword $(shell echo $(AGENT_PACKAGES) | cksum))
AGENT_TESTS ?= tests/agents

.PHONY: test-agents
test-agents:
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all $(AGENTS_STAMP)
	$(PRIVILEGED) env AMBIT_TEST_AGENTS=$(AGENTS) AMBIT_TEST_STRICT=1 $(PYTEST) $(AGENT_TESTS)

# The layout is that of `npm install --global`, which is how users get these programs. Two have install
# scripts, which may start them, and so must not meet the developer's own variables and settings.
AGENT_SCRIPTS := @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs

$(AGENTS_STAMP):
	rm -rf $(AGENTS)/bin $(AGENTS)/lib $(AGENTS)/installed*
	mkdir -p $(AGENTS)/home
	umask 022 && npm install --global --prefix $(AGENTS) --ignore-scripts --no-audit --no-fund \
		$(AGENT_PACKAGES)
	umask 022 && for script in $(AGENT_SCRIPTS); do \
		env -i PATH="$$PATH" HOME=$(AGENTS)/home node $(AGENTS)/lib/node_modules/$$script || exit; \
	done
	touch $@
