"""Tests of the Python package. harness/sdk.py says how they run."""

from harness.sdk import job, pytest_pyfunc_call  # noqa: F401
