"""The end-to-end fixtures."""

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from e2e.pull.conftest import puller  # noqa: F401
