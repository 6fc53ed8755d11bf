import pytest

from harness.needs import need

from .support.network import PUBLIC, SITES, Network
from .support.sandbox import Sandbox


@pytest.fixture
def network(machine):
    """Addresses and servers outside the sandbox. The host resolves both SITES to PUBLIC."""
    need("ip")
    outside = Network(machine.directory / "network")
    for name in SITES:
        outside.name(name, PUBLIC)
    with outside.resources:
        yield outside


@pytest.fixture
def sandbox(ambit, network):
    """Starts a Sandbox under these rules, beside std/base and std/python."""
    return lambda *rules, options=(): Sandbox(ambit, "\n".join(rules), options=options)
