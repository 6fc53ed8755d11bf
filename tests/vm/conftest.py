"""These are end-to-end tests, and take the same fixtures."""

from e2e.conftest import ambit, delegated, machine, programs, pytest_generate_tests  # noqa: F401
