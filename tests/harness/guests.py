"""What a test under `isolation vm` needs: a kernel, and perhaps a guest that ignores every rule.

AMBIT_TEST_HOSTILE_GUEST=1 gives every test such a guest (tests/e2e/isolation/hostile_guest.c).
"""

import os
import shutil

import pytest

from harness import BUILD
from harness.namespaces import bind

KERNEL = BUILD / "kernels" / "guest"
HOSTILE_SERVICES = BUILD / "tests/e2e/isolation/hostile-services"


def built(path):
    if not path.exists():
        pytest.fail("run `make guests` first", pytrace=False)
    return path


def make_hostile(ambit):
    ambit.programs = shutil.copytree(ambit.programs, ambit.machine.directory / "hostile")
    shutil.copyfile(built(HOSTILE_SERVICES), ambit.programs / "ambit-services")


def prepare(ambit):
    """Returns the options of each launch. No guest boots under KVM on a test machine."""
    place = ambit.machine.directory / "kernel"
    place.mkdir()
    bind(built(KERNEL), place)
    if os.environ.get("AMBIT_TEST_HOSTILE_GUEST") == "1":
        make_hostile(ambit)
    return ["--emulate", "--kernel", place]
