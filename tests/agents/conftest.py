"""These are end-to-end tests, and take the same fixtures.

Each test has a network namespace with no link. There the vendors' names lead to a mock on the
loopback device. AMBIT_TEST_AGENTS is where npm has installed the agents.
"""

import pytest

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from e2e.network.conftest import network  # noqa: F401
from e2e.network.support.inspected import trust
from e2e.network.support.network import PUBLIC, tool

from .apis import Apis
from .desk import KEY, Desk

HOSTS = [
    "api.anthropic.com", "platform.claude.com",
    "api.openai.com", "auth.openai.com", "chatgpt.com", "raw.githubusercontent.com",
    "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com",
    "www.googleapis.com", "models.opencode.ai",
    "packages.test", "approved.test", "refused.test", "gateway.test",
]


@pytest.fixture
def apis(network):  # noqa: F811
    key = network.directory / "key.pem"
    names = ",".join(f"DNS:{name}" for name in HOSTS)
    authority = network.directory / "authority.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes"]
    tool(*request, "-subj", "/CN=authority", "-keyout", f"{authority}.key", "-out", authority,
         capture_output=True)
    tool(*request, "-subj", "/CN=mock", "-CA", authority, "-CAkey", f"{authority}.key",
         "-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE",
         "-keyout", key, "-out", network.certificate, capture_output=True)
    trust(authority)
    with open("/etc/ssl/certs/ca-certificates.crt", "a") as bundle:
        bundle.write(authority.read_text())
    for name in HOSTS:
        network.name(name, PUBLIC)
    mocks = Apis(PUBLIC, network.certificate, key, KEY)
    yield mocks
    mocks.close()


@pytest.fixture
def desk(ambit, apis, agent):  # noqa: F811
    return Desk(ambit, apis, agent)
