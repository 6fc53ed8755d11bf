"""The pages run on the end-to-end fixtures."""

import pytest

from e2e.conftest import ambit, delegated, programs, pytest_generate_tests  # noqa: F401
from harness.machine import private_machine
from harness.needs import need


@pytest.fixture
def machine():
    """Unlike in tests/e2e, only for the tests that ask: the others need no root."""
    need("root")
    with private_machine() as private:
        yield private
