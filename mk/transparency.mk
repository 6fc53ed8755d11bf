# Runs other projects' test suites outside and inside a sandbox, and compares the results.
TRANSPARENCY_TESTS ?= tests/transparency
SUITE_FOLDER := $(BUILD)/suites
QUICK_GO_SUITES := $(SUITE_FOLDER)/go/os.test $(SUITE_FOLDER)/go/os/exec.test
GO_SUITES := $(QUICK_GO_SUITES) $(SUITE_FOLDER)/go/os/signal.test $(SUITE_FOLDER)/go/net.test
# The suites mostly sleep, so each core takes several.
WORKERS = -n $$((3 * $(JOBS)))

# Debian's Go, which has the tests' sources. It builds the standard library without the network.
$(SUITE_FOLDER)/go/%.test: $(realpath /usr/lib/go/VERSION)
	@mkdir -p $(@D)
	env -i PATH=/usr/bin:/bin GOCACHE=$(abspath $(BUILD))/go-cache GOPROXY=off \
		go test -c -vet=off -o $(abspath $@) $*
	@chmod -R a+rX $(SUITE_FOLDER)/go

$(SUITE_FOLDER)/git:
	tests/transparency/fetch-git-tests $@

.PHONY: test-transparency test-transparency-quick

test-transparency:
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all $(GO_SUITES) $(SUITE_FOLDER)/git
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) env AMBIT_TEST_STORM=20000 AMBIT_TEST_SUITES=all $(PYTEST) $(WORKERS) \
		--junitxml=$(REPORTS)/transparency.xml $(TRANSPARENCY_TESTS)

test-transparency-quick:
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all $(QUICK_GO_SUITES)
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) env AMBIT_TEST_STORM=1000 AMBIT_TEST_SUITES=quick $(PYTEST) $(WORKERS) \
		--junitxml=$(REPORTS)/transparency.xml $(TRANSPARENCY_TESTS)
