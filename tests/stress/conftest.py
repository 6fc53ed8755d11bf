"""Tests too slow for every change. They use the end-to-end fixtures."""

import shutil

import pytest

from e2e.conftest import ambit, delegated, machine, programs  # noqa: F401
from harness import BUILD


@pytest.fixture(params=["root", "rootless"])
def mode(request):
    """A test may give `mode` values of its own."""
    return request.param


@pytest.fixture(scope="session")
def saboteur(programs):  # noqa: F811
    """The program made from saboteur.c, where any user can run it."""
    return shutil.copy(BUILD / "tests/stress/saboteur", programs)
