"""The end-to-end fixtures."""

from e2e.conftest import (  # noqa: F401
    ambit, delegated, machine, programs, pytest_generate_tests)
