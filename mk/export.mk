# `ambit export`. Bundles run under Debian's runc and runsc, as a part of `make test`. The other two
# targets need programs from conda-forge, which micromamba puts in PEERS unless they are there.
PEERS ?= $(abspath $(BUILD))/peers
PEER_TEST = $(PRIVILEGED) env AMBIT_TEST_PEERS=$(PEERS) AMBIT_TEST_STRICT=1 $(PYTEST) -n 0

.PHONY: test-export test-kubernetes test-docker-client

test-export: all
	@mkdir -p $(REPORTS)
	$(PRIVILEGED) $(PYTEST) --junitxml=$(REPORTS)/export.xml tests/export

test-kubernetes: $(PEERS)/kubernetes/bin/kube-apiserver
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all
	$(PEER_TEST) tests/export/peers/test_api_server.py

test-docker-client: $(PEERS)/docker/bin/docker
	@$(INSTALL_TEST)
	@$(MAKE) -s $(PARALLEL) all
	$(PEER_TEST) tests/export/peers/test_docker_client.py

from_conda_forge = micromamba create --quiet --yes --override-channels --channel conda-forge \
	--prefix $(PEERS)/$(1)

$(PEERS)/kubernetes/bin/kube-apiserver:
	$(call from_conda_forge,kubernetes) kubernetes-server etcd

$(PEERS)/docker/bin/docker:
	$(call from_conda_forge,docker) docker-cli
