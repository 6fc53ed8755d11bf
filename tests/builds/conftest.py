"""The end-to-end fixtures."""

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
