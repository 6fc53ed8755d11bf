"""Copies of the programs that a test may change."""

import shutil

import pytest

from harness import BUILD

ALTERED = BUILD / "tests/e2e/privilege/altered-services"


@pytest.fixture
def installed(ambit):
    """A copy of the four programs, which the launcher then uses."""
    ambit.programs = shutil.copytree(ambit.programs, ambit.machine.directory / "programs")
    return ambit.programs


@pytest.fixture
def altered(installed):
    """The same, with altered_services.c linked into ambit-services."""
    if not ALTERED.exists():
        pytest.fail("run `make altered-services` first", pytrace=False)
    shutil.copyfile(ALTERED, installed / "ambit-services")
    return installed
