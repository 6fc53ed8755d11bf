# Whether .NET, and a newer JVM, Node and Go than Debian's, see their limits. They take over a gigabyte,
# so this is not a part of `make test`. Micromamba puts them in RUNTIMES unless they are there.
RUNTIMES ?= $(abspath $(BUILD))/peers/runtimes

.PHONY: test-runtimes
test-runtimes: $(RUNTIMES)/lib/dotnet/dotnet
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all
	$(PRIVILEGED) env AMBIT_TEST_RUNTIMES=$(RUNTIMES) AMBIT_TEST_STRICT=1 $(PYTEST) -n 0 tests/runtimes

$(RUNTIMES)/lib/dotnet/dotnet:
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(RUNTIMES) \
		dotnet-runtime dotnet-sdk go-nocgo nodejs openjdk
