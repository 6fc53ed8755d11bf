"""These tests use the end-to-end harness, so each has namespaces and a cgroup of its own."""

import pytest

from e2e.conftest import ambit, delegated, machine, programs  # noqa: F401
from harness.needs import need

from .runtimes import Runtimes
from .support import Exporter

# It has make targets of its own, which name its files.
collect_ignore = ["peers"]


@pytest.fixture
def mode():
    """Unless a test has `mode` among its parameters."""
    return "root"


@pytest.fixture
def export(ambit):  # noqa: F811
    return Exporter(ambit)


@pytest.fixture
def runtimes(ambit):  # noqa: F811
    need("runc", "runsc")
    started = Runtimes(ambit)
    yield started
    started.close()
