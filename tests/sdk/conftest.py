"""The long tests of the Python package, with the end-to-end fixtures."""

from e2e.conftest import ambit, delegated, machine, programs, pytest_generate_tests  # noqa: F401
from e2e.pull.conftest import puller  # noqa: F401
from harness.sdk import job, pytest_pyfunc_call  # noqa: F401
