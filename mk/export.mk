# `ambit export`. Bundles run under Debian's runc and runsc, as a part of `make test`. The other
# targets need programs from Debian and from conda-forge, which are put in PEERS unless they are there.
PEERS ?= $(abspath $(BUILD))/peers
PEER_TEST = $(PRIVILEGED) env AMBIT_TEST_PEERS=$(PEERS) AMBIT_TEST_STRICT=1 $(PYTEST) -n 0
INSTALL_ENGINES = $(INSTALL_TEST) tools/packages/engines.txt

.PHONY: test-export test-engines test-kubernetes test-kubelet

test-export: all
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) $(PYTEST) --junitxml=$(REPORTS)/export.xml tests/export

test-engines: $(PEERS)/bookworm $(PEERS)/trixie
	@$(INSTALL_ENGINES)
	@$(MAKE) -s $(PARALLEL) all
	$(PEER_TEST) tests/export/peers/test_engines.py

test-kubernetes: $(PEERS)/kubernetes/bin/kubelet
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all
	$(PEER_TEST) tests/export/peers/test_api_server.py

test-kubelet: $(PEERS)/kubernetes/bin/kubelet $(PEERS)/bookworm $(PEERS)/forky
	@$(INSTALL_ENGINES)
	@$(MAKE) -s $(PARALLEL) all
	$(PEER_TEST) tests/export/peers/test_kubelet.py

$(PEERS)/kubernetes/bin/kubelet:
	micromamba create --quiet --yes --override-channels --channel conda-forge \
		--prefix $(PEERS)/kubernetes kubernetes-server kubernetes-node etcd

# The Docker line needs Docker 25, which Debian has from 13 on. A pod with a user namespace needs
# containerd 2 and runc 1.2, which Debian has from 14 on.
bookworm_PACKAGES := podman containerd
trixie_PACKAGES := docker.io docker-cli containerd
forky_PACKAGES := containerd runc libc6 libseccomp2

$(PEERS)/bookworm $(PEERS)/trixie $(PEERS)/forky:
	tests/export/peers/unpack-debian $(@F) $@ $($(@F)_PACKAGES)
