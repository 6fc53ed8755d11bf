# Runs the manual, and holds the man pages, completions and syntax files against the programs.
.PHONY: test-docs
test-docs: all
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) $(PYTEST) --junitxml=$(REPORTS)/docs.xml tests/docs
