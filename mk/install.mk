# Installation and releases. The scripts in packaging/ take these variables from the environment,
# so that no path passes through a shell.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# If this is empty, packaging/install asks Python.
PYTHONDIR ?=
# Debian requires an address. Whoever publishes a package gives their own.
MAINTAINER ?= Ambit project <ambit@example.com>

TARBALL := $(BUILD)/ambit-$(VERSION).tar.gz

.PHONY: install uninstall dist deb rpm test-packaging

install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export BINDIR := $(BINDIR)
install uninstall: export LIBDIR := $(LIBDIR)
install uninstall: export INCLUDEDIR := $(INCLUDEDIR)
install uninstall: export DATADIR := $(DATADIR)
install uninstall: export ZSHDIR := $(ZSHDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export PYTHONDIR := $(PYTHONDIR)
deb: export MAINTAINER := $(MAINTAINER)

install: all
	@packaging/install install $(BUILD)

uninstall:
	@packaging/install uninstall $(BUILD)

dist:
	@packaging/make-tarball $(TARBALL)

deb: dist
	@$(INSTALL_BUILD) build-essential debhelper
	@packaging/make-deb $(TARBALL) $(VERSION) $(BUILD)/deb

rpm: dist
	@$(INSTALL_BUILD) rpm
	@packaging/make-rpm $(TARBALL) $(VERSION) $(BUILD)/rpm

# It builds Ambit three more times, from a clone of the last commit, so it is not a part of `make test`.
# It needs micromamba, for an older glibc from conda-forge.
PACKAGING_TESTS ?= tests/packaging
test-packaging: $(BUILD)/apparmor
	@$(INSTALL_LONG)
	@$(MAKE) -s $(PARALLEL) all
	@tests/builds/glibc-sysroot $(abspath $(BUILD))/builds/glibc-2.34/conda > /dev/null
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) env AMBIT_TEST_PATIENCE=900 $(PYTEST) --junitxml=$(REPORTS)/packaging.xml \
		$(PACKAGING_TESTS)
